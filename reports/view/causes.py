"""The answers of `bisect`, `blame` and `explain`, in the order in which a report gives them."""

from bumpbench.study.answers import Blame
from bumpbench.study.model import COUNTS, Findings

from .blames import blame_block
from .blocks import Block
from .explanations import explanation_block
from .histories import history_block


def _weight(blame: Blame) -> tuple[bool, bool, bool, float]:
    """The answer that goes deepest comes first, then an exact count, and then the largest slowdown."""
    return bool(blame.origins), bool(blame.culprits), blame.metric in COUNTS, blame.cost_ratio


def blocks(findings: Findings) -> list[Block]:
    """The functions follow the first culprit."""
    blames = [blame_block(each, findings) for each in sorted(findings.blames, key=_weight, reverse=True)]
    return [
        *(history_block(each, findings) for each in findings.histories),
        *blames[:1],
        *(explanation_block(each, findings) for each in findings.explanations),
        *blames[1:],
    ]
