"""Any number of inputs as the findings of one report, compared along any axis."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from bumpbench.matrix.cells import cell_id
from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.matrix.thresholds import rule_for
from bumpbench.study.model import MEMORY, CellState, Comparison, Findings, Output, Overall, Result, SuiteCount
from bumpbench.study.results.compared import compared_outputs
from bumpbench.study.results.effects import plain_effects
from bumpbench.study.results.findings import findings
from bumpbench.study.stats.error_budget import for_unpaired
from bumpbench.study.stats.unpaired import judge_apart

from .sources import Collector, Hints, Key, Source, Values, ledger_samples
from .view.figures import ABSENT
from .view.notes import SINGLE

APART = "The sides were not measured in turns, so whatever else changed between them counts as a difference."
COUNTERS = ("run", "repeat", "rep", "trial", "iteration", "sample")


@dataclass(frozen=True)
class Study:
    """All that a report is made from."""

    findings: Findings
    samples: Mapping[Key, Values]


def _collide(sources: Sequence[Source], apart_by_name: bool = False) -> bool:
    """Whether two inputs have a figure for the same thing."""
    owners: defaultdict[frozenset[tuple[str, str]], dict[object, set[int]]] = defaultdict(dict)
    for number, source in enumerate(sources):
        for axes, what in source.places():
            owners[frozenset({**axes, **source.extra}.items())].setdefault(what, set()).add(number)
    shared = (numbers | things.get(None, set()) for things in owners.values() for numbers in things.values())
    if apart_by_name:  # files under one name are repeats of each other, if they are from one machine
        return any(len({(sources[n].machine, sources[n].ledger and n) for n in numbers}) > 1 for numbers in shared)
    return any(len(numbers) > 1 for numbers in shared)


def _tell_apart(sources: Sequence[Source]) -> None:
    machines = {source.machine for source in sources if source.ledger}
    named = len({source.name for source in sources}) > 1 and any(source.labelled for source in sources)
    if len(machines) > 1:
        hosts = Counter(str(machine).partition(" (")[0] for machine in machines)
        for source in sources:
            host = (source.machine or "unknown").partition(" (")[0]
            source.extra["machine"] = host if hosts[host] < 2 else str(source.machine)
        # Labels that each stand for one machine are that machine's name.
        pairs = {(source.name, source.machine) for source in sources}
        if all(source.labelled for source in sources) and len(pairs) == len(machines) == len(dict(pairs)):
            named = False
            for source in sources:
                source.extra["machine"] = source.name
    if named or _collide(sources):
        for source in sources:
            source.extra["input"] = source.name
    if _collide(sources, apart_by_name=True):
        for source in sources:
            source.extra.setdefault("machine", source.machine or "unknown")
    if _collide(sources, apart_by_name=True):
        raise BadInput("two runs have the same label, and runs are never pooled. Give each its own: NAME=FOLDER.")


def _in_order(values: Sequence[str]) -> list[str]:
    """Versions and numbers rise; other values stay as they came."""
    try:
        return sorted(values, key=Version)
    except InvalidVersion:
        return list(values)


def _chosen(option: str, written: str, known: Sequence[str], what: str) -> str:
    """The one that was meant, whatever its letter case, or named by its start or a part of a bundle."""
    plain = " ".join(written.casefold().split())
    for fits in (
        plain.__eq__,
        lambda name: plain in (name.removeprefix("param."), name.removeprefix("env."), *name.split()),
    ):
        if written in known or len(found := [name for name in known if fits(name.casefold())]) == 1:
            return written if written in known else found[0]
    raise BadInput(f"{option}: there is no {what} '{written}'. {suggest(written, known) or 'The input has no axes.'}")


class Merger:
    def __init__(self, sources: Sequence[Source], hints: Hints, baseline: str | None) -> None:
        self.sources, self.thresholds = sources, hints.thresholds
        _tell_apart(sources)
        placed = [{**axes, **source.extra} for source in sources for axes, _ in source.places()]
        self.axes = {
            axis: list(dict.fromkeys(each.get(axis) or ABSENT for each in placed))
            for axis in dict.fromkeys(axis for each in placed for axis in each)
        }
        self.cells: dict[tuple[str, ...], CellState] = {}
        self._ids: set[str] = set()
        self.overall: list[Overall] = []
        # Our id -> the run and its own id for the cell.
        self.origins: dict[str, tuple[int, str]] = {}
        collector = Collector(hints)
        for number, source in enumerate(sources):
            for cell in source.findings.cells if source.findings else ():
                self.origins[self._cell(cell, source).id] = number, cell.id
            for series in source.series:
                collector.add(self._cell(CellState("", series.axes, "ok"), source), series, source.path)
        self.results, self.samples, self.notes = collector.finish()
        self.axis = self._axis(hints.axis)
        self.groups = self._groups(baseline)

    def _cell(self, cell: CellState, source: Source) -> CellState:
        key = tuple({**cell.axes, **source.extra}.get(axis) or ABSENT for axis in self.axes)
        if key not in self.cells:
            axes, alone = dict(zip(self.axes, key, strict=True)), len(self.sources) == 1
            name = cell.id if alone and cell.id else cell_id(axes)
            name = f"{name}-{len(self.cells)}" if name in self._ids else name
            self._ids.add(name)
            self.cells[key] = replace(cell, id=name, axes=axes, log=cell.log if alone else None)
        return self.cells[key]

    def _axis(self, named: str | None) -> str | None:
        varied = [axis for axis, values in self.axes.items() if len(values) > 1]
        if named is None:
            own = [source.findings.compare_axis for source in self.sources if source.findings]
            counters = [axis for axis in varied if axis in COUNTERS]
            self.notes += [
                f"'{axis}' is an axis here. If it numbers repeats, rename it to 'round'." for axis in counters
            ]
            likely = [axis for axis in reversed(varied) if axis not in counters]
            return next((axis for axis in (*own, *likely, *counters) if axis in varied), None)
        axis = _chosen("--axis", named, list(self.axes), "axis")
        if axis not in varied:
            raise BadInput(f"--axis: '{axis}' has one value, so nothing would be compared. {suggest('', varied)}")
        return axis

    def _groups(self, baseline: str | None) -> list[tuple[str, ...]]:
        if self.axis is None:
            if baseline is not None:
                raise BadInput("--baseline: no axis has several values, so there is nothing to compare.")
            return [(cell.id,) for cell in self.cells.values()]
        values = self.axes[self.axis]
        first = values[0] if baseline is None else _chosen("--baseline", baseline, values, f"{self.axis} value")
        ranks = {axis: {value: n for n, value in enumerate(_in_order(seen))} for axis, seen in self.axes.items()}
        ranks[self.axis][first] = -1
        order = [*(axis for axis in self.axes if axis != self.axis), self.axis]
        rows: dict[tuple[str, ...], list[CellState]] = {}
        for cell in sorted(self.cells.values(), key=lambda cell: [ranks[axis][cell.axes[axis]] for axis in order]):
            rows.setdefault(tuple(cell.axes[axis] for axis in order[:-1]), []).append(cell)
        # Where a row lacks the baseline, its cells stand alone.
        return [
            tuple(cell.id for cell in group)
            for row in rows.values()
            for group in ([row] if row[0].axes[self.axis] == first else [[cell] for cell in row])
        ]

    def _paired(self) -> Iterator[Comparison]:
        """Each run's own results, and its comparisons of cells that shared rounds."""
        for number, source in enumerate(self.sources):
            if not (ledger := source.ledger):
                continue
            ours = {own: name for name, (origin, own) in self.origins.items() if origin == number}
            theirs = {name: own for own, name in ours.items()}
            groups = [[theirs[cell] for cell in group if cell in theirs] for group in self.groups if group[0] in theirs]
            ledger.regroup(groups)
            found = findings(ledger)
            self.samples |= {
                (ours[key[0]], *key[1:]): each for key, each in ledger_samples(ledger).items() if key[0] in ours
            }
            alone = len(self.sources) == 1
            self.results += [
                replace(each, cell=ours[each.cell], log=each.log if alone else None) for each in found.results
            ]
            self.overall += [replace(o, baseline=ours[o.baseline], candidate=ours[o.candidate]) for o in found.overall]
            yield from (replace(c, baseline=ours[c.baseline], candidate=ours[c.candidate]) for c in found.comparisons)

    def _output(self, old: Result, new: Result) -> tuple[Output, str | None]:
        (first, before), (second, after) = (self.origins.get(each.cell, (-1, "")) for each in (old, new))
        ledger = self.sources[first].ledger if first == second >= 0 else None
        return compared_outputs(ledger, before, after, old.benchmark) if ledger else ("unchecked", None)

    def _apart(self, old: Result, new: Result, threshold: float, alpha: float) -> Comparison:
        before, after = (self.samples[each.cell, each.benchmark, each.metric].repeats() for each in (old, new))
        threshold = rule_for(new.benchmark, self.thresholds, new.metric, new.metric not in MEMORY) or threshold
        found = judge_apart(before.tolist(), after.tolist(), new.higher_is_better, threshold, alpha)
        notes = [SINGLE if found.low is None else APART]
        notes += [
            f"The sides ran with different settings: {key} is {value}, then {new.settings[key]}."
            for key, value in old.settings.items()
            if new.settings.get(key, value) != value and f"param.{key}" != self.axis
        ]
        output, detail = self._output(old, new)
        return Comparison(
            *(new.benchmark, new.metric, old.cell, new.cell, found.ratio, found.low, found.high, found.rounds),
            *(found.verdict, output, float(before.mean()), float(after.mean()), "unpaired", "apart", detail),
            notes=tuple(notes),
            part=new.part,
            threshold=threshold,
            not_slower=found.rules_out(threshold),
        )

    def comparisons(self, threshold: float, memory_threshold: float) -> list[Comparison]:
        paired = list(self._paired())
        done = {(each.candidate, each.benchmark, each.metric) for each in paired}
        results = {(r.cell, r.benchmark, r.metric): r for r in self.results if r.value and r.metric != "first_call"}
        baselines = {cell: group[0] for group in self.groups for cell in group[1:]}
        pairs = [
            (old, new)
            for key, new in results.items()
            if key not in done
            and (old := results.get((baselines.get(new.cell, ""), *key[1:])))
            and old.unit == new.unit
        ]
        places = {cell: number for number, cell in enumerate(baselines)}
        pairs.sort(key=lambda pair: places[pair[1].cell])
        alpha = for_unpaired(len(pairs))
        return paired + [
            self._apart(old, new, memory_threshold if new.metric in MEMORY else threshold, alpha) for old, new in pairs
        ]


