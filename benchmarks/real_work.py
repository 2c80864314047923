"""Time to a right verdict on real suites, models, commands and long calls, beside an earlier commit.

Run it on an otherwise idle machine: nox -s real_work -- [--part NAME] [--trials N]. docs/calibration.md has figures.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import engines
import peers
import suites
from jobs import JOBS
from suites import SAME, SLOW, TWIN

SIDES = ("changed", "identical")
COLUMNS = "Work", "Sides", "Engine", "Answered", "Planted, found", "False alarms", "Widest interval", "Seconds"


@dataclass(frozen=True)
class Trial:
    seconds: float
    # Every comparison that the job asks for, also those that got no figure, but not those that a suite itself skips.
    asked: int
    comparisons: list[dict]

    @property
    def answered(self):
        return sum(each["verdict"] != "inconclusive" or bool(each.get("not_slower")) for each in self.comparisons)

    @property
    def widest(self):
        """The furthest that an end of an interval is from its estimate. Infinite if a comparison has none."""
        known = [each for each in self.comparisons if each["low"] and each["high"]]
        reaches = [max(each["high"] / each["cost_ratio"] - 1, 1 - each["low"] / each["cost_ratio"]) for each in known]
        return max(reaches) if known and len(known) == self.asked else float("inf")

    def named(self, *verdicts):
        return {each["benchmark"] for each in self.comparisons if each["verdict"] in verdicts}

    def false_alarms(self, slowed):
        return (self.named("slower") - slowed) | self.named("faster")


def read(out, seconds):
    report = json.loads((out / "report.json").read_text(encoding="utf-8"))
    wanted = {each["benchmark"] for each in report["results"] if each["status"] != "skipped" or each["unreached"]}
    asked = len(wanted) * len(report["cells"]) // 2
    return Trial(seconds, asked, [each for each in report["comparisons"] if each["metric"] == "time"])


def timed(command, cwd, out, variables=None):
    start = time.monotonic()
    done = subprocess.run(
        [*command, "--out", out], cwd=cwd, env=os.environ | (variables or {}), capture_output=True, text=True
    )
    seconds = time.monotonic() - start
    assert done.returncode in (0, 1, 3) and (out / "report.json").exists(), done.stdout + done.stderr
    return read(out, seconds)


def cold(engine, file, out, options):
    """From a clone with no virtualenv, and with empty caches."""
    with tempfile.TemporaryDirectory() as name:
        engine.clone(Path(name, "clone"))
        caches = {f"{tool}_CACHE_DIR": f"{name}/{tool}" for tool in ("UV", "PIP")} | {"BUMPBENCH_CACHE": f"{name}/own"}
        command = [sys.executable, "-m", "nox", "-s", "matrix", "--", *([file] if file else []), *options]
        return timed(command, Path(name, "clone"), out, caches)


def prepared(engine, job, place, backend):
    """The job's matrix file for that engine, with its environments built."""
    if job.matrix is None:
        return None
    file = place / f"{engine.commit}.toml"
    # That commit has no such key, and runs `setup` before each call.
    text = re.sub(r"(?m)^setup = .*$", "", job.matrix) if engine.commit.startswith(engines.EARLIER) else job.matrix
    file.write_text(text, encoding="utf-8")
    if not job.cold:
        peers.output(*engine.command, "build", file, "--backend", backend, cwd=place)
    return file


def row(job, trials):
    def each(figure):
        return ", ".join(map(figure, trials))

    answered = f"{each(lambda t: str(t.answered))} of {max(t.asked for t in trials)}"
    found, alarms = "", ""
    if job.slowed:
        found = f"{each(lambda t: str(len(t.named('slower') & job.slowed)))} of {len(job.slowed)}"
    if job.slowed is not None:
        alarms = f"in {sum(bool(t.false_alarms(job.slowed)) for t in trials)} of {len(trials)} reports"
    widest = each(lambda t: f"±{t.widest:.1%}" if t.widest < float("inf") else "none")
    took = [t.seconds for t in trials]
    return answered, found, alarms, widest, f"{statistics.median(took):.0f}, at most {max(took):.0f}"


