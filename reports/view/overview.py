"""What stands between the conclusion and the tables, alike in Markdown, HTML and the terminal."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from bumpbench.study.results.answer import Answer
from bumpbench.study.results.gate import speed_comparisons

from . import effects, summary
from .blocks import Table
from .conclusion import paragraph
from .exercised import exercised_table
from .figures import counted
from .summary import Line
from .tables import Layout

LISTED_EFFECTS = 8
SAME_CODE = '"same (code)": both sides ran the same functions equally often, and a brief timing agreed.'
_MADE: "WeakKeyDictionary[Layout, Overview]" = WeakKeyDictionary()


@dataclass(frozen=True)
class Overview:
    answer: Answer
    # The first paragraph, and its two parts.
    conclusion: str
    first_line: str
    details: str
    # Nothing changed and nothing went wrong, so all tables are folded away.
    is_quiet: bool
    # What `same (code)` means, if any comparison has it.
    basis: str
    exercised: Table
    mean: str
    outputs: str
    # Which changes occur only with one value of another axis.
    confined: list[str]
    lines: list[Line]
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
    top, lines = paragraph(layout), summary.lines(layout)
    has_finding = bool(layout.blocks or changes) or any(line.changed or line.comparison.growth for line in lines)
    return Overview(
        answer=top.answer,
        conclusion=str(top),
        first_line=top.first_line,
        details=top.details,
        is_quiet=top.answer in ("no_slowdown", "not_exercised") and not has_finding,
        basis=SAME_CODE if any(line.comparison.basis == "code" for line in lines) else "",
        exercised=exercised_table(layout.findings),
        mean=summary.geometric_mean(layout),
        outputs=_matching_outputs(layout),
        confined=effects.confined(layout),
        lines=lines,
        effects=effects.table(layout, changes[:LISTED_EFFECTS]),
        more_effects=effects.table(layout, changes[LISTED_EFFECTS:]),
        effects_caveat=effects.caveat(layout.findings),
    )


def overview(layout: Layout) -> Overview:
    """Made once for a layout, however many files show it."""
    if layout not in _MADE:
        _MADE[layout] = _overview(layout)
    return _MADE[layout]
