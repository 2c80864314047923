"""False alarms, detections and time to a verdict, ours and the peers'. docs/calibration.md has the figures.

Run it on an otherwise idle machine with a Docker engine: nox -s calibrate
"""

import argparse
import json
import math
import os
import random
import statistics
import sys
import tempfile
import time
import timeit
from collections import Counter
from pathlib import Path

import engines
import peers
from planted import BASELINE, NUMPY, SLOWER, TWINS, WORKLOADS, competing_load, write_inputs

from bumpbench.harness import timing
from bumpbench.harness.workload import Workload
from bumpbench.study.stats.method1 import estimate
from bumpbench.study.stats.sequential import evidence

# Kind -> the candidate's versions, the true ratio, our trials, and each peer's.
KINDS = {
    "identical": (TWINS, 1.0, 40, 4),
    "3%": (SLOWER, 1.03, 40, 4),
    "tenth call": (("1.5.0",), 1.05, 20, 2),
    "13th call": (("1.7.0",), 1.05, 8, 0),  # a period that does not divide a round
}
PEERS = ["asv", "asv tuned", "pyperf", "pyperf tuned"]
PARTS = ("bias", "twins", "overhead", "ours", "peers")


def matrix_file(folder, workload, backend, versions):
    # The step gives each side a foundation of its own, so that images share no layer, as virtualenvs share no file.
    image = 'image.run = ["true {planted}"]' if backend == "docker" else ""
    image += '\nenv.OPENBLAS_NUM_THREADS = "1"'  # a container does not get our own variables
    matrix = folder / workload / "matrix.toml"
    matrix.write_text(
        f'packages = ["{NUMPY}"]\nmatrix.planted = {json.dumps(versions)}\n{image}\n[[benchmark]]\nfile = "bench.py"',
        encoding="utf-8",
    )
    return matrix


def bumpbench(folder, workload, backend, versions, *options, python=sys.executable):
    """One whole command: its seconds, its report and its records."""
    matrix = matrix_file(folder, workload, backend, versions)
    with tempfile.TemporaryDirectory() as out:
        start = time.monotonic()
        peers.output(python, "-m", "bumpbench", "run", matrix, "--backend", backend, "--out", out, *options, cwd=out)
        seconds = time.monotonic() - start
        records = [json.loads(line) for line in Path(out, "samples.jsonl").read_text(encoding="utf-8").splitlines()]
        return seconds, json.loads(Path(out, "report.json").read_text(encoding="utf-8")), records


