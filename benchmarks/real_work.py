"""Time to a right verdict on commands, long calls and large suites. docs/calibration.md has the figures.

Run it on an otherwise idle machine, with hyperfine on the PATH: nox -s real_work -- [--part NAME] [--trials N]
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections import Counter
from pathlib import Path

import peers
import suites
from planted import NUMPY
from suites import SAME, SLOW, TWIN

from bumpbench import api
from bumpbench.study.model import TIME
from bumpbench.study.store.folder import RunFolder
from bumpbench.study.store.ledger import read_ledger

# The whole command must end within the target, so its start and its report come off the budget.
START_AND_REPORT = 4


class Bench:
    def __init__(self, folder, backend, trials):
        self.folder, self.backend, self.trials, self.runs = folder, backend, trials, 0

    def write(self, name, text):
        (self.folder / name).mkdir(exist_ok=True)
        (self.folder / name / "bench.py").write_text(text, encoding="utf-8")
        return self.folder / name

    def matrix(self, place, new, benchmark, packages):
        text = (
            f"packages = {json.dumps(packages)}\nmatrix.planted = {json.dumps([SAME, new])}\n[[benchmark]]\n{benchmark}"
        )
        (place / "m.toml").write_text(text, encoding="utf-8")
        peers.output(sys.executable, "-m", "bumpbench", "build", "m.toml", "--backend", self.backend, cwd=place)

    def run(self, place, *options):
        """One whole command, with the environments built: its seconds, its comparisons of time, and its folder."""
        self.runs += 1
        out, start = self.folder / f"run-{self.runs}", time.monotonic()
        command = [sys.executable, "-m", "bumpbench", "run", "m.toml", "--backend", self.backend, "--out", out]
        done = subprocess.run([*command, *options], cwd=place, capture_output=True, text=True)
        seconds = time.monotonic() - start
        assert done.returncode in (0, 3), done.stderr
        return seconds, [each for each in api.load(out).findings.comparisons if each.metric == "time"], out

    def python(self, version, *packages):
        return peers.environment(self.folder, version, packages)


def sized_work(bench, seconds):
    """Sized on the script itself, over several seconds, since the machine's speed changes."""
    size = 40_000
    script = bench.write("sizing", suites.WORK.format(size=size)) / "bench.py"
    python = bench.python(SAME)
    took = statistics.median(timeit.repeat(lambda: peers.output(python, script, cwd=bench.folder), number=1, repeat=15))
    return suites.WORK.format(size=round(size * seconds / took))


def long_work(bench, name, seconds, benchmark):
    place = bench.write(name, sized_work(bench, seconds))
    for sides, new in (("4% slower", SLOW), ("identical", TWIN)):
        bench.matrix(place, new, benchmark, [])
        runs = [bench.run(place, f"--budget={40 - START_AND_REPORT}s") for _ in range(bench.trials)]
        found, took = [comparisons[0] for _, comparisons, _ in runs], [seconds for seconds, _, _ in runs]
        print(
            f"{name}, {sides}: {dict(Counter(each.verdict for each in found))}; "
            f"{statistics.median(took):.0f} s, at most {max(took):.0f}; "
            f"{dict(Counter(each.schedule for each in found))}; "
            f"ratios {min(each.cost_ratio for each in found):.3f} to {max(each.cost_ratio for each in found):.3f}; "
            f"level {statistics.median(each.baseline_value for each in found):.2f} s"
        )
        if name == "command":
            pythons = [bench.python(version) for version in (SAME, new)]
            theirs = [peers.hyperfine(pythons, place / "bench.py") for _ in range(math.ceil(bench.trials / 5))]
            print(f"  hyperfine, {sides}: {', '.join(theirs)}")


def command(bench):
    long_work(bench, "command", 1.0, 'command = "python bench.py"')


def call(bench):
    long_work(bench, "call", 0.5, 'file = "bench.py"')


def sleep(bench):
    place = bench.write("sleep", suites.SLEEP)
    bench.matrix(place, SLOW, 'command = "python bench.py"', [])
    seconds, (found,), _ = bench.run(place)
    levels = f"{found.baseline_value:.3f} s and {found.candidate_value:.3f} s"
    print(f"sleep: {found.verdict}, {levels}, ratio {found.cost_ratio:.3f}, by {found.schedule}, in {seconds:.0f} s")


