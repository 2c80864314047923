"""Findings as tables of text, which Markdown and the terminal both draw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from bumpbench.study.model import CellState, Findings, Result

from .blocks import Entry, Table
from .causes import blocks
from .crossover import crossovers
from .figures import ABSENT, duration, listed, percent, scale_for, titled, with_unit
from .notes import comparison_notes
from .rows import Row, entries, scale_of, shown_value
from .versions import Versions, differing_versions, loaded_versions, versions_table

TITLES = {"peak_memory": "peak memory", "gpu_memory": "GPU memory", "first_call": "first call"}
PART_TITLES = {"device_time": "between device events", "host_time": "host, until the call returns"}
# If the host takes this share of the whole time or more, the device's queue was empty when the call returned.
HOST_BOUND = 0.9
LACKING = "no such figure"
MEMORY_WORDS = {"slower": "more", "faster": "less"}


@dataclass(frozen=True)
class Section:
    title: str
    settings: str
    legend: str
    table: Table
    notes: Sequence[str]
    # Forward and backward, and the device's and the host's time.
    parts: Table
    benchmark: str = ""
    metric: str = ""


@dataclass(frozen=True)
class Problem:
    """A cell that did not run, or a benchmark that failed in a cell that did."""

    cell: str
    benchmark: str | None  # None for the whole cell
    status: str
    reason: str
    log: str | None


def _names_its_keys(value: str) -> bool:
    """A bundle's value, such as "cudnn=8.9", needs no axis name in front."""
    return "=" in value[1:-1]


def label(cell: CellState) -> str:
    if set(cell.axes) == {"side"}:
        return cell.id
    return (
        ", ".join(value if _names_its_keys(value) else f"{axis} {value}" for axis, value in cell.axes.items())
        or cell.id
    )