def peer_says(job, folder, place, identical):
    pythons = [peers.environment(folder, version, job.packages) for version in (SAME, TWIN if identical else SLOW)]
    if job.peer == "hyperfine":
        return peers.hyperfine(pythons, place / "bench.py")
    start = time.monotonic()
    verdicts = peers.asv_verdicts(pythons, place / "bench.py", tuned=False, factor=1.05)
    found = {name for name in job.slowed if verdicts.get(name) == "slower"}
    alarms = sum(verdict != "same" for name, verdict in verdicts.items() if name not in found)
    return f"{len(found)} of {len(job.slowed)} found, {alarms} false alarms, {time.monotonic() - start:.0f} s"


def measure(name, sides, folder, both, given):
    """The rows of one job. The engines take turns, so that a noisy spell is not one's alone."""
    place = folder / f"{name}-{sides}"
    shutil.rmtree(place, ignore_errors=True)
    place.mkdir()
    job = JOBS[name](place, sides == "identical")
    files = {engine: prepared(engine, job, place, given.backend) for engine in both}
    trials = {engine: [] for engine in both}
    for number in range(given.trials):
        for engine in both if number < (given.earlier_trials or given.trials) else both[:1]:
            out = Path(tempfile.mkdtemp(prefix=f"{name}-{sides}-{engine.commit[:7]}-", dir=folder / "runs"))
            options = ["--backend", given.backend, *([f"--budget={given.budget}"] if given.budget else [])]
            options += [f"--basis={given.basis}"] if given.basis and engine.name == engines.NOW else []
            command = [*engine.command, "run", files[engine], *options]
            trial = cold(engine, files[engine], out, options) if job.cold else timed(command, place, out)
            trials[engine].append(trial)
            changes = "; ".join(f"{word}: {sorted(trial.named(word))}" for word in ("slower", "faster"))
            said = f"{trial.answered} of {trial.asked} answered in {trial.seconds:.0f} s; {changes}"
            print(f"{name}, {sides}, {engine.name}: {said}; {out}", file=sys.stderr, flush=True)
    if given.peers and job.peer:
        print(f"{name}, {sides}, {job.peer}: {peer_says(job, folder, place, sides == 'identical')}", flush=True)
    return [(name, sides, engine.name, *row(job, some)) for engine, some in trials.items() if some]


def arguments():
    parts = "parts:\n" + "\n".join(f"  {name:15}{job.__doc__}" for name, job in JOBS.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=parts, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--part", action="append", choices=JOBS, metavar="NAME", help="all of them by default")
    parser.add_argument("--sides", action="append", choices=SIDES, help="both by default")
    parser.add_argument("--trials", type=int, default=1, help="the runs of each; 0 only builds")
    engines.add_option(parser)
    parser.add_argument("--earlier-trials", type=int, help="fewer runs for the earlier commit")
    parser.add_argument("--peers", action="store_true", help="also run asv, and hyperfine from the PATH")
    parser.add_argument("--budget", help="in place of each job's own, for a quick look")
    parser.add_argument("--basis", choices=("clock", "any"), help="for this checkout")
    parser.add_argument("--backend", default="venv")
    parser.add_argument("--keep", type=Path, help="a folder for the runs, and for environments that later calls reuse")
    return parser.parse_args()


def main():
    given = arguments()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(given.keep or name).absolute()
        (folder / "runs").mkdir(parents=True, exist_ok=True)
        suites.write_releases(folder / "wheels")
        os.environ.update(BUMPBENCH_CACHE=f"{folder}/environments", PIP_FIND_LINKS=f"{folder}/wheels")
        os.environ.update(OPENBLAS_NUM_THREADS="1", UV_SYSTEM_CERTS="1")
        both, rows = engines.engines(folder, given.against), [COLUMNS, ["---"] * len(COLUMNS)]
        for part in given.part or JOBS:
            # Copies, so that twins share no file. PyTorch is too large for that, and a cold start has the default.
            os.environ["UV_LINK_MODE"] = "hardlink" if part in ("matrix", "models", "slowed_models") else "copy"
            for sides in given.sides or SIDES:
                rows += measure(part, sides, folder, both, given)
        print("\n".join(f"| {' | '.join(each)} |" for each in rows))


if __name__ == "__main__":
    main()
