"""`blame`: the smallest sets of package changes that bring a slowdown, and the pins that take it away."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from bumpbench.images.errors import CellError
from bumpbench.images.resolve.releases import between
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import STACK, Cell
from bumpbench.matrix.thresholds import rule_for
from bumpbench.study.answers import Blame, Culprit, Fix, Step
from bumpbench.study.explanations import Explanation
from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.measure.workers import BuiltCell, OutOfTime, workers
from bumpbench.study.model import COUNTS, differing

from .bisect import Line
from .conda_mixes import CondaDifference, CondaSide
from .culprits import LARGE, MOST, SHARE, CulpritSearch, Names
from .image_mixes import ImageDifference, ImageSide
from .live import LiveSampler
from .mixes import Difference, Side
from .sampler import OUT_OF_TIME, UNFINISHED, Lost, Sampler, measured_change
from .suites import samplers

UNLIKE = "the sides cannot be mixed, because only one of them is a Dockerfile or a conda environment"
# What follows once a slowdown's culprits are known.
GoOn = Callable[[LiveSampler, "Case"], None]


class Case:
    """One slowdown. `answer` is as much of the answer as there is."""

    def __init__(
        self,
        sampler: Sampler,
        difference: Difference,
        ratio: float,
        explanation: Explanation | None = None,
        to_releases: bool = True,
    ) -> None:
        self.explanation, self.to_releases = explanation, to_releases
        self.sampler, self.difference, self.old = sampler, difference, difference.old.cell.id
        self.cut = sampler.cut(self.old)
        self.answer = Blame(
            sampler.benchmark, sampler.metric.name, ratio, tuple(difference.changes), difference.new.cell.id
        )
        # The cell that showed each culprit to be slow, by its packages, and the two cells of each step.
        self.slow_mixes: dict[tuple[str, ...], str] = {}
        self.step_cells: dict[Step, tuple[Cell, Cell]] = {}
        # The changes whose code ran; failing traces, those that were loaded.
        self.active: set[str] = set()
        # The only changes that can make a difference, where that is known.
        self.relevant: Names = frozenset()

    def _runs(self, cell: Cell) -> bool:
        return self.sampler.working([cell])[0]

    def _mix(self, moved: Names) -> Cell:
        """One that differs from an end only in packages that make no difference need not be built."""
        difference = self.difference
        if self.relevant and not self.relevant & moved:
            return difference.old.cell
        return difference.new.cell if self.relevant and self.relevant <= moved else difference.mix(moved)

    def change(self, moved: Names, cut: float) -> float | None:
        cell = self._mix(moved)
        if cell.id in (self.old, self.answer.candidate):
            return math.log(self.answer.cost_ratio) if cell.id != self.old else 0.0
        change = measured_change(self.sampler, self.old, cell.id, cut) if self._runs(cell) else None
        if change and change >= cut and len(moved) < len(self.answer.suspects or self.answer.changed):
            self.answer = replace(self.answer, suspects=tuple(sorted(moved)))
        return change

    def confirm(self, moved: Names) -> bool:
        cell = self._mix(moved)
        if cell.id == self.old or not self._runs(cell):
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
        self.active = difference.suspects({*ran} or loaded)
        pointed_at = difference.suspects(self.explanation.suspects) if self.explanation else ()
        # A native library can matter without being imported, so the profile or an exact count must agree.
        if (pointed_at or sampler.metric.name in COUNTS) and sampler.used(self.answer.candidate):
            used = {*difference.suspects(loaded), *pointed_at}
            self.relevant = frozenset(name for name in used if not difference.comes_with(name, used))
        search = CulpritSearch(self, difference.needs, self.cut)
        try:
            search.run(frozenset(pointed_at), frozenset(self.active))
        finally:
            self.answer = replace(self.answer, culprits=tuple(self._culprit(search, each) for each in search.culprits))
        self.answer = replace(self.answer, suspects=())
        for index, units in enumerate(search.culprits if self.to_releases else ()):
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
        mix = self.slow_mixes[tuple(names)] = self._mix(moved).id
        found = self.sampler.judgement(self.old, mix)
        assert found
        return Culprit(
            *(self.sampler.benchmark, self.sampler.metric.name, tuple(names), found.ratio, found.low, found.high),
            share=self._share(found.ratio),
            changes={name: self.difference.changes[name] for name in names},
            bound=len(units) == 1 and len(names) > 1,
            brings=tuple(sorted(moved - set(names))),
        )

    def _at_work(self, names: Iterable[str]) -> list[str]:
        """Those that ran or were loaded. If none is known to have, any may have mattered by being there."""
        names = list(names)
        return [name for name in names if name in self.active] or names

    def _leader(self, unit: Names) -> str | None:
        """The member whose releases can be listed, and that requires the others."""
        difference = self.difference
        listed = filter(difference.has_releases, sorted(unit))
        return max(self._at_work(listed), key=lambda name: len(difference.new.requires.get(name, ())), default=None)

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
            cell = difference.mix(rest, pins, free) if pins else self._mix(rest)
            if cell.id == self.old:  # everything is held back, so there is nothing to compare
                self.answer = replace(self.answer, fix=self._fix(search, held), unexplained=0.0)
                return
            if self._runs(cell):
                found = self.sampler.compare(self.old, cell.id)
                versions = held | pins | {name: self.sampler.packages(cell.id).get(name) for name in free}
                fix = replace(self._fix(search, versions), cost_ratio=found.ratio, verdict=found.verdict)
                fix = replace(fix, low=found.low, high=found.high)
                self.answer = replace(self.answer, fix=fix, unexplained=self._share(found.ratio))
                return

    def _fix(self, search: CulpritSearch, versions: Mapping[str, str | None]) -> Fix:
        """Only what ran, and what both sides have, is pinned. The rest follows, unless a culprit has nothing else."""
        kept = {name for name in versions if all(self.difference.changes[name])}
        own = kept & self.active | {name for unit in search.held for name in self._at_work(unit & kept or unit)}
        pins = tuple(self.difference.pin(name, value) for name, value in versions.items() if name in own)
        return Fix(pins, 1.0, None, None, "is OLD", tuple(sorted(versions.keys() - own)))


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


def solve(fresh: Callable[[], Case], keep: Callable[[Blame], None], go_on: Callable[[Case], None] | None) -> None:
    """Blame one slowdown. `keep` gets as much of the answer as there is, however the search ends."""
    case, problem = fresh(), UNFINISHED
    sampler, difference = case.sampler, case.difference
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
                case = fresh()
        else:
            problem = "a side failed during the search" if difference.changes else "the sides have the same packages"
    except OutOfTime:
        problem = OUT_OF_TIME
    finally:
        keep(replace(case.answer, problem=problem or None))


def blame(experiment: Experiment, go_on: GoOn | None = None, to_releases: bool = True) -> None:
    """Blame each slowdown that the experiment found between the two cells of a group."""
    for old, new in experiment.matrix.groups():
        if {old, new} <= experiment.state.built.keys():
            _blame_pair(experiment, old, new, go_on, to_releases)


def _slowdowns(experiment: Experiment, old: str, new: str) -> Iterator[tuple[LiveSampler, float]]:
    for sampler in samplers(experiment, new):
        found = sampler.judgement(old, new)
        accepted = rule_for(sampler.benchmark, experiment.matrix.accept, sampler.metric.name) or 0
        if found and found.verdict == "slower" and found.ratio > accepted:
            yield sampler, found.ratio


def _urgency(slowdown: tuple[LiveSampler, float]) -> tuple[bool, float]:
    """An exact count takes the fewest rounds. After those, the largest slowdown comes first."""
    return slowdown[0].metric.name not in COUNTS, -slowdown[1]


def _blame_pair(experiment: Experiment, old: str, new: str, go_on: GoOn | None, to_releases: bool) -> None:
    difference, sides = None, [experiment.state.built[cell] for cell in (old, new)]
    profiles = [each for each in experiment.ledger.answers if isinstance(each, Explanation) and each.candidate == new]
    for sampler, ratio in sorted(_slowdowns(experiment, old, new), key=_urgency):
        if difference := difference or _difference(*sides):
            profile = next((each for each in profiles if each.benchmark == sampler.benchmark), None)
            fresh = partial(Case, sampler, difference, ratio, profile, to_releases)
            solve(fresh, experiment.state.record, go_on and partial(go_on, sampler))
        else:
            changed = tuple(differing(*(side.lock.all_versions for side in sides)))
            experiment.state.record(Blame(sampler.benchmark, sampler.metric.name, ratio, changed, new, problem=UNLIKE))