def cache(bench):
    """Whether slices hide or invent a change in cache use: their ratio beside that of plain calls in the same run."""
    for small, large in ((1, 8), (8, 24), (16, 128)):
        place = bench.write("cache", suites.CACHE.format(small=small, large=large))
        bench.matrix(place, SLOW, 'file = "bench.py"', [NUMPY])
        out = bench.folder / f"cache-{small}"
        script = [sys.executable, Path(__file__).with_name("always_slices.py"), "run", "m.toml", "--budget=20s"]
        subprocess.run([*script, "--backend", bench.backend, "--out", out], cwd=place, capture_output=True)
        ledger = read_ledger(RunFolder(out))
        ratios = []
        for sliced in (False, True):
            changes = ledger.timed_pairs(*ledger.groups[0], "time_reads", sliced).changes
            error = statistics.stdev(changes) / math.sqrt(len(changes)) if len(changes) > 1 else math.inf
            ratios.append(f"{math.exp(statistics.fmean(changes)):.3f} ± {error:.1%} ({len(changes)} pairs)")
        print(f"cache, {small} to {large} MiB: alone {ratios[0]}; in slices {ratios[1]}")


def tally(name, seconds, verdicts, slowed):
    changed = {benchmark for benchmark, verdict in verdicts.items() if verdict in ("slower", "faster")}
    found = {benchmark for benchmark in slowed if verdicts.get(benchmark) == "slower"}
    decided = sum(verdict != "inconclusive" for verdict in verdicts.values())
    print(
        f"{name}: {len(found)} of {len(slowed)} found, {len(changed - found)} false alarms, "
        f"{decided} decided, {seconds:.0f} s"
    )


def pandas(bench):
    place = bench.write("frames", suites.pandas_suite())
    bench.matrix(place, SLOW, 'file = "bench.py"', [suites.PANDAS, NUMPY])
    seconds, found, _ = bench.run(place, "--threshold=5%", f"--budget={150 - START_AND_REPORT}s")
    tally("40 pandas benchmarks", seconds, {each.benchmark: each.verdict for each in found}, suites.SLOWED_OPERATIONS)


def asv(bench):
    place = bench.write("frames", suites.pandas_suite())
    pythons, start = [bench.python(version, suites.PANDAS, NUMPY) for version in (SAME, SLOW)], time.monotonic()
    verdicts = peers.asv_verdicts(pythons, place / "bench.py", tuned=False, factor=1.05)
    tally("  asv on the same", time.monotonic() - start, verdicts, suites.SLOWED_OPERATIONS)


def many(bench):
    place = bench.write("many", suites.many_functions())
    bench.matrix(place, SLOW, 'file = "bench.py"', [])
    seconds, found, out = bench.run(place, f"--budget={180 - 2 * START_AND_REPORT}s")
    tally("500 functions", seconds, {each.benchmark: each.verdict for each in found}, suites.SLOWED_FUNCTIONS)
    ledger = read_ledger(RunFolder(out))
    last = max(max(ledger.samples[ledger.groups[0][0], name, TIME.name]) for name in suites.SLOWED_FUNCTIONS)
    times = [record["at"] for record in RunFolder(out).records() if record["kind"] == "round"]
    print(f"  the last of the ten had its final round after {times[last] - times[0]:.0f} s")


PARTS = {part.__name__: part for part in (command, call, sleep, cache, pandas, asv, many)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="all of them by default")
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--backend", default="venv")
    parser.add_argument("--keep", type=Path, help="a folder for the environments and the runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(tempfile.mkdtemp(dir=arguments.keep) if arguments.keep else name)
        suites.write_releases(folder / "wheels")
        os.environ.update(BUMPBENCH_CACHE=f"{folder}/environments", PIP_FIND_LINKS=f"{folder}/wheels")
        os.environ.update(UV_LINK_MODE="copy", OPENBLAS_NUM_THREADS="1", UV_SYSTEM_CERTS="1")
        bench = Bench(folder, arguments.backend, arguments.trials)
        for part in arguments.part or PARTS:
            PARTS[part](bench)


if __name__ == "__main__":
    main()
