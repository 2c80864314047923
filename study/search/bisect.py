"""`bisect`: the releases at which a benchmark's cost, or its output, changed."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from bumpbench.matrix.cuda.stack import family
from bumpbench.matrix.model import Cell
from bumpbench.study.answers import History, Lead, Level, Step
from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.measure.workers import OutOfTime
from bumpbench.study.model import NO_TIME, differing

from .sampler import OUT_OF_TIME, UNFINISHED, Lost, Sampler, measured_change
from .steps import StepSearch
from .suites import samplers


def observed_change(sampler: Sampler, old: str, new: str, cut: float, on: str) -> float:
    """From quick rounds. A changed output counts as an endless change."""
    if on == "output":
        return math.inf if sampler.output(old, new) == "differs" else 0.0
    return measured_change(sampler, old, new, cut)


def confirmed_change(sampler: Sampler, old: str, new: str, on: str) -> float | None:
    judgement = sampler.compare(old, new)
    if on == "output":
        return observed_change(sampler, old, new, 0, on) or None
    return math.log(judgement.ratio) if judgement.verdict in ("slower", "faster") else None


def step_between(sampler: Sampler, package: str, versions: tuple[str, str], cells: tuple[str, str]) -> Step:
    """The two cells must have been compared."""
    found = sampler.judgement(*cells)
    assert found
    moved = sorted(differing(*map(sampler.packages, cells)))
    return Step(
        *(sampler.benchmark, sampler.metric.name, package, *versions),
        *(found.ratio, found.low, found.high, found.verdict, sampler.output(*cells)),
        moved_too=tuple(name for name in moved if family(name)[0] != package),
    )


@dataclass
class Line:
    """A package's releases in order, each with its cell."""

    sampler: Sampler
    package: str
    releases: Sequence[str]
    cells: Sequence[Cell]
    cut: float
    on: str = "speed"

    def working(self, places: Sequence[int]) -> list[int]:
        works = self.sampler.working([self.cells[place] for place in places])
        return [place for place, it_does in zip(places, works, strict=True) if it_does]

    def measure_together(self, places: Sequence[int]) -> None:
        self.sampler.measure_quickly([self.cells[place].id for place in places])

    def _ids(self, old: int, new: int) -> tuple[str, str]:
        return self.cells[old].id, self.cells[new].id

    def change(self, old: int, new: int) -> float:
        return observed_change(self.sampler, *self._ids(old, new), self.cut, self.on)

    def confirm(self, old: int, new: int) -> float | None:
        return confirmed_change(self.sampler, *self._ids(old, new), self.on)

    def search(self) -> StepSearch:
        return StepSearch(self, len(self.cells), self.cut, self.measure_together)

    def step(self, old: int, new: int) -> Step:
        step = step_between(self.sampler, self.package, (self.releases[old], self.releases[new]), self._ids(old, new))
        return replace(step, between=tuple(self.releases[old + 1 : new]))

    def lead(self, search: StepSearch) -> Lead | None:
        if not search.in_hand:
            return None
        old, new = search.in_hand
        return Lead(self.package, self.releases[old], self.releases[new], new - old)


def _with_fix(line: Line, search: StepSearch, old: int, new: int) -> Step:
    step, levels = line.step(old, new), search.levels()
    if step.verdict != "slower" or line.on == "output":
        return step
    mends = [after for before, after in sorted(search.steps) if before >= new and search.changes[before, after] < 0]
    if whole := [place for place in mends if levels[place] < levels[old] + line.cut]:
        return replace(step, fixed_in=line.releases[whole[0]])
    partial = [place for place in mends if levels[place] < levels[new] - line.cut / 2]
    return replace(step, partly_fixed_in=line.releases[partial[0]] if partial else None)


def _history(line: Line, search: StepSearch, yanked: Mapping[str, bool], problem: str | None) -> History:
    sampler, levels = line.sampler, search.levels()
    if line.on == "output":  # the search did not go by speed, but its rounds show it
        levels = {0: 0.0}
        for old, new in pairwise(sorted(search.measured)):
            changes = sampler.quick_changes(line.cells[old].id, line.cells[new].id, math.inf)
            levels[new] = levels[old] + statistics.median(changes or [0.0])
    steps = tuple(_with_fix(line, search, *pair) for pair in sorted(search.steps))
    drifts = tuple(replace(line.step(*pair), between=(), moved_too=()) for pair in sorted(search.drifts))
    return History(
        *(sampler.benchmark, sampler.metric.name, line.package, line.on),
        levels=tuple(
            Level(
                release, None if trouble or place not in levels else math.exp(levels[place]), yanked[release], trouble
            )
            for place, release in enumerate(line.releases)
            for trouble in [sampler.trouble(line.cells[place].id)]
        ),
        steps=steps,
        drifts=drifts,
        problem=problem,
        lead=line.lead(search) if problem else None,
    )


def follow(line: Line, yanked: Mapping[str, bool], everything: bool, keep: Callable[[History], None]) -> None:
    """Search the line. `keep` gets as much of the answer as there is, however the search ends."""
    search, problem = line.search(), UNFINISHED
    try:
        while not (broken := [end for end in (0, -1) if line.sampler.trouble(line.cells[end].id)]):
            try:
                search.run(everything)
                break
            except Lost:  # start again without that release; nothing is measured twice
                search = line.search()
        if any(NO_TIME in (line.sampler.trouble(line.cells[end].id) or "") for end in broken):
            raise OutOfTime
        problem = "; ".join(
            f"{line.package} {line.releases[end]}, an end of the range, does not run it "
            f"({line.sampler.trouble(line.cells[end].id)}). Choose another end"
            for end in broken
        )
    except OutOfTime:
        problem = OUT_OF_TIME
    finally:
        keep(_history(line, search, yanked, problem or None))


def bisect(
    experiment: Experiment, package: str, yanked: Mapping[str, bool], cells: Sequence[Cell], on: str, everything: bool
) -> None:
    """`yanked` has every release, in the order of `cells`. The experiment has compared the first with the last."""
    for sampler in samplers(experiment, cells[0].id, cells[-1].id):
        if on == "speed" or sampler.metric.name == "time":
            line = Line(sampler, package, list(yanked), cells, sampler.cut(cells[0].id), on)
            follow(line, yanked, everything, experiment.state.record)
