"""How often a comparison that was cleared by its code proves slower. docs/calibration.md has the figures.

Each pair of real releases is run twice: as usual, and then at length with --basis clock.
Run it on an otherwise idle machine: nox -s cleared -- [--budget 2m] [--clock-budget 4m]
"""

import argparse
import sys
from collections import Counter

from public_suites import bumpbench, times, unpacked

YARL = "yarl", "1.20.0", "tests/test_url_benchmarks.py", ()
PYDANTIC = "pydantic", "2.12.4", "tests/benchmarks", ("email-validator", "faker", "jsonschema")
BUMPS = {
    "multidict": (YARL, "6.1.0", "6.4.4"),
    "idna": (YARL, "3.6", "3.10"),
    "propcache": (YARL, "0.3.0", "0.3.2"),
    "typing-extensions": (PYDANTIC, "4.14.1", "4.15.0"),
}
LEAST_CLEARED, WRONG = 200, 0.01


def word(found):
    return "not slower" if found["verdict"] == "inconclusive" and found["not_slower"] else found["verdict"]


def checked(package, given):
    """What the clock says of each comparison that was cleared."""
    (name, version, benchmarks, packages), *releases = BUMPS[package]
    old, new = (f"{package}=={release}" for release in releases)
    words = ["compare", old, new, "-b", benchmarks, *(f"--with={each}" for each in (f"{name}=={version}", *packages))]
    with unpacked(name, version) as folder:
        first = times(bumpbench(folder, *words, f"--budget={given.budget}"))
        cleared = [benchmark for benchmark, each in first.items() if each["basis"] == "code"]
        clock = times(bumpbench(folder, *words, "--basis=clock", f"--budget={given.clock_budget}"))
    found = Counter(word(clock[benchmark]) if benchmark in clock else "not timed" for benchmark in cleared)
    print(f"{name}, {old} to {new}: {len(cleared)} of {len(first)} cleared; by the clock {dict(found)}", flush=True)
    for each in (clock[benchmark] for benchmark in cleared if benchmark in clock):
        if each["verdict"] in ("slower", "faster"):
            print(f"  {each['benchmark']}: {each['difference']}", flush=True)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=BUMPS, help="all of them by default")
    parser.add_argument("--budget", default="2m")
    parser.add_argument("--clock-budget", default="4m")
    given = parser.parse_args()
    found = sum((checked(package, given) for package in given.part or BUMPS), Counter())
    print(f"{found['slower']} of {found.total()} cleared comparisons proved slower: {dict(found)}")
    sys.exit(found.total() < LEAST_CLEARED or found["slower"] > WRONG * found.total())


if __name__ == "__main__":
    main()
