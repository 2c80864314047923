"""Running one benchmark under each profiler, in two cells and apart from the timed rounds."""

import difflib
import math
import random
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bumpbench.harness.protocol import Message
from bumpbench.images import tools
from bumpbench.images.resolve.uv import UvError
from bumpbench.study.explanations import Site
from bumpbench.study.measure.state import RunState
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.verify import Survey, loaded_versions
from bumpbench.study.measure.workers import BuiltCell, OutOfTime, Worker, WorkerError, workers
from bumpbench.study.model import Metric
from bumpbench.study.stats.growth import Growth
from bumpbench.study.store.records import parse_as

from .kernels import Trace
from .profiles import Profile, names_of

# cProfile runs this often on each side, for about this long.
REPEATS, SECONDS = 3, 0.3
# The share of the time left that cProfile's repeats may take, and then each side of any other recording.
PART = 0.2
# perf depends on the kernel and on system libraries, so the cell's own is used.
TOOLS: dict[str, Callable[[BuiltCell], Path | None]] = {
    "py-spy": lambda built: tools.py_spy(),
    **dict.fromkeys(("memray", "memray, briefly", "memray, unfreed"), lambda built: tools.memray(built.lock.python)),
}


class Unavailable(Exception):
    """That profiler cannot be used here. The message says why."""


@dataclass(frozen=True)
class Counted:
    """One process under cProfile."""

    profile: Profile
    settings: dict[str, str]
    trace: Trace | None
    native_threads: bool


@dataclass(frozen=True)
class Recorded:
    """One side under a profiler, with a recording for each process."""

    recordings: list[Any]
    calls: int
    seconds: float


class Profilers(ABC):
    """One subject on two sides. The methods give a value for each side, and may raise WorkerError or OutOfTime."""

    # The profiler that is first asked where the time goes.
    sampler = "py-spy"
    # Whether the subject's figure is a time, whether each call is a process of its own, and whether it is a command.
    is_timed, is_single, is_command = True, False, False
    # What the timed rounds have confirmed, and how many of a project's tests are profiled.
    growth: Growth | None = None
    tests, is_suite = 0, False

    def __init__(self, state: RunState, cells: Sequence[str], deadline: float) -> None:
        self.state, self.deadline, self.built = state, deadline, [state.built[cell] for cell in cells]

    @abstractmethod
    def levels(self, metric: Metric) -> tuple[float, float] | None:
        """What was measured without a profiler, if that found a change or later rounds may."""

    @abstractmethod
    def count(self) -> list[list[Counted]]: ...

    @abstractmethod
    def record(self, profiler: str, seconds: float, warm: bool = True, calls: int = 1) -> list[Recorded]:
        """At least that many calls, and more for that long if the deadline allows. Raises Unavailable."""

    def most_collecting(self) -> float:
        """The most that the collector can have gained, by the timed rounds. One profile may catch it at a bad time."""
        return math.inf

    def tool(self, built: BuiltCell, profiler: str) -> str | None:
        """The path of its program within the cell."""
        try:
            tool = TOOLS[profiler](built) if profiler in TOOLS else None
        except UvError as error:
            raise Unavailable(f"it cannot be installed: {error.reason}") from None
        return built.environment.tool(tool) if tool else None

    def libraries(self, package: str) -> Iterator[list[Message]]:
        """How the package's native libraries were built."""
        yield from ([], [])

    def diffs(self, profiles: Sequence[Sequence[Profile]], sites: Sequence[Site]) -> dict[str, str]:
        """A unified diff for each of these functions whose source differs. The profiles tell where a side has it."""
        names, sides = names_of(profiles), []
        with workers(self.built) as team:
            for worker, side in zip(team, profiles, strict=True):
                own = {names[tuple(each["place"])]: [each["file"], each["place"][1]] for each in side[0]}
                functions = [own.get(site.name, [site.file, re.sub(r"^\S+: ", "", site.name)]) for site in sites]
                sides.append(worker.ask("sources", functions=functions)["sources"])
        found = {}
        for site, old, new in zip(sites, *sides, strict=True):
            if new and old != new:
                lines = (old or "").splitlines(), new.splitlines()
                diff = difflib.unified_diff(*lines, f"old/{site.file}", f"new/{site.file}", lineterm="")
                found[site.name] = "\n".join("@@" if line.startswith("@@") else line for line in diff)
        return found


