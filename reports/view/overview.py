"""What a report shows first, alike in Markdown, HTML and the terminal."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from bumpbench.study.results.answer import Word
from bumpbench.study.results.gate import speed_comparisons

from . import diff, effects, summary
from .blocks import Table
from .conclusion import paragraph
from .diff import Diff, Line
from .exercised import exercised_table
from .figures import counted
from .tables import Layout

LISTED_EFFECTS = 8
SAME_CODE = '"same (code)": both sides ran the same functions equally often, and a brief timing agreed.'
_MADE: "WeakKeyDictionary[Layout, Overview]" = WeakKeyDictionary()


@dataclass(frozen=True)
class Overview:
    answer: Word
    # The first paragraph, and its two parts.
    conclusion: str
    first_line: str
    details: str
    # Nothing changed and nothing went wrong, so caveats and details are folded away.
    is_quiet: bool
    # What `same (code)` means, if any comparison has it.
    basis: str
    exercised: Table
    mean: str
    outputs: str
    # Which changes occur only with one value of another axis.
    confined: list[str]
    # The comparisons, worst first.
    lines: list[Line]
    diff: Diff
    # The largest changes along the other axes, and the smaller ones.
    effects: Table
    more_effects: Table
    effects_caveat: str


def _matching_outputs(layout: Layout) -> str:
    outputs = {(each.benchmark, each.candidate): each.output for each in speed_comparisons(layout.findings)}
    same = sum(output == "same" for output in outputs.values())
    if not same:
        return ""
    if same == len(outputs):
        return "The outputs match." if same == 1 else f"The outputs match in all {same} comparisons."
    unchecked = sum(output == "unchecked" for output in outputs.values())
    rest = f"; {unchecked} had none that could be compared" if unchecked else ""
    return f"The outputs match in {same} of {counted(len(outputs), 'comparison')}{rest}."


def _overview(layout: Layout) -> Overview:
    changes = sorted(effects.changes(layout.findings), key=lambda each: not effects.is_news(each))
    top, every = paragraph(layout), list(diff.lines(layout))
    lines = sorted((line for line in every if line.comparison), key=diff.worst_first)
    compared = [line.comparison for line in lines if line.comparison]
    has_finding = layout.blocks or changes or any(line.changed for line in lines) or any(c.growth for c in compared)
    return Overview(
        answer=top.answer,
        conclusion=str(top),
        first_line=top.first_line,
        details=top.details,
        is_quiet=top.answer in ("no_slowdown", "not_exercised") and not has_finding,
        basis=SAME_CODE if any(each.basis == "code" for each in compared) else "",
        exercised=exercised_table(layout.findings),
        mean=summary.geometric_mean(layout),
        outputs=_matching_outputs(layout),
        confined=effects.confined(layout),
        lines=lines,
        diff=diff.diff(layout, every),
        effects=effects.table(layout, changes[:LISTED_EFFECTS]),
        more_effects=effects.table(layout, changes[LISTED_EFFECTS:]),
        effects_caveat=effects.caveat(layout.findings),
    )


def overview(layout: Layout) -> Overview:
    """Made once for a layout, however many files show it."""
    if layout not in _MADE:
        _MADE[layout] = _overview(layout)
    return _MADE[layout]
