"""What `bisect`, `blame` and `explain` found, as sentences of the first paragraph."""

import re

from bumpbench.study.model import COUNTS
from bumpbench.study.search.sampler import OUT_OF_TIME

from .tables import Layout

ANSWERS_SHOWN = 4


def _statements(layout: Layout) -> list[str]:
    """For each count that is slower: what is sent more often, and by whom. The whole speaks for its tests."""
    found: dict[str, str] = {}
    for each in sorted(layout.findings.comparisons, key=lambda each: (each.scope != "suite", -each.cost_ratio)):
        if each.metric in COUNTS and each.verdict == "slower" and each.notes:
            found.setdefault(each.metric, each.notes[0])
    return list(found.values())


def cause_sentences(layout: Layout) -> list[str]:
    by_cause: dict[str, str] = {}
    for sentence in filter(None, (block.sentence for block in layout.blocks)):
        # Many benchmarks may be slower for one reason, or left open for one, which is then given once.
        reason = sentence.partition(" because of ")[2] or (OUT_OF_TIME if OUT_OF_TIME in sentence else sentence)
        by_cause.setdefault(reason, sentence)
    found, first = list(by_cause.values()), bool(layout.findings.blames or layout.findings.histories)
    found[first:first] = _statements(layout)
    if len(found) > ANSWERS_SHOWN:
        found[ANSWERS_SHOWN:] = [f"{len(found) - ANSWERS_SHOWN} more answers are below."]
    if found and not layout.findings.histories:  # whose sentences quote commit messages
        found[:1] = re.split(r"(?<=\.) (?=[A-Z])", found[0], maxsplit=2)
    return found
