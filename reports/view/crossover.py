"""Along a numeric parameter such as the batch size: the value from which the candidate wins."""

import re
from collections.abc import Iterator

from bumpbench.study.model import Findings


def crossovers(findings: Findings, benchmark: str) -> Iterator[str]:
    if not any(axis.startswith("param.") and axis != findings.compare_axis for axis in findings.axes):
        return
    cells, compared = {cell.id: cell.axes for cell in findings.cells}, findings.compare_axis
    comparisons = [each for each in findings.comparisons if (each.benchmark, each.metric) == (benchmark, "time")]
    for axis in findings.axes:
        if not axis.startswith("param.") or axis == compared:
            continue
        if not compared or not all(re.fullmatch(r"\d+(\.\d+)?", axes[axis]) for axes in cells.values()):
            continue
        # For each combination of the other axes, the verdict at each value of this axis.
        lines: dict[tuple[tuple[str, str], ...], dict[str, str]] = {}
        for each in comparisons:
            axes = cells[each.candidate]
            lines.setdefault(tuple(item for item in axes.items() if item[0] != axis), {})[axes[axis]] = each.verdict
        for others, verdicts in lines.items():
            named = [item for item in others if item[0] == compared or len({dict(key)[item[0]] for key in lines}) > 1]
            who = ", ".join(f"{key.removeprefix('param.')} {value}" for key, value in named)
            if sentence := _sentence(who, axis.removeprefix("param."), verdicts):
                yield sentence


def _sentence(who: str, axis: str, verdicts: dict[str, str]) -> str | None:
    values = sorted(verdicts, key=float)
    not_won = [index for index, value in enumerate(values) if verdicts[value] != "faster"]
    if not not_won or "slower" not in verdicts.values():
        return None
    last = values[not_won[-1]]
    if last == values[-1]:
        return None if "faster" in verdicts.values() or len(values) < 2 else f"With {who}, no {axis} up to {last} wins."
    return (
        f"With {who}, it starts to win at {axis} {values[not_won[-1] + 1]}; at {last} the verdict is {verdicts[last]}."
    )
