"""`blame`: the smallest sets of package changes that bring a slowdown, and the pins that take it away."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from bumpbench.images.errors import CellError
from bumpbench.images.resolve.releases import between
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import STACK, Cell
from bumpbench.matrix.thresholds import rule_for
from bumpbench.study.answers import Blame, Culprit, Fix, Step
from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.measure.workers import BuiltCell, OutOfTime, workers
from bumpbench.study.model import differing

from .bisect import Line
from .conda_mixes import CondaDifference, CondaSide
from .culprits import LARGE, MOST, SHARE, CulpritSearch, Names
from .image_mixes import ImageDifference, ImageSide
from .live import LiveSampler, samplers
from .mixes import Difference, Side
from .sampler import OUT_OF_TIME, UNFINISHED, Lost, Sampler, measured_change

UNLIKE = "the sides cannot be mixed, because only one of them is a Dockerfile or a conda environment"
# What follows once a slowdown's culprits are known.
GoOn = Callable[[LiveSampler, "Case"], None]


class Case:
    """One slowdown. `answer` is as much of the answer as there is."""

    def __init__(self, sampler: Sampler, difference: Difference, ratio: float) -> None:
        self.sampler, self.difference, self.old = sampler, difference, difference.old.cell.id
        self.cut = sampler.cut(self.old)
        self.answer = Blame(
            sampler.benchmark, sampler.metric.name, ratio, tuple(difference.changes), difference.new.cell.id
        )
        # The cell that showed each culprit to be slow, by its packages, and the two cells of each step.
        self.slow_mixes: dict[tuple[str, ...], str] = {}
        self.step_cells: dict[Step, tuple[Cell, Cell]] = {}

    def _runs(self, cell: Cell) -> bool:
        return self.sampler.working([cell])[0]

    def change(self, moved: Names, cut: float) -> float | None:
        cell = self.difference.mix(moved)
        change = measured_change(self.sampler, self.old, cell.id, cut) if self._runs(cell) else None
        if change and change >= cut and len(moved) < len(self.answer.suspects or self.answer.changed):
            self.answer = replace(self.answer, suspects=tuple(sorted(moved)))
        return change

    def confirm(self, moved: Names) -> bool:
        cell = self.difference.mix(moved)
        if not self._runs(cell):
            return False
        found = self.sampler.compare(self.old, cell.id)
        has_most = self._share(found.ratio) >= MOST and math.log(found.low or 1) > self.cut / 2
        return found.verdict == "slower" or has_most

    def _share(self, ratio: float) -> float:
        return min(1.0, max(0.0, (ratio - 1) / (self.answer.cost_ratio - 1)))

    def solve(self) -> None:
        sampler, difference = self.sampler, self.difference
        loaded = {"python", "cuda", *sampler.used(difference.old.cell.id), *sampler.used(difference.new.cell.id)}
        ran = sampler.ran(difference.old.cell.id, difference.new.cell.id)
        search = CulpritSearch(self, difference.needs, self.cut)
        try:
            search.run(frozenset(difference.suspects({*ran} or loaded)))
        finally:
            self.answer = replace(self.answer, culprits=tuple(self._culprit(search, each) for each in search.culprits))
        self.answer = replace(self.answer, suspects=())
        for index, units in enumerate(search.culprits):
            culprits = list(self.answer.culprits)
            narrowed = (self._narrowed(search, units, unit, culprits[index].cost_ratio) for unit in units)
            culprits[index] = replace(culprits[index], steps=tuple(step for steps in narrowed for step in steps))
            self.answer = replace(self.answer, culprits=tuple(culprits))
        if search.culprits:
            self._prove(search)
            names = frozenset(name for culprit in self.answer.culprits for name in culprit.packages)
            self.answer = replace(self.answer, problem=difference.limit(names))
        else:
            self.answer = replace(self.answer, problem="no set of its changes was confirmed to be slower by itself")

    def _culprit(self, search: CulpritSearch, units: Sequence[Names]) -> Culprit:
        names, moved = sorted(name for unit in units for name in unit), search.closed(units)
        mix = self.slow_mixes[tuple(names)] = self.difference.mix(moved).id
        found = self.sampler.judgement(self.old, mix)
        assert found
        return Culprit(
            *(self.sampler.benchmark, self.sampler.metric.name, tuple(names), found.ratio, found.low, found.high),
            share=self._share(found.ratio),
            changes={name: self.difference.changes[name] for name in names},
            bound=len(units) == 1 and len(names) > 1,
            brings=tuple(sorted(moved - set(names))),
        )

    def _leader(self, unit: Names) -> str | None:
        """The member whose releases can be listed, and that requires the others."""
        difference = self.difference
        listed = filter(difference.has_releases, sorted(unit))
        return max(listed, key=lambda name: len(difference.new.requires.get(name, ())), default=None)

    def _at(self, moved: Names, name: str, release: str) -> Cell:
        """A mix with one release, which chooses the versions of whatever it is tied to."""
        needs = self.difference.needs
        tied = {other for other in needs if other in needs[name] or (name in needs[other] and other in moved)}
        return self.difference.mix(moved, {name: release}, tied - {name, "python", *STACK})

    def _narrowed(self, search: CulpritSearch, units: Sequence[Names], unit: Names, ratio: float) -> list[Step]:
        name, difference = self._leader(unit), self.difference
        if name is None:
            return []
        first, last = map(str, difference.changes[name])
        moved = search.closed(units)
        without = frozenset(other for other in moved if unit.isdisjoint(difference.needs[other]))
        ends = difference.mix(search.closed([each for each in units if each != unit]) & without), difference.mix(moved)
        try:
            inner = list(between(name, first, last, ends[1]))[1:-1]
        except (BadInput, CellError):  # the index does not list these two, so neither what lies between
            return []
        if not all(self.sampler.working(ends)):
            return []
        cells = [ends[0], *(self._at(moved, name, release) for release in inner), ends[1]]
        cut = max(self.cut, min(SHARE * math.log(ratio), LARGE))
        line = Line(self.sampler, name, [first, *inner, last], cells, cut)
        steps = line.search()
        try:
            steps.run(may_screen=False)
        finally:
            self.answer = replace(self.answer, lead=line.lead(steps))
        found = {line.step(old, new): (cells[old], cells[new]) for old, new in steps.steps}
        self.step_cells |= found
        return [step for step in found if step.verdict == "slower"]

    def _prove(self, search: CulpritSearch) -> None:
        """Hold a part of each culprit at its last good release; failing that, at OLD's."""
        difference, rest = self.difference, search.rest()
        held = {name: difference.old.value(name) for name in sorted(difference.changes.keys() - rest)}
        good = {
            step.package: step.before
            for culprit in self.answer.culprits
            for step in reversed(culprit.steps)
            if step.package in held and step.before != held[step.package]
        }
        # Packages that are tied to one follow it, so the solver chooses theirs.
        tied = {other for name in good for other in held if name in difference.needs[other]} - {*good, "python", *STACK}
        for pins, free in ((good, tied), ({}, set())):
            cell = difference.mix(rest, pins, free)
            if cell.id == self.old:  # everything is held back, so there is nothing to compare
                self.answer = replace(
                    self.answer, fix=Fix(self._pins(held), 1.0, None, None, "is OLD"), unexplained=0.0
                )
                return
            if self._runs(cell):
                found = self.sampler.compare(self.old, cell.id)
                versions = held | pins | {name: self.sampler.packages(cell.id).get(name) for name in free}
                fix = Fix(self._pins(versions), found.ratio, found.low, found.high, found.verdict)
                self.answer = replace(self.answer, fix=fix, unexplained=self._share(found.ratio))
                return

    def _pins(self, versions: dict[str, str | None]) -> tuple[str, ...]:
        return tuple(self.difference.pin(name, value) for name, value in versions.items())


