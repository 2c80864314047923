"""How often `--check` is wrongly green, wrongly red, and rightly green. docs/calibration.md has the figures.

Run it on an otherwise idle machine: nox -s gate -- [--part NAME] [--runs N]
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from planted import competing_load, write_wheel
from public_suites import bumpbench, times

COUNT, SAME_CODE_COUNT = 40, 60
# A unit takes about 50 microseconds.
LIBRARY = """
UNITS = {units}

def work(number):
    for _ in range(UNITS[number]):
        counts = {{}}
        for value in range(500):
            counts[value % 17] = counts.get(value % 17, 0) + value * value
"""
# Of a few microseconds each.
TINY = (
    "sorted(range({size}), reverse=True)",
    "json.dumps(list(range({size})))",
    "{{str(key): key for key in range({size})}}",
    "re.findall('[a-c]+', 'abc def ' * {size})",
    "' '.join(map(str, range({size}))).split()",
)
BUDGETS = "5s", "10s", "20s", "40s", "5m"


def write_inputs(folder):
    """Release 1.0.1 is a twin of 1.0.0. In release 2.0.N, benchmark N does 15% more work."""
    usual = [20 * (1 + number % 4) for number in range(COUNT)]
    releases = {"1.0.0": usual, "1.0.1": usual}
    for slowed in range(COUNT):
        releases[f"2.0.{slowed}"] = [units * 23 // 20 if n == slowed else units for n, units in enumerate(usual)]
    for version, units in releases.items():
        write_wheel(folder / "wheels", "bumpbench-planted", version, LIBRARY.format(units=units))
    work = (f"def time_work_{n}():\n    bumpbench_planted.work({n})\n" for n in range(COUNT))
    (folder / "work.py").write_text("\n".join(["import bumpbench_planted\n", *work]), encoding="utf-8")
    tiny = (f"def time_tiny_{n}():\n    {TINY[n % 5].format(size=10 + n)}\n" for n in range(SAME_CODE_COUNT))
    (folder / "tiny.py").write_text("\n".join(["import json, re, bumpbench_planted\n", *tiny]), encoding="utf-8")


def checked(folder, release, benchmarks, budget, *options):
    sides = (f"bumpbench-planted=={version}" for version in ("1.0.0", release))
    report = bumpbench(folder, "compare", *sides, "-b", benchmarks, "--check", f"--budget={budget}", *options)
    print(f"  {budget}: exit {report['status']} in {report['seconds']:.0f} s. {report['first_line']}", flush=True)
    return report


def summary(what, reports):
    statuses, seconds = Counter(each["status"] for each in reports), [each["seconds"] for each in reports]
    counts = f"{statuses[0]} green, {statuses[1]} red, {statuses[3]} cannot tell"
    print(f"{what}: {counts}, of {len(reports)}; median {statistics.median(seconds):.0f} s", flush=True)
    return statuses


def slower(folder, given):
    """Only the clock may clear, here and in `identical`. That is the harder case."""
    cases = ((f"2.0.{7 * run % COUNT}", BUDGETS[run % len(BUDGETS)]) for run in range(given.runs))
    reports = [checked(folder, release, "work.py", budget, "--basis=clock") for release, budget in cases]
    return not summary(f"One of {COUNT} is 15% slower", reports)[0]


def identical(folder, given):
    reports = [checked(folder, "1.0.1", "work.py", given.budget, "--basis=clock") for _ in range(given.runs)]
    statuses = summary("Identical sides", reports)
    return statuses[1] <= given.runs / 20 and statuses[0] >= given.runs * 17 / 20


def same_code(folder, given):
    reports = [checked(folder, "1.0.1", "tiny.py", "1m") for _ in range(max(1, given.runs // 4))]
    cleared = [sum(each["not_slower"] for each in times(report).values()) for report in reports]
    summary(f"Of {SAME_CODE_COUNT} tiny benchmarks that run the same code, {cleared} were cleared", reports)
    return min(cleared) >= 57


PARTS = {"slower": slower, "identical": identical, "same-code": same_code}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="all of them by default")
    parser.add_argument("--runs", type=int, default=20, help="`same-code` gets a quarter of them")
    parser.add_argument("--budget", default="5m", help="of `identical`; the default is what `init` writes")
    parser.add_argument("--load", action="store_true", help="with a competing process on each core")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, competing_load(given.load):
        folder = Path(scratch, "project")
        write_inputs(folder)
        os.environ |= {"PIP_FIND_LINKS": str(folder / "wheels"), "PIP_NO_INDEX": "1"}
        met = [PARTS[name](folder, given) for name in given.part or PARTS]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
