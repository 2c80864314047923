"""`watch` on real releases, over simulated years, and the time of its report. docs/watching.md has the figures.

nox -s watching -- [--part NAME] [--keep DIR]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from reporting import seconds

from bumpbench.study.watch.folder import HistoryFolder
from bumpbench.study.watch.model import exit_status

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.nights import Simulation

# A day for each release of markupsafe from 2.1.2 on, and two on which none came out.
DAYS = (
    *("2023-02-01", "2023-06-05", "2023-12-01", "2024-01-22", "2024-01-23", "2024-02-05"),
    *("2024-10-07", "2024-10-10", "2024-10-21", "2025-10-01"),
)
BENCHMARKS = [f"time_{number}" for number in range(50)]
YEARS = 10


def replay(folder):
    (folder / "m.toml").write_text('matrix.markupsafe = ["2.1.2", "latest"]\npackages = ["jinja2==3.1.2"]')
    bench, alerts = Path(__file__).resolve().parent / "cases/jinja2_striptags.py", []
    command = [sys.executable, "-m", "bumpbench", "watch", "m.toml", "-b", bench, "--history", "replay", "--check"]
    for day in DAYS:
        start = time.monotonic()
        options = ["--as-of", day, "--backend", "venv", "--out", "runs"]
        done = subprocess.run([*command, *options], cwd=folder, capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stdout + done.stderr
        print(f"{day}: exit {done.returncode}, {time.monotonic() - start:.1f} s. {done.stdout.splitlines()[-2]}")
    for night in HistoryFolder(folder / "replay").nights():
        alerts += [event.finding.releases for event in night.events if event.is_alert]
    return alerts == [{"markupsafe": "2.1.4"}]


def false_alerts(folder):
    years = [Simulation(BENCHMARKS, spreads=(0.003, 0.02, 0.1, 0.3), seed=seed) for seed in range(YEARS)]
    alerts = sum(exit_status(year.night(f"2.{day}"), True, False) == 1 for year in years for day in range(365))
    suspects = sum(year.suspected for year in years)
    print(f"{YEARS} years of 50 unchanged benchmarks: {suspects} suspected in a run, {alerts} false alerts")
    return alerts <= YEARS


def _cost(benchmark, release):
    day = int(release.partition(".")[2])
    return {"time_0": 1.3 if 120 <= day < 200 else 1, "time_1": 1.0004**day}.get(benchmark, 1)


def report(folder):
    year, took = Simulation(BENCHMARKS, _cost), []
    nights = [year.night(f"1.{day}") for day in range(1, 366)]
    for years in (1, 10):
        history = HistoryFolder(folder / f"years-{years}")
        history.create()
        for number in range(years):
            for night in nights:
                history.add(replace(night, day=f"{2026 + number}{night.day[4:]}"))
        took.append(statistics.median(seconds(history.path)[0] for _ in range(3)))
        print(f"The report on {365 * years:,} nights of 50 benchmarks: {took[-1]:.1f} s")
    return took[0] <= 10 and took[1] <= 10 * took[0]


def main():
    parts = {part.__name__: part for part in (replay, false_alerts, report)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=parts, help="all of them by default")
    parser.add_argument("--keep", type=Path, help="a folder for the histories")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(tempfile.mkdtemp(dir=arguments.keep) if arguments.keep else scratch)
        missed = [name for name in arguments.part or parts if not parts[name](folder)]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
