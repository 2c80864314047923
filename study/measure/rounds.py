"""Measuring one round."""

import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

from bumpbench.harness.protocol import Message
from bumpbench.study.model import Description
from bumpbench.study.store.records import Activity, Round, RoundSide, parse_as

from .plan import Plan
from .processes import Processes
from .slicing import Overlap, sliced_calls
from .tasks import Task
from .workers import BuiltCell, Worker, WorkerError

# Timing a call in parts takes one more call, so it follows only one turn in this many.
TURNS_TO_A_SPLIT = 10


@dataclass
class Side:
    """One cell's part of a round, while it is being measured."""

    calls: int
    seconds: list[float] = field(default_factory=list)
    # For each turn, two measures of the time that it lost to others. `round_of` chooses one for all sides.
    off_core: list[float] = field(default_factory=list)
    queued: list[float] = field(default_factory=list)
    slept: bool = False
    metrics: dict[str, list[list[float]]] = field(default_factory=dict)
    parts: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    throttled: list[int] = field(default_factory=list)
    outputs: list[Description] = field(default_factory=list)
    activity: Activity | None = None
    first_call: float | None = None
    warm_calls: int | None = None
    peak_memory: int | None = None
    gpu_memory: int | None = None
    other_gpu_processes: int = 0
    gpu_state: dict[str, float] = field(default_factory=dict)

    def add_turn(self, seconds: float, off_core: float, queued: float, slept: bool) -> None:
        self.seconds.append(round(seconds, 9))
        self.off_core.append(round(off_core, 9))
        self.queued.append(round(queued, 9))
        self.slept |= slept

    def add_parts(self, turn: int, parts: Mapping[str, float]) -> None:
        for name, seconds in parts.items():
            self.parts.setdefault(name, []).append((turn, round(seconds, 12)))


def measure_round(
    built_cells: Sequence[BuiltCell],
    task: Task,
    how: Plan,
    outputs: bool,
    deadline: float,
    processes: Processes | None = None,
) -> Round:
    """Raises Overlap if the sides turn out not to be able to run at the same time."""
    if processes is None:
        with closing(Processes()) as own:
            return measure_round(built_cells, task, how, outputs, deadline, own)
    start, seed = time.monotonic(), random.randrange(1, 2**32)
    order = random.sample(built_cells, len(built_cells))
    sides = {built.cell.id: Side(how.calls[built.cell.id]) for built in order}
    for together in [order] if how.resident else [[built] for built in order]:
        processes.preload(together, task, deadline)
        with ExitStack() as stack:
            team = [stack.enter_context(processes.worker(built, task, deadline, seed)) for built in together]
            _open(team, together, task, how, seed)
            if how.warm:
                _warm(team, sides, how, outputs)
            take_turns(team, sides, task, how)
            finish(team, sides, loaded=False)
    return round_of(task, how, sides, time.monotonic() - start)


def round_of(task: Task, how: Plan, sides: Mapping[str, Side], elapsed: float) -> Round:
    # Time off the core is all lost to others only if the thread never slept. Every side must be corrected alike.
    slept = any(side.slept for side in sides.values())
    return Round(
        benchmark=task.name,
        at=round(time.time(), 3),
        elapsed=elapsed,
        schedule="slices" if how.sliced else "processes" if how.why_processes else "turns",
        why_processes=how.why_processes,
        pinned=how.pinned,
        cells={
            cell: parse_as(RoundSide, vars(side) | {"waited": side.queued if slept else side.off_core})
            for cell, side in sides.items()
        },
    )


@contextmanager
def overlapping(is_overlap: bool) -> Iterator[None]:
    """A benchmark that ran alone, and fails while another side's is under way, is not to blame for that."""
    try:
        yield
    except WorkerError as error:
        if not is_overlap or error.its_own:
            raise
        raise Overlap(f"it failed when two sides ran at once ({error.reason})") from None