def conditions(count):
    """Half loaded, half NumPy and a quarter in Docker, each as evenly over the others as the count allows."""
    return [
        {
            "loaded": bool(n % 2),
            "workload": list(WORKLOADS)[(n + 1) // 2 % 2],
            "backend": "docker" if n >= count * 0.75 else "venv",
        }
        for n in range(count)
    ]


def pair(kind, number):
    """Trials go through every pair of installations, so that no one pair's bias decides the figures."""
    pairs = [[old, new] for old in (BASELINE, *TWINS) for new in KINDS[kind][0] if old != new]
    return pairs[number % len(pairs)]


def word(found):
    return "not slower" if found["verdict"] == "inconclusive" and found.get("not_slower") else found["verdict"]


def our_trial(folder, python, kind, number, condition):
    workload, backend = condition["workload"], condition["backend"]
    seconds, report, records = bumpbench(folder, workload, backend, pair(kind, number), python=python)
    found, end = report["comparisons"][0], records[-1]
    keys = ("cost_ratio", "low", "high", "rounds", "baseline_value")
    return {
        "seconds": seconds,
        "cpu_share": end["own_cpu_seconds"] / end["wall_seconds"],
        "verdict": word(found),
        **{key: found[key] for key in keys},
    }


def peer_trial(folder, tool, kind, number, condition):
    pythons = [peers.environment(folder, version, [NUMPY]) for version in pair(kind, number)]
    start = time.monotonic()
    verdict = getattr(peers, tool.split()[0])(pythons, folder / condition["workload"] / "bench.py", "tuned" in tool)
    return {"verdict": verdict, "seconds": time.monotonic() - start}


def own_seconds(side):
    return [seconds - waited for seconds, waited in zip(side["seconds"], side["waited"], strict=True)]


def bias(folder, backends):
    """Twins of one lock against each other, for as many rounds as the budget gives."""
    print("\n| Backend | Workload | Each twin against the first ± standard error (rounds) |\n|---|---|---|")
    for backend in backends:
        for workload in WORKLOADS:
            records = bumpbench(folder, workload, backend, [BASELINE, *TWINS], "--threshold=0.001%", "--budget=35s")[2]
            rounds = [record["cells"] for record in records if record["kind"] == "round"]
            offsets = []
            for twin in TWINS:
                pairs = [
                    [own_seconds(sides[f"planted-{each}"]) for each in (BASELINE, twin)]
                    for sides in rounds
                    if f"planted-{twin}" in sides
                ]
                found = estimate("paired", [evidence(*sides).paired for sides in pairs], 0.05)
                offsets.append(f"{math.expm1(found.centre):+.2%} ± {found.error:.2%} ({len(pairs)})")
            print(f"| {backend} | {workload} | {', '.join(offsets)} |", flush=True)


def twins(folder, count):
    """At a threshold of 1%, which is little more than what sets two installations apart."""
    runs = [
        bumpbench(folder, each["workload"], each["backend"], pair("identical", number), "--threshold=1%", "--budget=8s")
        for number, each in enumerate(conditions(count))
    ]
    verdicts = Counter(word(report["comparisons"][0]) for _, report, _ in runs)
    print(f"\nTwins at a threshold of 1%, with a budget of 8 s: {dict(verdicts)}", flush=True)


def overhead():
    def empty():
        pass

    calls, workload, timer = 100_000, Workload(empty, {}), timeit.Timer(empty)
    pairs = [(timing.turn(workload, None, calls)[0], timer.timeit(calls)) for _ in range(300)]
    ratio = statistics.median(a / b for a, b in pairs)
    ours, theirs = (statistics.median(side) / calls * 1e9 for side in zip(*pairs, strict=True))
    print(f"\nEmpty function: {ratio:.2f} × timeit ({ours:.0f} ns against {theirs:.0f} ns)")


def summarise(trials):
    words = ("slower", "faster", "same", "not slower", "inconclusive")
    print(f"\n| Tool | Sides | Machine | Trials | {' | '.join(words)} | Truth in interval | Seconds |")
    print("|---|---|---|" + "--:|" * 8)
    for tool, kind, loaded in sorted({(trial["tool"], trial["kind"], trial["loaded"]) for trial in trials}):
        some = [t for t in trials if (t["tool"], t["kind"], t["loaded"]) == (tool, kind, loaded)]
        counts = [sum(t["verdict"] == each for t in some) for each in words]
        holds = "" if tool in PEERS else sum((t["low"] or math.inf) <= KINDS[kind][1] <= (t["high"] or 0) for t in some)
        row = [
            tool,
            kind,
            "loaded" if loaded else "quiet",
            len(some),
            *counts,
            holds,
            f"{statistics.median(t['seconds'] for t in some):.1f}",
        ]
        print(f"| {' | '.join(map(str, row))} |")
    # pyperf does the same work whatever the sides are, so all its quiet trials say how long it takes.
    theirs = [t["seconds"] for t in trials if (t["tool"], t["loaded"]) == ("pyperf", False)]
    for tool in sorted({trial["tool"] for trial in trials} - set(PEERS)):
        flagged = [t for t in trials if (t["tool"], t["kind"], t["loaded"]) == (tool, "3%", False)]
        for backend in ("venv", "docker", "") if theirs else ():
            if ours := [t["seconds"] for t in flagged if backend in t["backend"]]:
                seconds = statistics.median(ours)
                ratio = seconds / statistics.median(theirs)
                print(f"\n{tool}, time to flag 3%, {backend or 'all'}: {seconds:.1f} s, {ratio:.2f} × pyperf's")
        shares = [trial["cpu_share"] for trial in trials if trial["tool"] == tool]
        print(f"\n{tool}, orchestrator CPU: median {statistics.median(shares):.1%}, at most {max(shares):.1%}")


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="all of them by default")
    parser.add_argument("--peer", action="append", choices=PEERS, help="all of them by default")
    parser.add_argument("--kind", action="append", choices=KINDS, help="all of them by default")
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the trials, for a quick look")
    engines.add_option(parser)
    parser.add_argument("--earlier-trials", type=int, help="fewer trials of each kind for the earlier commit")
    parser.add_argument("--peer-trials", type=int, help="the trials of each kind for each peer")
    parser.add_argument("--log", type=Path, help="append each trial to this JSON Lines file")
    return parser.parse_args()


