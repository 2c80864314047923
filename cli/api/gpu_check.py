"""The check of bumpbench itself on a real GPU, with the frameworks of the running interpreter."""

import datetime
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatch
from functools import partial
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, cast

from bumpbench.images.backends.interface import harness_folder
from bumpbench.images.errors import CellError, EngineError
from bumpbench.images.gpus import Gpu, selected_gpus, showing
from bumpbench.matrix.errors import BadInput
from bumpbench.study.measure.experiment import Search
from bumpbench.study.model import Comparison, Findings
from bumpbench.study.progress import Progress
from bumpbench.study.search.explain import explain

from .inputs import read_matrix
from .keywords import measure_options
from .measurement import measure

Status = Literal["passed", "failed", "skipped"]
Outcome = tuple[Status, str]

# No check starts after this many seconds, so that the whole ends within ten minutes.
LAST_START = 480
RUN_BUDGET, PROGRAM_TIMEOUT = "60s", 110
# How far our time may be from a framework's own timer, and from a plain clock around a call that waits.
TIMER_TOLERANCE, WAIT_TOLERANCE = 0.01, 0.1
PLANTED = 1.03
# Any recent driver runs these, and every card from the T4 on.
BUILT_STACK = {"cuda": "12.8", "cupy": "13.6.0"}


@dataclass(frozen=True)
class Check:
    name: str
    status: str
    detail: str
    seconds: float = 0.0


def _outcome(passed: bool, detail: str) -> Outcome:
    return "passed" if passed else "failed", detail


def _reasons(found: Findings) -> str:
    return "; ".join(dict.fromkeys(each.reason for each in found.results if each.reason))


def _installed(launcher: str) -> bool:
    return find_spec(launcher.split("_")[0]) is not None


def _finished(
    command: Sequence[str | Path], variables: Mapping[str, str], timeout: float = PROGRAM_TIMEOUT
) -> subprocess.CompletedProcess[str]:
    """A program that runs out of time has failed, and what it printed until then is kept."""
    try:
        return subprocess.run(command, capture_output=True, encoding="utf-8", env=variables, timeout=timeout)
    except subprocess.TimeoutExpired as late:
        printed = (late.stdout or b"").decode(errors="replace")
        return subprocess.CompletedProcess(command, 1, printed, f"it took more than {timeout:g} s")


def _last_words(done: subprocess.CompletedProcess[str]) -> str:
    return done.stderr.strip().rpartition("\n")[2] or f"it ended with status {done.returncode}"


class Checks:
    """Each method is one check. Its runs stay in the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.bench = Path(shutil.copy(harness_folder() / "selftest/kernels.py", folder / "bench_kernels.py"))

    def _run(
        self, name: str, matrix: Mapping[str, object], backend: str = "current", search: Search | None = None
    ) -> Findings:
        keys = {"benchmark.file": self.bench.name, **matrix}
        path = self.folder / f"{name}.toml"
        path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()), encoding="utf-8")
        given = measure_options({"backend": backend, "out": self.folder / name, "budget": RUN_BUDGET})
        found = measure(read_matrix(str(path), None, None, None), given, f"bumpbench run {path}", Progress(), search)
        return found.findings

    def _program(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        variables = {**os.environ, **showing(selected_gpus(None)), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        command = [sys.executable, "-P", *arguments]
        return _finished(command, variables)

    def timer(self, launcher: str, tolerance: float) -> Outcome:
        own = self._program(self.bench, launcher)
        if own.returncode:
            # The timers are the point of the check, so it must not pass without them.
            status: Status = "failed" if tolerance == TIMER_TOLERANCE else "skipped"
            return status, f"it does not run here without bumpbench either: {_last_words(own)}"
        result = self._run(f"timer-{launcher}", {"env.LAUNCHER": launcher}).results[0]
        if result.value is None:
            return "failed", f"{result.status}: {result.reason}"
        theirs = float(own.stdout.split()[-1])
        off = result.value / theirs - 1
        return _outcome(abs(off) <= tolerance, f"{result.value * 1e3:.3f} ms against {theirs * 1e3:.3f} ms, {off:+.2%}")

    def verdict(self, launcher: str, work: float) -> Outcome:
        sides = {"matrix.env.WORK": ["1.0", f"{work:.2f}"]}
        found = self._run(f"work-{work:.2f}", {"env.LAUNCHER": launcher, **sides})
        whole: Comparison | None = next((each for each in found.comparisons if each.metric == "time"), None)
        if whole is None:
            return "failed", _reasons(found)
        right = whole.verdict == ("slower" if work > 1 else "same") and abs(whole.cost_ratio - work) < TIMER_TOLERANCE
        return _outcome(right, f"{whole.verdict}, {whole.cost_ratio - 1:+.2%} after {whole.rounds} rounds")

    def card_state(self, launcher: str) -> Outcome:
        found = self._run("state", {"env.LAUNCHER": launcher, "benchmark.flush_l2": True})
        notes = [note for note in found.notes if " MHz" in note]
        has_parts = {"device_time", "host_time"} <= {each.metric for each in found.results}
        return _outcome(bool(notes) and has_parts, " ".join(notes) or _reasons(found) or "NVML gave no clocks")

    def kernel_diff(self, launcher: str, expected: str) -> Outcome:
        matrix = {"env.LAUNCHER": launcher, "matrix.env.WORK": ["1", "2"]}
        run = self._run(f"explain-{launcher}", matrix, search=explain)
        if not run.explanations:
            return "failed", _reasons(run)
        found = run.explanations[0]
        work = found.gpu_work
        if not work or work.problem:
            return "failed", found.problem or (work and work.problem) or "there is no trace"
        first = work.kernels[0]
        times = " to ".join(f"{seconds * 1e3:.3f} ms" for seconds in first.seconds)
        return _outcome(expected in first.name and first.count[1] == 1, f"{first.name[:60]}: {times}")

    def built(self, backend: str) -> Outcome:
        from bumpbench.images.resolve.index import releases

        try:
            if not releases("cupy-cuda12x"):
                return "skipped", "no package index has CuPy"
            stack = {f"matrix.{name}": [version] for name, version in BUILT_STACK.items()}
            result = self._run(f"built-{backend}", {"env.LAUNCHER": "cupy", **stack}, backend).results[0]
        except (BadInput, CellError, EngineError, ImportError, OSError) as error:
            return "skipped", str(error)
        if result.status == "skipped":
            return "skipped", result.reason or ""
        return _outcome(result.status == "ok", result.reason or "built, verified and measured")

    def built_ins(self, framework: str) -> list[Check]:
        done = self._program("-m", "bumpbench.harness.selftest.suite", framework)
        found = [Check(**json.loads(line)) for line in done.stdout.splitlines() if line.startswith('{"name"')]
        return [*found, Check(f"built-ins on {framework}", "failed", _last_words(done))] if done.returncode else found

    def listed(self) -> Iterator[tuple[str, str | None, Callable[[], Outcome | list[Check]]]]:
        """Each check's name, the launcher that it needs, and the check."""
        main = "cupy" if _installed("cupy") else "torch"
        for name in ("cupy", "torch"):
            yield f"timer: {name}", name, partial(self.timer, name, TIMER_TOLERANCE)
        yield "verdict: identical sides", main, partial(self.verdict, main, 1.0)
        yield "verdict: a planted 3%", main, partial(self.verdict, main, PLANTED)
        for name in ("cupy_stream", "jax", "numba"):
            yield f"waiting: {name}", name, partial(self.timer, name, WAIT_TOLERANCE)
        yield "state: clocks, power and the L2 flush", main, partial(self.card_state, main)
        yield "explain: CUPTI", "cupy", partial(self.kernel_diff, "cupy", "spin")
        yield "explain: PyTorch's profiler", "torch", partial(self.kernel_diff, "torch_product", "scan")
        for name in ("cupy", "torch", "jax", "chainer"):
            yield f"built-ins: {name}", name, partial(self.built_ins, name)
        for backend in ("venv", "docker"):
            yield f"stack: {backend}", None, partial(self.built, backend)