def _open(team: Sequence[Worker], cells: Sequence[BuiltCell], task: Task, how: Plan, seed: int) -> None:
    size = how.warm_together
    for start in range(0, len(team), size):
        some = team[start : start + size]
        with overlapping(len(some) > 1):
            for worker, built in zip(some, cells[start:], strict=False):
                worker.send("open", task.setup_timeout, benchmark=task.request(built), seed=seed)
            for worker in some:
                worker.receive()


def _warm(team: Sequence[Worker], sides: Mapping[str, Side], how: Plan, outputs: bool) -> None:
    size = 1 if outputs else how.warm_together
    for start in range(0, len(team), size):
        some = team[start : start + size]
        with overlapping(len(some) > 1):
            for worker in some:
                worker.send("warm", calls=how.warm_calls[worker.cell], seconds=how.warm_seconds, outputs=int(outputs))
            for worker in some:
                side, warm = sides[worker.cell], worker.receive()
                side.first_call, side.outputs, side.warm_calls = warm["first_call"], warm["outputs"], warm["warm_calls"]


def take_turns(team: Sequence[Worker], sides: Mapping[str, Side], task: Task, how: Plan) -> None:
    core = random.randrange(2**16)
    if how.pinned:
        for worker in team:
            worker.ask("pin", cores=[core])
    end = time.monotonic() + how.longest_seconds
    for number in range(how.turns):
        if number and time.monotonic() > end:
            break
        if how.sliced:
            _take_sliced_turn(team, sides)
        else:
            for worker in random.sample(team, len(team)):
                _take_turn(worker, sides[worker.cell], task, number, how.watched)
    if how.sliced:  # the parts of a call read the clock themselves, so they are timed alone
        for worker in team:
            sides[worker.cell].add_parts(0, worker.ask("split")["parts"])


def _take_sliced_turn(team: Sequence[Worker], sides: Mapping[str, Side]) -> None:
    with overlapping(True):
        calls = sliced_calls(team)
    for cell, call in calls.items():
        off_core = max(0.0, call.seconds - (call.cpu or 0.0))
        sides[cell].add_turn(call.seconds, off_core, queued=0.0, slept=call.cpu is None)


def _take_turn(worker: Worker, side: Side, task: Task, number: int, watch: bool) -> None:
    reply = worker.ask("turn", calls=side.calls, split=not number % TURNS_TO_A_SPLIT, watch=watch)
    side.add_turn(reply["seconds"], reply.get("off_core", 0.0), reply.get("queued", 0.0), reply["slept"])
    read = {metric.name: values for metric, values in task.read(worker.cell, reply.get("text")).items()}
    metrics = reply.get("metrics", {}) | read
    if number and metrics.keys() != side.metrics.keys():
        changed = min(metrics.keys() ^ side.metrics.keys())
        raise WorkerError(worker.cell, "failed", f"only some runs of the command report '{changed}'")
    if not number and "outputs" in reply:
        side.outputs = reply["outputs"]
    for name, values in metrics.items():
        side.metrics.setdefault(name, []).append(values)
    side.add_parts(number, reply["parts"])
    if reply.get("throttled"):
        side.throttled.append(number)
    if watch:
        side.activity = (side.activity or Activity()) + parse_as(Activity, reply["activity"])


def finish(team: Sequence[Worker], sides: Mapping[str, Side], loaded: bool) -> dict[str, Message]:
    """Tear the benchmark down. Returns each worker's last reply."""
    replies = {worker.cell: worker.ask("finish", loaded=loaded) for worker in team}
    own = sum("gpu_processes" in reply for reply in replies.values())
    for cell, reply in replies.items():
        side = sides[cell]
        side.peak_memory, side.gpu_memory = reply["peak_memory"], reply.get("gpu_memory")
        side.gpu_state = reply.get("gpu_state", {})
        side.other_gpu_processes = max(0, reply.get("gpu_processes", 0) - own)
    return replies