def agenda_of(tools, given):
    agenda = []
    for tool in tools:
        for kind in given.kind or KINDS:
            usual = math.ceil(KINDS[kind][3 if tool in PEERS else 2] * given.scale)
            wanted = given.peer_trials if tool in PEERS else given.earlier_trials if tool != engines.NOW else None
            for number, condition in enumerate(conditions(wanted or usual)):
                agenda.append((tool, kind, number, condition | {"backend": "venv"} if tool in PEERS else condition))
    random.Random(0).shuffle(agenda)  # so that a noisy spell is not one tool's
    agenda.sort(key=lambda trial: trial[0] == "pyperf tuned")  # a quarter of the whole time, so it can be cut off
    return agenda


def main():
    given = arguments()
    parts = given.part or PARTS
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder)
        os.environ.update(BUMPBENCH_CACHE=f"{name}/cache", PIP_FIND_LINKS=f"{name}/wheels")
        os.environ.update(UV_LINK_MODE="copy", OPENBLAS_NUM_THREADS="1", UV_SYSTEM_CERTS="1")
        both = engines.engines(folder, given.against if "ours" in parts else "none")
        pythons = {engine.name: engine.python for engine in both}
        tools = [*(pythons if "ours" in parts else ()), *((given.peer or PEERS) if "peers" in parts else ())]
        agenda = agenda_of(tools, given)
        # Nothing is built while anything is timed.
        others = {"bias", "twins"} & set(parts)
        kinds = KINDS if others else given.kind or KINDS
        versions = list(dict.fromkeys([BASELINE, *TWINS, *(version for kind in kinds for version in KINDS[kind][0])]))
        backends = ["venv", "docker"] if others else sorted({each["backend"] for *_, each in agenda})
        for backend in backends:
            for engine in both:
                file = matrix_file(folder, "python", backend, versions)
                peers.output(*engine.command, "build", file, "--backend", backend, cwd=folder)
        for version in versions if "peers" in parts else ():
            peers.environment(folder, version, [NUMPY])
        if "overhead" in parts:
            overhead()
        if "bias" in parts:
            bias(folder, backends)
        if "twins" in parts:
            twins(folder, math.ceil(40 * given.scale))
        trials = []
        for tool, kind, number, condition in agenda:
            with competing_load(condition["loaded"]):
                if tool in PEERS:
                    found = peer_trial(folder, tool, kind, number, condition)
                else:
                    found = our_trial(folder, pythons[tool], kind, number, condition)
            trials.append({"tool": tool, "kind": kind, **condition, **found})
            print(f"{len(trials)} of {len(agenda)}: {trials[-1]}", file=sys.stderr, flush=True)
            if given.log:
                with given.log.open("a", encoding="utf-8") as log:
                    log.write(json.dumps(trials[-1]) + "\n")
        if trials:
            summarise(trials)


if __name__ == "__main__":
    main()
