"""The answers of `bisect`, `blame` and `explain`, in the order in which a report gives them."""

from bumpbench.study.model import Findings

from .blames import blame_block
from .blocks import Block
from .explanations import explanation_block
from .histories import history_block


def blocks(findings: Findings) -> list[Block]:
    return [
        *(history_block(each, findings) for each in findings.histories),
        *(blame_block(each, findings) for each in findings.blames),
        *(explanation_block(each, findings) for each in findings.explanations),
    ]
