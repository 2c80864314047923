"""A run's one answer. The exit status and the first line of the report are both read from it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from bumpbench.study.model import Comparison, Findings, Overall

from .coverage import Coverage, coverage
from .outcomes import Kind, Subject, outcomes

Word = Literal[
    "slower", "differs", "breaks_tests", "leaks", "more_memory", "no_slowdown", "not_exercised", "cannot_tell"
]
Some = TypeVar("Some")

RED: dict[Kind, Word] = {
    Kind.DIFFERS: "differs",
    Kind.SLOWER: "slower",
    Kind.BREAKS_TESTS: "breaks_tests",
    Kind.LEAKS: "leaks",
    Kind.MUCH_MORE_MEMORY: "more_memory",
}
# The command failed at its own job, with or without a gate.
FAULTS = {Kind.CELL_FAILED, Kind.BENCHMARK_FAILED, Kind.INTERRUPTED, Kind.TESTS_CANNOT_RUN, Kind.BREAKS_TESTS}
FAULTS |= {Kind.TOO_LITTLE_MEASURED, Kind.NOTHING_MEASURED, Kind.NOTHING_COMPARED}
# Only these allow green, so a new kind is safe until it is listed here. The first three do not pass --strict.
LENIENT = {Kind.LOOSELY_BOUNDED, Kind.ONLY_A_SAMPLE, Kind.NOT_EXERCISED}
GREEN = LENIENT | {Kind.RULED_OUT, Kind.LEFT_OUT, Kind.MORE_MEMORY, Kind.MEMORY_NOT_BOUNDED}


@dataclass(frozen=True)
class Standing:
    """All that an exit status depends on, of a run or of a night of `watch`."""

    is_red: bool
    went_wrong: bool
    is_green: bool
    # Every slowdown beyond a threshold, or beyond an accepted limit, is ruled out, by work that ran the change.
    passes_strict: bool

    def exit_status(self, check: bool, strict: bool) -> int:
        """docs/commands.md has the table."""
        has_gate = check or strict
        if has_gate and self.is_red:
            return 1
        return 3 if self.went_wrong or (has_gate and not self.is_green) or (strict and not self.passes_strict) else 0


@dataclass(frozen=True)
class Answer:
    # What each kind of outcome befell. The weightiest kind comes first.
    outcomes: Mapping[Kind, Sequence[Subject]]
    # The largest slowdown that is not ruled out, as a share: in a whole, and in a part. None where there is none.
    whole_bound: float | None
    part_bound: float | None

    def has(self, kinds: Collection[Kind]) -> bool:
        return any(kind in kinds for kind in self.outcomes)

    def subjects(self, shape: type[Some], *kinds: Kind) -> list[Some]:
        return [each for kind in kinds for each in self.outcomes.get(kind, ()) if isinstance(each, shape)]

    def measured(self, *kinds: Kind) -> list[Comparison | Overall]:
        return [*self.subjects(Comparison, *kinds), *self.subjects(Overall, *kinds)]

    @property
    def obstacles(self) -> list[Kind]:
        """What keeps it from green."""
        return [kind for kind in self.outcomes if kind not in GREEN]

    @property
    def word(self) -> Word:
        """It agrees with the exit status of --check."""
        if obstacles := self.obstacles:
            return RED.get(obstacles[0], "cannot_tell")
        return "not_exercised" if Kind.NOT_EXERCISED in self.outcomes else "no_slowdown"

    def standing(self, with_memory: bool) -> Standing:
        return Standing(
            is_red=self.has(RED) or (with_memory and Kind.MORE_MEMORY in self.outcomes),
            went_wrong=self.has(FAULTS),
            is_green=not self.obstacles,
            passes_strict=not self.has(LENIENT) and not (with_memory and Kind.MEMORY_NOT_BOUNDED in self.outcomes),
        )


def answer(findings: Findings, covered: Coverage | None = None) -> Answer:
    """`covered` saves working out the coverage again."""
    by_kind: dict[Kind, list[Subject]] = {kind: [] for kind in Kind}
    for each in outcomes(findings, covered or coverage(findings)):
        by_kind[each.kind].append(each.subject)
    wholes, parts = list[float](), list[float]()
    for kind in Kind.RULED_OUT, Kind.LOOSELY_BOUNDED:
        for found in by_kind[kind]:
            if isinstance(found, Overall) or (isinstance(found, Comparison) and not found.accepted):
                share = found.threshold or findings.threshold if kind == Kind.RULED_OUT else (found.at_most or 1) - 1
                (wholes if isinstance(found, Overall) or found.scope == "suite" else parts).append(share)
    found_kinds = {kind: subjects for kind, subjects in by_kind.items() if subjects}
    return Answer(found_kinds, max(wholes, default=None), max(parts, default=None))
