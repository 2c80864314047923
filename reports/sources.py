"""The inputs of `report`, each as cells, results and samples."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy
from numpy.typing import NDArray

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import BasisChoice, Status
from bumpbench.matrix.secrets import masked
from bumpbench.matrix.units import Unit, known_unit
from bumpbench.study.model import CellState, Findings, Machine, Result
from bumpbench.study.results.findings import findings
from bumpbench.study.store.folder import RunFolder
from bumpbench.study.store.ledger import Ledger, read_ledger

from .importers import ASV_COMPANIONS, read_file
from .importers.reading import Reading, Series

Key = tuple[str, str, str]  # cell, benchmark, metric
NO_FIGURE = "its figure is zero, negative, empty or no number"


@dataclass(frozen=True)
class Values:
    values: NDArray[numpy.float64]
    rounds: NDArray[numpy.int64]

    def within(self, rounds: NDArray[numpy.int64]) -> "Values":
        kept = numpy.isin(self.rounds, rounds)
        return Values(self.values[kept], self.rounds[kept])

    def repeats(self) -> NDArray[numpy.float64]:
        """One figure for each process."""
        if len(set(self.rounds.tolist())) == len(self.rounds):
            return self.values
        _, places, counts = numpy.unique(self.rounds, return_inverse=True, return_counts=True)
        return numpy.asarray(numpy.bincount(places, self.values) / counts)


@dataclass(frozen=True)
class Hints:
    """What the user says about files that do not say it themselves."""

    axis: str | None = None
    unit: str | None = None
    # Unit -> whether higher is better.
    directions: Mapping[str, bool] = field(default_factory=dict)
    thresholds: Mapping[str, float] = field(default_factory=dict)
    accept: Mapping[str, float] = field(default_factory=dict)
    # From a run's own basis to the one that it is judged on.
    basis: Callable[[BasisChoice | None], BasisChoice | None] = lambda own: own


@dataclass
class Source:
    path: Path
    name: str
    labelled: bool
    machine: str | None = None
    # A run folder's.
    ledger: Ledger | None = None
    findings: Findings | None = None
    # A file's.
    series: Sequence[Series] = ()
    notes: Sequence[str] = ()
    # What `merging` adds to tell its cells from those of other inputs.
    extra: dict[str, str] = field(default_factory=dict)

    def places(self) -> Iterator[tuple[Mapping[str, str], tuple[str, str] | None]]:
        """The axes of each thing that it has a figure for. A run's cell is one thing, whatever was measured in it."""
        yield from ((cell.axes, None) for cell in (self.findings.cells if self.findings else ()))
        yield from ((each.axes, (each.benchmark, each.metric)) for each in self.series)


def ledger_samples(ledger: Ledger) -> dict[Key, Values]:
    return {
        key: Values(
            numpy.array([value for sample in rounds.values() for value in sample.values]),
            numpy.repeat(list(rounds), [len(sample.values) for sample in rounds.values()]),
        )
        for key, rounds in ledger.samples.items()
        if rounds
    }


def _paths(path: Path) -> list[Path]:
    """A folder of asv's results stands for the files in it."""
    if path.is_dir() and any((path / name).exists() for name in ASV_COMPANIONS):
        return sorted(path.rglob("*.json"))
    if path.name in ("report.json", "samples.jsonl", "run.json") and RunFolder(path.parent).exists:
        return [path.parent]
    return [path]


def _machine(machine: Machine) -> str:
    return f"{machine['host']} ({', '.join([machine['cpu'], *dict.fromkeys(machine['gpus'])])})"


def _without_secrets(series: Series) -> Series:
    """A cell's id is made from its axes, and a token could no longer be recognised in it."""
    if "://" not in "".join((series.benchmark, *series.axes.values())):
        return series
    axes = {axis: masked(value) for axis, value in series.axes.items()}
    return replace(series, benchmark=masked(series.benchmark), axes=axes)


def read_sources(inputs: Sequence[str], hints: Hints, threshold: float | None) -> list[Source]:
    sources = []
    for written in inputs:
        label, _, rest = written.partition("=") if "=" in written and not Path(written).exists() else ("", "", written)
        for path in _paths(Path(rest).expanduser()):
            if path.is_dir():
                ledger = read_ledger(RunFolder(path), threshold, hints.thresholds)
                accept = {**ledger.session.accept, **hints.accept}
                ledger.session = replace(ledger.session, basis=hints.basis(ledger.session.basis), accept=accept)
                found = findings(ledger)
                sources.append(
                    Source(path, label or path.resolve().name, bool(label), _machine(ledger.machine), ledger, found)
                )
            elif path.name not in ASV_COMPANIONS or not any(path.parent.rglob(ASV_COMPANIONS[1])):
                reading: Reading = read_file(path, hints.unit, hints.axis)
                name = label or reading.name or Path(path.name.removesuffix(".gz")).stem
                series = list(map(_without_secrets, reading.series))
                sources.append(Source(path, name, bool(label), reading.machine, series=series, notes=reading.notes))
    if not sources:
        raise BadInput(
            f"{inputs[0]} only describes asv's results. Give their folder, or the files named after commits."
        )
    unnamed = [source for source in sources if not source.labelled]
    for longer in (lambda path: path.stem, str):
        if len({source.name for source in unnamed}) < len(unnamed):
            for source in unnamed:
                source.name = longer(source.path)
    if len({source.path.resolve() for source in unnamed}) < len(unnamed):
        raise BadInput("an input is given twice. Leave one out, or label them NAME=FILE.")
    return sources