def _exercised(runs: Sequence[Findings]) -> dict[str, tuple[str, ...]] | None:
    """Known only if every run knows it."""
    found: dict[str, tuple[str, ...]] = {}
    for run in runs:
        if run.exercised is None:
            return None
        for package, benchmarks in run.exercised.items():
            found[package] = tuple(dict.fromkeys([*found.get(package, ()), *benchmarks]))
    return found


def _tests(counts: Sequence[SuiteCount]) -> SuiteCount | None:
    if not counts:
        return None
    return SuiteCount(
        collected=sum(each.collected for each in counts),
        reached=sum(each.reached for each in counts),
        exposed=sum(each.exposed for each in counts),
        broken=tuple(dict.fromkeys(name for each in counts for name in each.broken)),
        failing=tuple(name for each in counts for name in each.failing),
        unfinished=tuple(name for each in counts for name in each.unfinished),
        timed=None if all(each.timed is None for each in counts) else sum(each.timed or 0 for each in counts),
        obstacle=next((each.obstacle for each in counts if each.obstacle), None),
        mend=next((each.mend for each in counts if each.mend), None),
        why_apart=next((each.why_apart for each in counts if each.why_apart), None),
        glaring=tuple(name for each in counts for name in each.glaring),
        unseen=tuple(name for each in counts for name in each.unseen),
        untimed=sum(each.untimed for each in counts),
        untimed_suspects=tuple(dict.fromkeys(name for each in counts for name in each.untimed_suspects)),
    )


