"""Findings as tables of text, which Markdown and the terminal both draw."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bumpbench.study.model import MEMORY, CellState, Findings, Result
from bumpbench.study.results.coverage import coverage

from .blocks import Entry, Table
from .causes import blocks
from .crossover import crossovers
from .exercised import by_importance
from .figures import ABSENT, duration, listed, percent, scale_for, titled, with_unit
from .headings import NAMES_ITSELF, UNNAMED, Sides, sides
from .notes import HOST_IS_BOTTLENECK, SINGLE, SMALL_MODEL, Note, sorted_notes, table_notes
from .rows import Row, entries, memory_entry, scale_of, shown_value
from .versions import Versions, differing_versions, loaded_versions, versions_table

TITLES = {"peak_memory": "peak memory", "gpu_memory": "GPU memory", "first_call": "first call"}
PART_TITLES = {
    "device_time": "between device events",
    "device_span": "between device events, idle gaps included",
    "host_time": "host, until the call returns",
}
# If the host takes this share of the whole time or more, the device's queue was empty when the call returned.
HOST_BOUND = 0.9
WEB_ADDRESS = re.compile(r"https?://[\w.-]+(:\d+)?(/[\w./%#?=&+~:-]*)?", re.ASCII)
LACKING = "no such figure"
MOST_PROBLEMS = 1000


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
    # What the table's rows show, and the unit of their figures.
    rows: Sequence[Row] = ()
    unit: str = ""
    higher_is_better: bool = False


@dataclass(frozen=True)
class Problem:
    """A cell that did not run, or a benchmark that failed in a cell that did."""

    cell: str
    benchmark: str | None  # None for the whole cell
    status: str
    reason: str
    log: str | None


def named_values(axes: Mapping[str, str]) -> str:
    return ", ".join(value if NAMES_ITSELF.match(value) else f"{axis} {value}" for axis, value in axes.items())


def label(cell: CellState) -> str:
    return cell.id if set(cell.axes) == {"side"} else named_values(cell.axes) or cell.id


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
        self.varied_axes = [axis for axis in values if len(values[axis]) > 1]
        self.coverage = coverage(findings)
        kinds = {gap.kind for gap in self.coverage.gaps}
        self.only_single_figures = "single_figures" in kinds and not self.coverage.judged
        # The benchmarks that stand for a whole test suite or its start-up.
        self.suite_scopes = {c.benchmark: c.scope for c in findings.comparisons if c.scope in ("suite", "startup")}
        self.headings = sides(findings, [(self.cells[old], self.cells[new]) for old, new in self.pairs if old])
        self.columns = [self.headings.new, self.headings.old, "difference", "interval", "verdict"]

    def sides(self) -> Sides | None:
        """What `old` and `new` stand for, if there is more to say than that."""
        return None if self.headings == UNNAMED else self.headings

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
        return named_values({axis: cell.axes[axis] for axis in self.row_axes})

    def method(self) -> str:
        findings = self.findings
        own = {each.benchmark: each.threshold for each in findings.comparisons if each.decisive and each.threshold}
        others = [f"{100 * value:g}% for {name}" for name, value in own.items() if value != findings.threshold]
        return (
            "The difference is new ÷ old − 1. A verdict of slower or faster needs an interval clear of zero, and a "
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
        return self._sections_and_caveats[0]

    def caveats(self) -> list[str]:
        """The notes that hold for several sections. They stand here once, and in none of those sections."""
        return self._sections_and_caveats[1]

    @cached_property
    def _sections_and_caveats(self) -> tuple[list[Section], list[str]]:
        sections = [self.section(*key) for key in self.section_keys]
        own, shared = sorted_notes([(each.title, self._notes(each)) for each in sections])
        return [replace(each, notes=notes) for each, notes in zip(sections, own, strict=True)], shared

    @cached_property
    def section_keys(self) -> list[tuple[str, str]]:
        """The speeds. Memory joins them where it rose, is all that a benchmark measures, or is a test suite's."""
        measured = {(r.benchmark, r.metric) for r in self.findings.results if r.value is not None}
        speeds = {benchmark for benchmark, metric in measured if metric not in TITLES}
        risen = {(c.benchmark, c.metric) for c in self.findings.comparisons if c.verdict == "slower"}
        any_figure = {benchmark for benchmark, _ in measured}

        def is_shown(benchmark: str, metric: str) -> bool:
            if metric in MEMORY:
                return (benchmark, metric) in risen or benchmark not in speeds or benchmark in self.suite_scopes
            if metric in TITLES or metric in self.parts.get(benchmark, ()):
                return False
            # A benchmark that did not run is recorded under `time`, even if it has no such metric.
            return metric != "time" or (benchmark, metric) in measured or benchmark not in any_figure

        order = {benchmark: n for n, benchmark in enumerate(dict.fromkeys(benchmark for benchmark, _ in self.metrics))}
        return sorted((key for key in self.metrics if is_shown(*key)), key=lambda key: order[key[0]])

    def section(self, benchmark: str, metric: str) -> Section:
        rows = self.rows(benchmark, metric)
        measured = [r for row in rows for r in (row.old, row.new) if r and r.value and r.metric == metric]
        unit = next((r.rate_unit for r in measured if r.items), measured[0].unit if measured else "s")
        scale = scale_for(unit, (shown_value(result, result.value or 1) for result in measured))
        higher = any(result.items or result.higher_is_better for result in measured)
        compared = any(row.old for row in rows)
        columns = self.columns if compared else ["value", "status"]
        scale = scale_of(rows, scale)
        body = [[*(row.cell.axes[a] for a in self.row_axes), *entries(row, metric, scale, compared)] for row in rows]
        first = len(self.row_axes)
        a_call = " a call" if metric == "time" and unit == "s" and self.findings.backend != "imported" else ""
        return Section(
            title=titled(benchmark, TITLES.get(metric, metric)),
            settings=_common_settings(measured),
            legend=f"{scale.unit}{a_call}; {'higher' if higher else 'lower'} is better" if measured else "",
            table=Table([*self.row_axes, *columns], body, range(first, first + len(columns) - 1)),
            notes=(),
            parts=self._parts(benchmark if metric == "time" else "", columns, compared),
            benchmark=benchmark,
            metric=metric,
            rows=rows,
            unit=scale.unit,
            higher_is_better=higher,
        )

    def _parts(self, benchmark: str, columns: Sequence[str], compared: bool) -> Table:
        names = list(self.parts.get(benchmark, ()))
        if not names:
            return Table((), ())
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

    def _is_host_bound(self, result: Result) -> bool:
        host = self.results.get((result.benchmark, "host_time", result.cell))
        return bool(result.metric == "time" and host and (host.value or 0) >= HOST_BOUND * (result.value or 0))

    def _notes(self, section: Section) -> list[Note]:
        measured = {r.cell: r for row in section.rows for r in (row.old, row.new) if r and r.value}
        notes = table_notes([(self.place(row.cell), row.comparison) for row in section.rows if row.comparison])
        if self.only_single_figures:  # the conclusion says so
            notes = [note for note in notes if note.text != SINGLE]
        if any(result.settings.get("size") == "small" for result in measured.values()):
            notes.append(Note(SMALL_MODEL))
        if bound := [label(self.cells[cell]) for cell, result in measured.items() if self._is_host_bound(result)]:
            notes.append(Note(HOST_IS_BOTTLENECK, () if len(bound) == len(measured) else tuple(bound)))
        if section.metric == "time":
            own = replace(self.findings, comparisons=tuple(row.comparison for row in section.rows if row.comparison))
            notes += [Note(sentence) for sentence in crossovers(own, section.benchmark)]
        return notes

    def extras(self) -> Table:
        """First-call time, and the memory that the diff table does not have."""
        return self._extras

    @cached_property
    def _extras(self) -> Table:
        body, shown = [], set(self.section_keys)
        for benchmark, metric in self.metrics:
            if metric not in TITLES or (benchmark, metric) in shown:
                continue
            for row in self.rows(benchmark, metric):
                if figures := _extra_entries(row, metric):
                    body.append([benchmark, *(row.cell.axes[a] for a in self.row_axes), TITLES[metric], *figures])
        columns = ["benchmark", *self.row_axes, "metric", *self.columns[:3], "verdict"]
        return Table(columns, body, range(len(columns) - 4, len(columns) - 1))

    def problem_list(self) -> list[Problem]:
        problems = [
            Problem(label(cell), None, cell.status, cell.reason or "", cell.log)
            for cell in self.findings.cells
            if cell.status != "ok"
        ]
        for result in self.findings.results:
            cell = self.cells[result.cell]
            if result.status != "ok" and cell.status == "ok":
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
            for each in self.problem_list()[:MOST_PROBLEMS]
        ]
        return Table(["cell", "benchmark", "status", "reason", "log"], body)

    def changelogs(self) -> dict[str, str]:
        """For each package that differs, the address of its changelog, from the last cell that has one."""
        links = {name: link for cell in self.shown for name, link in cell.changelogs.items()}
        differing = differing_versions(self._built_cells()) if links else {}
        # report.json may come from a stranger's pull request, so only a plain web address becomes a link.
        return {
            name: links[name]
            for name in by_importance(self.findings, differing)
            if WEB_ADDRESS.fullmatch(links.get(name, ""))
        }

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
        sizes = with_unit(found.candidate_value, "B"), with_unit(found.baseline_value, "B")
        return [*sizes, percent(found.cost_ratio), memory_entry(found)]
    new, old = _figure(row.new, metric), _figure(row.old, metric)
    return [new or ABSENT, old or ABSENT, "", ""] if new or old else []


def _figure(result: Result | None, metric: str) -> str | None:
    return with_unit(result.value, result.unit) if result and result.value and result.metric == metric else None


def _common_settings(results: Sequence[Result]) -> str:
    first = results[0].settings if results else {}
    common = {key: value for key, value in first.items() if all(r.settings.get(key) == value for r in results)}
    return "; ".join(f"{key}: {str(v).lower() if isinstance(v, bool) else v}" for key, v in common.items())
