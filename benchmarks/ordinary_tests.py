"""A real slowdown, and false alarms, with public projects' ordinary tests. docs/tests.md has the figures.

Run it on an otherwise idle machine: nox -s ordinary_tests -- [--part NAME] [--trials N]
"""

import argparse
import sys

from public_suites import bumpbench, times, unpacked

GEOPANDAS = "geopandas==1.0.1", "pandas==2.2.3", "numpy==2.2.6"
MOST_SECONDS, FALSE_ALARMS = 300, 0.05
TWINS = """
packages = ["jinja2==3.1.6", "trio"]
matrix.env.SIDE = ["base", "twin"]
[[benchmark]]
tests = "tests"
"""


def named(report, *verdicts):
    return [name for name, each in times(report).items() if each["verdict"] in verdicts]


def shapely(given):
    """shapely 2.1.0 made many small calls slower, which the time of geopandas's whole suite hides."""
    words = ["blame", "shapely==2.0.7", "shapely==2.1.0", "--tests=geopandas/tests", "--check", "--budget=280s"]
    with unpacked("geopandas", "1.0.1") as folder:
        report = bumpbench(folder, *words, *(f"--with={each}" for each in GEOPANDAS))
    slower, broken = named(report, "slower"), report["tests"]["broken"]
    print(f"{report['conclusion']}\n{report['seconds']:.0f} s. Slower: {slower}. Broken: {broken}.", flush=True)
    return bool(slower and broken) and "shapely" in report["first_line"] and report["seconds"] <= MOST_SECONDS


def identical(given):
    """Jinja's tests, in cells that differ by a variable. No trace can clear those, so the clock judges all."""
    alarms = 0
    with unpacked("jinja2", "3.1.6") as folder:
        (folder / "twins.toml").write_text(TWINS, encoding="utf-8")
        for _ in range(given.trials):
            report = bumpbench(folder, "run", "twins.toml", "--check", f"--budget={given.budget}")
            wrong = [*named(report, "slower", "faster"), *report["tests"]["broken"]]
            alarms += bool(wrong)
            print(f"Exit {report['status']}, {len(times(report))} timed, {wrong}: {report['first_line']}", flush=True)
    print(f"A false alarm in {alarms} of {given.trials} runs.")
    return alarms <= FALSE_ALARMS * given.trials


def main():
    parts = {part.__name__: part for part in (shapely, identical)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=parts, help="both by default")
    parser.add_argument("--trials", type=int, default=20, help="the runs with identical sides")
    parser.add_argument("--budget", default="60s", help="of each of those")
    given = parser.parse_args()
    passed = [parts[name](given) for name in given.part or parts]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