class Layout:
    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.cells = {cell.id: cell for cell in findings.cells}
        self.results = {(r.benchmark, r.metric, r.cell): r for r in findings.results}
        self.comparisons = {(c.benchmark, c.metric, c.baseline, c.candidate): c for c in findings.comparisons}
        self.metrics = list(dict.fromkeys((result.benchmark, result.metric) for result in findings.results))
        self.parts: dict[str, dict[str, None]] = {}
        for result in findings.results:
            if result.part:
                self.parts.setdefault(result.benchmark, {})[result.metric] = None
        self.unmeasured = {(r.benchmark, r.cell): r for r in findings.results if r.status != "ok"}
        self.pairs: list[tuple[str | None, str]] = []
        for group in findings.groups:
            self.pairs += [(group[0], cell) for cell in group[1:]] or [(None, group[0])]
        # The cells that a search added are shown in its answer.
        self.shown = [self.cells[cell] for group in findings.groups for cell in group]
        self.blocks = blocks(findings)
        values = {axis: {cell.axes[axis] for cell in self.shown} for axis in findings.axes}
        # An axis with one value, or with one candidate, says the same in every row.
        self.row_axes = [axis for axis in values if len(values[axis]) > (2 if axis == findings.compare_axis else 1)]

    def sides(self) -> tuple[str, str] | None:
        """What `old` and `new` stand for."""
        axis = self.findings.compare_axis
        compared = [(old, new) for old, new in self.pairs if old]
        if axis is None or not compared or axis == "side":
            return None
        old = self.cells[compared[0][0]].axes[axis]
        new = "each value in its row" if axis in self.row_axes else self.cells[compared[0][1]].axes[axis]
        return (
            (old, new) if _names_its_keys(old) else (f"{axis} {old}", new if axis in self.row_axes else f"{axis} {new}")
        )

    def rows(self, benchmark: str, metric: str) -> list[Row]:
        def result(cell: str) -> Result:
            # A benchmark that did not run has only one result, which says why.
            found = self.results.get((benchmark, metric, cell)) or self.unmeasured.get((benchmark, cell))
            return found or Result(cell, benchmark, metric, "skipped", LACKING)

        rows = [
            Row(
                self.cells[new],
                result(new),
                result(old) if old else None,
                self.comparisons.get((benchmark, metric, old or "", new)),
            )
            for old, new in self.pairs
        ]
        return [row for row in rows if any(each and each.reason != LACKING for each in (row.new, row.old))]

    def place(self, cell: CellState) -> str:
        """The axis values that distinguish this cell's row from the other rows."""
        return (
            label(CellState(cell.id, {axis: cell.axes[axis] for axis in self.row_axes}, "ok")) if self.row_axes else ""
        )

    def method(self) -> str:
        findings = self.findings
        own = {each.benchmark: each.threshold for each in findings.comparisons if each.decisive and each.threshold}
        others = [
            f"{100 * value:g}% for {name}" for name, value in own.items() if value and value != findings.threshold
        ]
        return (
            "The difference is new ÷ old − 1. A verdict of slower or faster needs an interval without zero, and a "
            f"difference beyond {100 * findings.threshold:g}%{f' ({listed(others)})' if others else ''}. "
            "The intervals are wide enough to hold false alarms to 5% for the whole report."
        )

    def machine(self) -> str:
        run, machine = self.findings, self.findings.machine
        gpus = ", ".join(machine["gpus"])
        if machine["driver"]:
            gpus += f", driver {machine['driver']}"
        gpus = gpus or "no GPU"
        return (
            f"{machine['cpu']}, {machine['cores']} cores, {machine['memory_gib']} GiB, {machine['system']}; {gpus}. "
            f"Backend: {run.backend}. Started {run.started}, and measured for {duration(run.measuring_seconds)}."
        )

    def sections(self) -> list[Section]:
        return self._sections

    @cached_property
    def _sections(self) -> list[Section]:
        return [self._section(*key) for key in self.section_keys()]

    def section_keys(self) -> list[tuple[str, str]]:
        speeds = [key for key in self.metrics if key[1] not in TITLES and key[1] not in self.parts.get(key[0], ())]
        # A benchmark that did not run is recorded under `time`, even if it has no such metric. Hide that section.
        measured = {(r.benchmark, r.metric) for r in self.findings.results if r.value}
        others = {benchmark for benchmark, metric in measured if metric not in TITLES}
        order = {benchmark: n for n, benchmark in enumerate(dict.fromkeys(benchmark for benchmark, _ in speeds))}
        shown = [key for key in speeds if key in measured or key[1] != "time" or key[0] not in others]
        return sorted(shown, key=lambda key: order[key[0]])

    def _section(self, benchmark: str, metric: str) -> Section:
        rows = self.rows(benchmark, metric)
        measured = [r for row in rows for r in (row.old, row.new) if r and r.value and r.metric == metric]
        unit = next((r.rate_unit for r in measured if r.items), measured[0].unit if measured else "s")
        scale = scale_for(unit, (shown_value(result, result.value or 1) for result in measured))
        higher = any(result.items or result.higher_is_better for result in measured)
        compared = any(row.old for row in rows)
        columns = ["new", "old", "difference", "interval", "verdict"] if compared else ["value", "status"]
        scale = scale_of(rows, scale)
        body = [[*(row.cell.axes[a] for a in self.row_axes), *entries(row, metric, scale, compared)] for row in rows]
        first = len(self.row_axes)
        a_call = " a call" if metric == "time" and unit == "s" and self.findings.backend != "imported" else ""
        return Section(
            title=titled(benchmark, metric),
            settings=_common_settings(measured),
            legend=f"{scale.unit}{a_call}; {'higher' if higher else 'lower'} is better" if measured else "",
            table=Table([*self.row_axes, *columns], body, range(first, first + len(columns) - 1)),
            notes=[*self._notes(rows, measured), *(crossovers(self.findings, benchmark) if metric == "time" else ())],
            parts=self._parts(benchmark if metric == "time" else "", columns, compared),
            benchmark=benchmark,
            metric=metric,
        )

    def _parts(self, benchmark: str, columns: Sequence[str], compared: bool) -> Table:
        names = list(self.parts.get(benchmark, ()))
        rows = {metric: self.rows(benchmark, metric) for metric in names}
        values = [r.value for some in rows.values() for row in some for r in (row.old, row.new) if r and r.part]
        scale = scale_of([row for some in rows.values() for row in some], scale_for("s", filter(None, values)))
        places = {cell: number for number, (_, cell) in enumerate(self.pairs)}
        found = [
            (metric, row) for metric in names for row in rows[metric] if row.new.part or (row.old and row.old.part)
        ]
        body = [
            [
                *(row.cell.axes[axis] for axis in self.row_axes),
                PART_TITLES.get(metric, metric),
                *entries(row, metric, scale, compared),
            ]
            for metric, row in sorted(found, key=lambda item: places[item[1].cell.id])
        ]
        first = len(self.row_axes) + 1
        return Table([*self.row_axes, f"part ({scale.unit})", *columns], body, range(first, first + len(columns) - 1))

    def _host_bound(self, measured: Sequence[Result]) -> Iterator[str]:
        cells = {}
        for result in measured:
            host = self.results.get((result.benchmark, "host_time", result.cell))
            if result.metric == "time" and host and (host.value or 0) >= HOST_BOUND * (result.value or 0):
                cells[result.cell] = label(self.cells[result.cell])
        if cells:
            where = (
                "" if len(cells) == len({result.cell for result in measured}) else f" in {'; '.join(cells.values())}"
            )
            yield (
                f"The host is the bottleneck{where}, unless the call itself waits for the device: "
                "its queue was already empty when the call returned."
            )

    def _notes(self, rows: Sequence[Row], measured: Sequence[Result]) -> Iterator[str]:
        if any(result.settings.get("size") == "small" for result in measured):
            yield "This is the small model, shrunk for a CPU: the framework's overhead weighs more than at full size."
        yield from self._host_bound(measured)
        places: dict[str, list[str]] = {}
        for row in rows:
            if row.comparison:
                for note in comparison_notes(row.comparison):
                    places.setdefault(note, []).append(self.place(row.cell))
        compared = sum(bool(row.comparison) for row in rows)
        for note, where in places.items():
            yield note if len(where) == compared and (compared > 1 or not where[0]) else f"{'; '.join(where)}: {note}"

    def extras(self) -> Table:
        """First-call time and memory."""
        body = []
        for benchmark, metric in self.metrics:
            if metric not in TITLES:
                continue
            for row in self.rows(benchmark, metric):
                if figures := _extra_entries(row, metric):
                    body.append([benchmark, *(row.cell.axes[a] for a in self.row_axes), TITLES[metric], *figures])
        columns = ["benchmark", *self.row_axes, "metric", "new", "old", "difference", "verdict"]
        return Table(columns, body, range(len(columns) - 4, len(columns) - 1))

    def problem_list(self) -> list[Problem]:
        problems = [
            Problem(label(cell), None, cell.status, cell.reason or "", cell.log)
            for cell in self.findings.cells
            if cell.status != "ok"
        ]
        for result in self.findings.results:
            cell = self.cells[result.cell]
            if result.status == "failed" and cell.status == "ok":
                problems.append(Problem(label(cell), result.benchmark, result.status, result.reason or "", result.log))
        return problems

    def problems(self) -> Table:
        body = [
            [
                each.cell,
                each.benchmark or "all",
                Entry(each.status, each.status),
                each.reason,
                Entry(each.log or "", "log"),
            ]
            for each in self.problem_list()
        ]
        return Table(["cell", "benchmark", "status", "reason", "log"], body)

    def cell_notes(self) -> dict[str, str]:
        """Each note, with the cells that it is about."""
        cells: dict[str, list[str]] = {}
        for cell in self.findings.cells:
            for note in cell.notes:
                cells.setdefault(note, []).append(label(cell))
        return {note: "all cells" if len(some) == len(self.cells) else "; ".join(some) for note, some in cells.items()}

    def versions(self) -> Table:
        cells = [cell for cell in self.shown if cell.loaded]
        return self._by_cell(cells, loaded_versions(cells, self.findings.axes))

    def packages(self) -> Table:
        """Every package that is not the same in all cells."""
        cells = self._built_cells()
        return self._by_cell(cells, differing_versions(cells))

    def differing_packages(self) -> int:
        return len(differing_versions(self._built_cells()))

    def _built_cells(self) -> list[CellState]:
        return [cell for cell in self.shown if cell.packages or cell.loaded]

    def _by_cell(self, cells: Sequence[CellState], versions: Versions) -> Table:
        varied = [axis for axis in self.findings.axes if axis in self.row_axes or axis == self.findings.compare_axis]
        labels = [label(CellState(cell.id, {axis: cell.axes[axis] for axis in varied}, "ok")) for cell in cells]
        return versions_table(labels, versions)


def _extra_entries(row: Row, metric: str) -> list[str]:
    """New, old, difference and verdict of a first call or of memory. Empty if neither side has a figure."""
    if found := row.comparison:
        word = MEMORY_WORDS.get(found.verdict, found.verdict)
        sizes = with_unit(found.candidate_value, "B"), with_unit(found.baseline_value, "B")
        return [*sizes, percent(found.cost_ratio), Entry(word, word)]
    new, old = _figure(row.new, metric), _figure(row.old, metric)
    return [new or ABSENT, old or ABSENT, "", ""] if new or old else []


def _figure(result: Result | None, metric: str) -> str | None:
    return with_unit(result.value, result.unit) if result and result.value and result.metric == metric else None


def _common_settings(results: Sequence[Result]) -> str:
    first = results[0].settings if results else {}
    common = {key: value for key, value in first.items() if all(r.settings.get(key) == value for r in results)}
    return "; ".join(f"{key}: {str(v).lower() if isinstance(v, bool) else v}" for key, v in common.items())