def check_gpu(folder: Path, only: Sequence[str], show: Callable[[Check], None]) -> list[Check]:
    """Run the checks whose names match, and write gpu-check.json and gpu-check.md into a new folder."""
    gpus = selected_gpus(None)
    if not gpus:
        raise BadInput("this machine has no NVIDIA GPU that nvidia-smi shows, so there is nothing to check.")
    if not (_installed("cupy") or _installed("torch")):
        raise BadInput("the check needs CuPy or PyTorch, better both, in the interpreter that runs bumpbench.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"--out: {folder} is not empty. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    listed = list(Checks(folder.absolute()).listed())
    chosen = [each for each in listed if not only or any(fnmatch(each[0], f"*{pattern}*") for pattern in only)]
    if not chosen:
        raise BadInput(f"--only matches no check. They are: {'; '.join(each[0] for each in listed)}.")
    done: list[Check] = []
    start = time.monotonic()
    for name, launcher, check in chosen:
        began, outcome = time.monotonic(), cast(Outcome | list[Check], ("skipped", f"{launcher} is not installed"))
        if began - start > LAST_START:
            outcome = "failed", "the time ran out first. Run it with --only"
        elif launcher is None or _installed(launcher):
            try:
                outcome = check()
            except Exception as error:  # the other checks still run
                outcome = "failed", f"{type(error).__name__}: {error}"
        found = outcome if isinstance(outcome, list) else [Check(name, *outcome)]
        for each in found:
            done.append(replace(each, seconds=round((time.monotonic() - began) / len(found), 1)))
            show(done[-1])
        _write(folder, gpus[0], done, time.monotonic() - start)
    return done


def _write(folder: Path, gpu: Gpu, checks: Sequence[Check], seconds: float) -> None:
    names = ("cupy", "torch", "jax", "numba", "chainer")
    packages = {each.name: each.version for each in distributions() if each.name.split("-cuda")[0] in names}
    facts = {"card": gpu.name, "driver": gpu.driver, "date": str(datetime.date.today()), "seconds": round(seconds)}
    record = {**facts, "packages": packages, "checks": [asdict(check) for check in checks]}
    (folder / "gpu-check.json").write_text(json.dumps(record, indent=1), encoding="utf-8")
    lines = ["{card}, driver {driver}, on {date}, in {seconds} s.".format(**facts)]
    lines += [", ".join(f"{name} {version}" for name, version in sorted(packages.items())) + ".", ""]
    lines += ["| check | result | detail |", "|---|---|---|"]
    lines += [f"| {each.name} | {each.status} | {' '.join(each.detail.replace('|', '/').split())} |" for each in checks]
    (folder / "gpu-check.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