def _with_requirements(built: BuiltCell) -> tuple[BuiltCell, dict[str, list[str]]]:
    with workers([built]) as (worker,):
        return built, worker.ask("requirements")["requires"]


def _difference(old: BuiltCell, new: BuiltCell) -> Difference | None:
    """None if the sides are environments of different kinds."""
    before, after = _with_requirements(old), _with_requirements(new)
    if old.lock.image and new.lock.image:
        return ImageDifference(ImageSide(*before), ImageSide(*after))
    if old.lock.on_conda and new.lock.on_conda:
        return CondaDifference(CondaSide(*before), CondaSide(*after))
    if any(built.lock.image or built.lock.on_conda for built in (old, new)):
        return None
    return Difference(Side(*before), Side(*after))


def solve(
    sampler: Sampler,
    difference: Difference,
    ratio: float,
    keep: Callable[[Blame], None],
    go_on: Callable[[Case], None] | None = None,
) -> None:
    """Blame one slowdown. `keep` gets as much of the answer as there is, however the search ends."""
    case, problem = Case(sampler, difference, ratio), UNFINISHED
    try:
        while difference.changes and not any(
            sampler.trouble(side.cell.id) for side in (difference.old, difference.new)
        ):
            try:
                case.solve()
                if go_on:
                    go_on(case)
                problem = case.answer.problem or ""
                break
            except Lost:  # start again without that mix; nothing is measured twice
                case = Case(sampler, difference, ratio)
        else:
            problem = "a side failed during the search" if difference.changes else "the sides have the same packages"
    except OutOfTime:
        problem = OUT_OF_TIME
    finally:
        keep(replace(case.answer, problem=problem or None))


def blame(experiment: Experiment, go_on: GoOn | None = None) -> None:
    """Blame each slowdown that the experiment found between the two cells of a group."""
    for old, new in experiment.matrix.groups():
        if {old, new} <= experiment.state.built.keys():
            _blame_pair(experiment, old, new, go_on)


def _blame_pair(experiment: Experiment, old: str, new: str, go_on: GoOn | None) -> None:
    difference = None
    for sampler in samplers(experiment, new):
        found = sampler.judgement(old, new)
        accepted = rule_for(sampler.benchmark, experiment.matrix.accept, sampler.metric.name) or 0
        if found and found.verdict == "slower" and found.ratio > accepted:
            sides = [experiment.state.built[cell] for cell in (old, new)]
            difference = difference or _difference(*sides)
            if difference:
                solve(sampler, difference, found.ratio, experiment.state.record, go_on and partial(go_on, sampler))
            else:
                changed = tuple(differing(*(side.lock.all_versions for side in sides)))
                answer = Blame(sampler.benchmark, sampler.metric.name, found.ratio, changed, new, problem=UNLIKE)
                experiment.state.record(answer)
