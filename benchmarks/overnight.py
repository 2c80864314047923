"""Killing runs at random, 200 cells against 20, and two Slurm nodes against one. docs/clusters.md has the figures.

nox -s overnight -- [--part PART]
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.cluster import cluster

KILLS = 50
# With short rounds, the orchestrator's own share of the time is at its largest.
BENCH = "def time_sum():\n    return sum(range({}))\ntime_sum.number, time_sum.warmup_time = 1, 0.005\n"


def write(folder, rows, work=2_000, more=""):
    """Two cells a row. The threshold is one that six rounds decide, so that every cell is the same work."""
    (folder / "bench.py").write_text(BENCH.format(work), encoding="utf-8")
    axes = f'matrix.env.ROW = {list(range(rows))}\nmatrix.env.SIDE = ["a", "b"]'
    (folder / "m.toml").write_text(
        f'{axes}\ncompare.threshold = "1000%"\nbenchmark.file = "bench.py"\n{more}', encoding="utf-8"
    )


def start(folder, out, *options, variables=None):
    command = [sys.executable, "-m", "bumpbench", "run", "m.toml", "--backend=venv", "--out", out, *options]
    return subprocess.Popen(
        command, cwd=folder, env=os.environ | (variables or {}), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def timed(folder, out, *options, variables=None):
    """Seconds, and the orchestrator's peak in MB."""
    began, process = time.monotonic(), start(folder, out, *options, variables=variables)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert not process.returncode
    return time.monotonic() - began, usage.ru_maxrss / 1000


def rounds(path):
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True) if path.exists() else []
    return [line for line in lines if line.endswith("\n") and json.loads(line)["kind"] == "round"]


def soak(folder):
    write(folder, 1)
    whole, chance, kept, faults, slowest = timed(folder, "whole")[0], random.Random(0), [], [], 0.0
    for number in range(KILLS):
        out, ending = folder / str(number), signal.SIGKILL if number % 5 else signal.SIGTERM
        process = start(folder, out)
        time.sleep(chance.uniform(0.02, 0.98) * whole)
        process.send_signal(ending)
        sent = time.monotonic()
        process.wait()
        slowest, before = max(slowest, time.monotonic() - sent), rounds(out / "samples.jsonl")
        status, after = start(folder, out).wait(), rounds(out / "samples.jsonl")
        report = json.loads((out / "report.json").read_text(encoding="utf-8"))
        counted = report["comparisons"][0]["rounds"]
        if (
            status
            or report["interrupted"]
            or after[: len(before)] != before
            or not counted == len(after) == len(set(after))
        ):
            faults.append(number)
        kept.append(len(before))
    print(f"{KILLS} kills, after {min(kept)} to {max(kept)} rounds; faults: {faults or 'none'}")
    print(f"SIGTERM ended the command in at most {slowest:.1f} s")
    return not faults and slowest < 5


def cells(folder):
    costs = {}
    for count in (20, 200):
        write(folder, count // 2)
        seconds, megabytes = timed(folder, f"cells-{count}")
        costs[count] = seconds / count
        print(f"{count} cells: {seconds / count:.2f} s a cell, {megabytes:.0f} MB", flush=True)
    print(f"Time a cell, 200 against 20: {costs[200] / costs[20]:.2f}")
    return megabytes < 300 and costs[200] <= 1.2 * costs[20]


def ceiling():
    """What the machine's two cores give a plain loop: one of them may be no more than a second thread of the other."""

    def seconds(cores):
        began = time.monotonic()
        loop = [sys.executable, "-c", "for _ in range(25): sum(range(12_000_000))"]
        for process in [subprocess.Popen(["taskset", "-c", str(core), *loop]) for core in cores]:
            process.wait()
        return time.monotonic() - began

    cores = sorted(os.sched_getaffinity(0))
    return sorted(2 * seconds(cores[:1]) / seconds([cores[0], cores[-1]]) for _ in range(3))[1]


def nodes(folder):
    seconds = {}
    with cluster() as variables:
        for partition in ("single", "both"):
            write(folder, 8, 12_000_000, f'slurm.partition = "{partition}"')
            seconds[partition] = timed(folder, partition, "--executor=slurm", variables=variables)[0]
    one, two = seconds.values()
    print(f"One node {one:.0f} s, two {two:.0f} s: {one / two:.2f} × as fast")
    print(f"Two plain loops side by side: {ceiling():.2f} × as fast as in turn")
    return one >= 1.6 * two


def main():
    parts = {part.__name__: part for part in (soak, cells, nodes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=parts, help="all of them by default")
    outcomes = []
    for name in parser.parse_args().part or parts:
        with tempfile.TemporaryDirectory() as folder:
            outcomes.append(parts[name](Path(folder)))
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