def merged(
    sources: Sequence[Source], hints: Hints, baseline: str | None, threshold: float | None, command: str
) -> Study:
    first = sources[0]
    if len(sources) == 1 and first.findings and first.ledger and hints.axis is None and baseline is None:
        return Study(first.findings, ledger_samples(first.ledger))
    merger = Merger(sources, hints, baseline)
    runs = [source.findings for source in sources if source.findings]
    blank = Findings("", command, "imported", {}, "", (), None, (), 0.02, 0.10, (), (), (), 0.0)
    model = (
        runs[0]
        if len(sources) == 1 and runs
        else replace(blank, title=", ".join(dict.fromkeys(s.name for s in sources)))
    )
    if runs and len(sources) > 1:
        titles, backends = (", ".join(dict.fromkeys(getattr(run, key) for run in runs)) for key in ("title", "backend"))
        model = replace(model, title=titles, backend=backends, threshold=runs[0].threshold)
    threshold = threshold or model.threshold
    comparisons = merger.comparisons(threshold, model.memory_threshold)
    notes = [
        *merger.notes,
        *(note for source in sources for note in source.notes),
        *(n for run in runs for n in run.notes),
    ]
    if merger.axis and not comparisons:
        notes.append(f"No two figures differ in {merger.axis} alone. The axes are: {', '.join(merger.axes)}.")
    if len({source.machine for source in sources} - {None}) > 1:
        where = dict.fromkeys(f"{source.name} on {source.machine}" for source in sources if source.machine)
        notes.append(f"The inputs are from different machines: {'; '.join(where)}.")
    keeps_pairs = baseline is None and all(run.compare_axis == merger.axis for run in runs)
    keeps_pairs &= all(each.schedule != "apart" for each in comparisons)
    found = replace(
        model,
        axes=tuple(merger.axes),
        compare_axis=merger.axis,
        groups=tuple(merger.groups),
        threshold=threshold,
        cells=tuple(merger.cells.values()),
        results=tuple(merger.results),
        comparisons=tuple(comparisons),
        notes=tuple(dict.fromkeys(notes)),
        interrupted=any(run.interrupted for run in runs),
        overall=tuple(merger.overall),
        skip=tuple(dict.fromkeys(name for run in runs for name in run.skip)),
        histories=(),
        blames=(),
        explanations=(),
        exercised=_exercised(runs) if len(runs) == len(sources) and keeps_pairs else None,
        tests=_tests([run.tests for run in runs if run.tests]),
    )
    keeps_axis = len(sources) == 1 and runs and runs[0].compare_axis == merger.axis
    return Study(found if keeps_axis else replace(found, effects=plain_effects(found)), merger.samples)
