"""What `bisect`, `blame` and `explain` found, as sentences of the first paragraph."""

import re

from .tables import Layout

ANSWERS_SHOWN = 4


def cause_sentences(layout: Layout) -> list[str]:
    by_cause: dict[str, str] = {}
    for sentence in filter(None, (block.sentence for block in layout.blocks)):
        # Many benchmarks may be slower for one reason, which is then given once.
        by_cause.setdefault(sentence.partition(" because of ")[2] or sentence, sentence)
    found = list(by_cause.values())
    if len(found) > ANSWERS_SHOWN:
        found[ANSWERS_SHOWN:] = [f"{len(found) - ANSWERS_SHOWN} more answers are below."]
    if found and not layout.findings.histories:  # whose sentences quote commit messages
        found[:1] = re.split(r"(?<=\.) (?=[A-Z])", found[0], maxsplit=2)
    return found