def _unit(series: Series, hints: Hints, path: Path) -> Unit:
    told = {unit.casefold(): higher for unit, higher in hints.directions.items()}.get(series.unit.casefold())
    unit = known_unit(series.unit)
    higher = told if told is not None else unit.higher_is_better if unit else series.higher_is_better
    if higher is None:
        raise BadInput(
            f"{path}: is more '{series.unit}' better or worse, in {series.benchmark}? "
            f"Say --higher '{series.unit}' or --lower '{series.unit}'."
        )
    return replace(unit, higher_is_better=higher) if unit else Unit(series.unit.casefold(), 1, higher)


def _status(series: Series) -> Status:
    """Of a series that has no usable figure."""
    return "failed" if series.status == "failed" else "skipped"


class Collector:
    """Files' series as results. Times become seconds and sizes bytes; a rate takes the first unit seen for it."""

    def __init__(self, hints: Hints) -> None:
        self.hints = hints
        self.results: dict[Key, Result] = {}
        self.units: dict[tuple[str, str], tuple[str, Unit]] = {}
        self.pieces: dict[Key, list[Values]] = {}
        self.unusable: dict[Key, int] = {}
        # Why a repeat failed. The repeats that survived do not speak for it.
        self.failures: dict[tuple[str, str, str | None], str] = {}
        self.blank: list[tuple[CellState, Series]] = []

    def add(self, cell: CellState, series: Series, path: Path) -> None:
        if not series.unit:  # an empty row of a table, whose metric the other rows will show
            self.blank.append((cell, series))
            self._note_failure(series, (cell.id, series.benchmark, series.metric or None))
            return
        unit = _unit(series, self.hints, path)
        plain = {"s": "time", "B": "memory"}.get(unit.kind) or ("throughput" if unit.kind.endswith("/s") else "value")
        metric = series.metric or plain
        own = (unit.kind, replace(unit, size=1)) if unit.kind in ("s", "B") else (series.unit, unit)
        name, common = self.units.setdefault((series.benchmark, metric), own)
        if common.kind != unit.kind:
            raise BadInput(
                f"{path}: {series.benchmark} is in {name} and in {series.unit}, which do not convert. "
                "Use one unit, or tell them apart in a column 'metric'."
            )
        key = cell.id, series.benchmark, metric
        self._note_failure(series, key)
        with numpy.errstate(all="ignore"):
            values = numpy.asarray(series.values, dtype=float) * (unit.size / common.size)
        usable = (values > 1e-100) & (values < 1e100)
        earlier = self.pieces.setdefault(key, [])
        rounds = numpy.arange(len(values)) if series.rounds is None else numpy.asarray(series.rounds, dtype=int)
        if usable.any():
            first = int(earlier[-1].rounds.max()) + 1 if earlier else 0
            earlier.append(Values(values[usable], rounds[usable] + first))
        self.unusable[key] = self.unusable.get(key, 0) + int((~usable).sum())
        result = Result(*key, "skipped", series.reason, None, name, common.higher_is_better, None, series.settings)
        self.results.setdefault(key, replace(result, part=series.part, status=_status(series)))

    def _note_failure(self, series: Series, key: tuple[str, str, str | None]) -> None:
        if series.status == "failed":
            self.failures[key] = series.reason or "it failed"

    def _result(self, key: Key, values: Values | None) -> Result:
        result = self.results[key]
        if failure := self.failures.get(key) or self.failures.get((key[0], key[1], None)):
            return replace(result, status="failed", reason=failure)
        if values is None:
            return replace(result, reason=result.reason or NO_FIGURE)
        return replace(result, status="ok", reason=None, value=math.fsum(values.values) / len(values.values))

    def finish(self) -> tuple[list[Result], dict[Key, Values], list[str]]:
        samples = {
            key: Values(*(numpy.concatenate([getattr(each, name) for each in pieces]) for name in ("values", "rounds")))
            for key, pieces in self.pieces.items()
            if pieces
        }
        results = [self._result(key, samples.get(key)) for key in self.results]
        seen = {(result.cell, result.benchmark) for result in results}
        results += [
            Result(c.id, s.benchmark, s.metric or "time", _status(s), s.reason or NO_FIGURE)
            for c, s in self.blank
            if (c.id, s.benchmark) not in seen
        ]
        count = sum(self.unusable.values()) + sum(len(series.values) for _, series in self.blank)
        note = f"Figures that are zero, negative, empty or no number are left out: {count}."
        return results, samples, [note] * bool(count)
