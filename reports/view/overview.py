"""What stands between the conclusion and the tables, alike in Markdown, HTML and the terminal."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from bumpbench.study.results.gate import speed_comparisons

from . import effects, summary
from .blocks import Table
from .conclusion import conclusion
from .figures import counted
from .summary import Line
from .tables import Layout

LISTED_EFFECTS = 8
_MADE: "WeakKeyDictionary[Layout, Overview]" = WeakKeyDictionary()


@dataclass(frozen=True)
class Overview:
    conclusion: str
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
    return Overview(
        conclusion=conclusion(layout),
        mean=summary.geometric_mean(layout),
        outputs=_matching_outputs(layout),
        confined=effects.confined(layout),
        lines=summary.lines(layout),
        effects=effects.table(layout, changes[:LISTED_EFFECTS]),
        more_effects=effects.table(layout, changes[LISTED_EFFECTS:]),
        effects_caveat=effects.caveat(layout.findings),
    )


def overview(layout: Layout) -> Overview:
    """Made once for a layout, however many files show it."""
    if layout not in _MADE:
        _MADE[layout] = _overview(layout)
    return _MADE[layout]