class BenchmarkProfilers(Profilers):
    def __init__(self, state: RunState, task: Task, cells: Sequence[str], deadline: float) -> None:
        super().__init__(state, cells, deadline)
        self.task, self.trials = state.as_tried(task, cells), state.ledger.trials(cells, task.name)
        self.is_timed = all(trial.timed for trial in self.trials.values())
        self.is_single, self.is_command = any(trial.single for trial in self.trials.values()), task.is_command

    def levels(self, metric: Metric) -> tuple[float, float] | None:
        judge, name = self.state.judge, self.task.name
        old, new = (built.cell.id for built in self.built)
        ruling = judge.ruling(old, new, name, metric)
        if not ruling:
            return None
        found = ruling.judgement
        if found.verdict != "faster" and found.ratio <= 1 + judge.ledger.threshold(old, name, metric):
            return None
        level = judge.level(old, name, metric, ruling.numbers, found.estimator)
        return level, level * found.ratio

    @contextmanager
    def _opened(self, built: BuiltCell, profiler: str, warm: bool = True) -> Iterator[Worker]:
        task, trial = self.task, self.trials[built.cell.id]
        if time.monotonic() >= self.deadline:
            raise OutOfTime
        self.state.progress.show("Profiling", 0, 1, f"{task.name}: {built.cell.id}, {profiler}")
        with workers([built], task.timeout, self.deadline) as (worker,):
            worker.ask("open", task.setup_timeout, benchmark=task.request(built), seed=random.getrandbits(32))
            if warm:
                worker.ask("warm", calls=trial.warm_calls, seconds=task.warmup or 0, outputs=0)
            yield worker

    def _count(self, built: BuiltCell) -> Counted:
        calls = max(1, min(100_000, round(SECONDS / max(self.trials[built.cell.id].seconds, 1e-9))))
        with self._opened(built, "cProfile") as worker:
            reply, finish = worker.ask("profile", calls=calls), worker.ask("finish", loaded=True)
        seen = parse_as(Survey, finish)
        versions = loaded_versions(seen, built.lock)
        settings = {name: versions[name] for name in ("python", *(library.name for library in seen.libraries))}
        settings |= finish["effective"] | reply["dispatch"]
        texts = {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in settings.items()}
        trace = parse_as(Trace, reply["gpu_work"]) if "gpu_work" in reply else None
        return Counted(reply["functions"], texts, trace, reply["native_threads"])

    def count(self) -> list[list[Counted]]:
        """Once, and again while that fits in its part of the time."""
        start, pairs = time.monotonic(), [list(map(self._count, self.built))]
        repeats = int(min(REPEATS, PART * (self.deadline - start) / (time.monotonic() - start)))
        pairs += [list(map(self._count, self.built)) for _ in range(repeats - 1)]
        return [list(side) for side in zip(*pairs, strict=True)]

    def record(self, profiler: str, seconds: float, warm: bool = True, calls: int = 1) -> list[Recorded]:
        seconds = min(seconds, PART * (self.deadline - time.monotonic()))
        return [self._record(built, profiler, seconds, warm, calls) for built in self.built]

    def libraries(self, package: str) -> Iterator[list[Message]]:
        for built in self.built:
            with self._opened(built, "builds") as worker:
                reply = worker.ask("record", profiler="builds", tool=package, calls=0, seconds=0)
                worker.ask("finish", loaded=False)
            yield reply["recordings"][0]["libraries"]

    def _record(self, built: BuiltCell, profiler: str, seconds: float, warm: bool, calls: int) -> Recorded:
        inside = self.tool(built, profiler)
        with self._opened(built, profiler, warm) as worker:
            worker.timeout = 10 * worker.timeout + seconds  # a profiler slows the calls down
            try:
                reply = worker.ask("record", profiler=profiler, tool=inside, calls=calls, seconds=seconds)
            except WorkerError as error:
                raise Unavailable(f"the benchmark failed under it: {error.reason}") from None
            worker.ask("finish", loaded=False)
        if "problem" in reply:
            raise Unavailable(reply["problem"])
        return Recorded(reply["recordings"], reply["calls"], reply["seconds"])
