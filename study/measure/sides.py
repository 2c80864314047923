"""One cell's part of a round while it is being measured, and the record that is made of all parts."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from bumpbench.harness.protocol import Message
from bumpbench.study.model import Description
from bumpbench.study.store.records import Control, Round, RoundSide, parse_as

from .plan import Plan
from .tasks import Task
from .workers import WorkerError

# Timing a call in parts takes one more call, so it follows only one turn in this many.
TURNS_TO_A_SPLIT = 10


@dataclass
class Side:
    cell: str
    calls: int
    # The worker's reply for each turn.
    turns: list[Message] = field(default_factory=list)
    # Its other replies, about the warm-up and the end.
    facts: Message = field(default_factory=dict)
    outputs: list[Description] = field(default_factory=list)
    shared_process: bool = False
    # The seconds that it took, and those of them that were neither imports nor turns.
    elapsed: float = 0.0
    start_seconds: float = 0.0

    def add_turn(self, task: Task, reply: Message) -> None:
        read = {metric.name: values for metric, values in task.read(self.cell, reply.pop("text", None)).items()}
        reply["metrics"] = reply.get("metrics", {}) | read
        if self.turns and (changed := reply["metrics"].keys() ^ self.turns[0]["metrics"].keys()):
            raise WorkerError(self.cell, "failed", f"only some runs of the command report '{min(changed)}'")
        if not self.turns and "outputs" in reply:
            self.outputs = reply["outputs"]
        self.turns.append(reply)

    def recorded(self, count: int, correction: str | None, control: bool) -> RoundSide:
        turns, parts = self.turns[:count], dict[str, list[tuple[int, float]]]()
        for number, turn in enumerate(turns):
            for name, seconds in turn.get("parts", {}).items():
                parts.setdefault(name, []).append((number, round(seconds, 12)))
        known = {
            "calls": self.calls,
            "seconds": [round(turn["seconds"], 9) for turn in turns],
            "waited": [round(turn[correction], 9) if correction else 0.0 for turn in turns],
            "metrics": {name: [turn["metrics"][name] for turn in turns] for name in turns[0]["metrics"]},
            "throttled": [number for number, turn in enumerate(turns) if turn.get("throttled")],
        }
        if control:  # its other figures are not comparable with a round's
            held = [turn["resident"] for turn in turns]
            return parse_as(RoundSide, known | {"resident": held, "calls_before": self.facts["calls_before"]})
        kept = {key: value for key, value in self.facts.items() if key != "calls_before"}
        return parse_as(RoundSide, kept | known | {"parts": parts, "outputs": self.outputs})


def round_of(task: Task, how: Plan, sides: Mapping[str, Side]) -> Round:
    """Every side must be corrected alike for the time in which others held its core."""
    turns = [turn for side in sides.values() for turn in side.turns]
    # Time off the core is all lost to others only if the thread never slept. With more threads, nobody can tell.
    correction = "queued" if any(turn["slept"] for turn in turns) else "off_core"
    is_known = how.one_thread and all(turn["one_thread"] for turn in turns)
    count = min(len(side.turns) for side in sides.values())
    return (Control if how.control else Round)(
        benchmark=task.name,
        at=round(time.time(), 3),
        elapsed=sum(side.elapsed for side in sides.values()),
        start_seconds=round(sum(side.start_seconds for side in sides.values()), 6),
        shared_process=any(side.shared_process for side in sides.values()),
        schedule="processes" if how.why_processes else how.way,
        why_processes=how.why_processes,
        pinned=how.pinned,
        cells={
            cell: side.recorded(count, correction if is_known else None, how.control) for cell, side in sides.items()
        },
    )
