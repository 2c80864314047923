"""A run's answer in one word, and the bound that it established. The word agrees with the exit status of --check."""

from collections.abc import Iterable
from typing import Literal

from bumpbench.study.model import Comparison, Findings

from .coverage import is_unexercised
from .gate import gated, rules_out_slowdown, standing

Answer = Literal["slower", "differs", "no_slowdown", "not_exercised", "cannot_tell"]


def answer(findings: Findings) -> Answer:
    status = standing(findings, with_memory=False).exit_status(check=True, strict=False)
    if status == 1:
        return "differs" if any(each.output == "differs" for each in gated(findings, False)) else "slower"
    if status:
        return "cannot_tell"
    return "not_exercised" if is_unexercised(findings) else "no_slowdown"


def bound(comparisons: Iterable[Comparison], threshold: float) -> float | None:
    """None of these judged comparisons is slower by more than this share, except those with the verdict `slower`.

    It is the threshold where a slowdown is ruled out, and otherwise the upper end of the interval.
    """
    shares = [
        (each.threshold or threshold) if rules_out_slowdown(each, threshold) else (each.high or 1) - 1
        for each in comparisons
        if each.decisive and each.verdict != "slower"
    ]
    return max(shares, default=None)
