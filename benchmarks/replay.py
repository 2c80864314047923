"""Designs of the engine, compared on rounds that were recorded from a real suite. It reads no clock.

nox -s replay -- [--runs N]
"""

import argparse
import statistics
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.simulation import Recorded, Simulation, recorded_suite

from bumpbench.study.measure import policy
from bumpbench.study.stats import method3

SLOWED = {"test_complex_model_serialization": 1.06, "test_getattr": 1.04, "test_schema_build": 1.1}
DESIGNS = {
    "As it is": nullcontext,
    "Always 4 turns": lambda: patch.object(policy, "turns", lambda *_: 4),
    "Always 20 turns": lambda: patch.object(policy, "turns", lambda *_: 20),
    "Every open benchmark in every pass": lambda: patch.object(
        policy,
        "choose",
        lambda bids, left, imports: [n for n, bid in enumerate(bids) if bid.next_seconds + imports < left],
    ),
    "No trimming": lambda: patch.object(method3, "TRIM", 0),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--budget", type=float, default=180)
    given, recordings = parser.parse_args(), recorded_suite("pydantic")
    suite = {name: Recorded(each, SLOWED.get(name.rpartition(".")[2], 1.0)) for name, each in recordings.items()}
    print(f"| Design | Answered, of {len(suite)} | Slowdowns found, of {len(SLOWED)} | Reports with a false alarm |")
    for name, design in DESIGNS.items():
        answered, found, alarms = [], [], 0
        for seed in range(given.runs):
            with design():
                words = Simulation(suite, given.budget, import_seconds=1.0, seed=seed).words
            answered.append(sum(word != "inconclusive" for word in words.values()))
            found.append(sum(word == "slower" and suite[each].ratio > 1 for each, word in words.items()))
            alarms += any(word in ("slower", "faster") and suite[each].ratio == 1 for each, word in words.items())
        print(
            f"| {name} | {statistics.fmean(answered):.1f} | {statistics.fmean(found):.1f} | {alarms} of {given.runs} |"
        )


if __name__ == "__main__":
    main()
