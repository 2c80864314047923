"""The paragraph at the top of a report. Its first line is the answer, and the rest says what that rests on."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bumpbench.study.model import Comparison
from bumpbench.study.results.answer import Answer, answer
from bumpbench.study.results.gate import speed_comparisons

from . import answers, changes, exercised
from .crossover import crossovers
from .figures import counted
from .gaps import gap_sentences
from .growth import size_sentences
from .tables import Layout

# The first line has a second sentence only if both fit in this many characters.
LONGEST_LINE = 200
ANSWERS_SHOWN, SIZES_SHOWN = 4, 2
SINGLE_FIGURES = "Single figures allow no verdict."
WORDS = ("slower", "faster", "same", "same (code)", "not slower", "inconclusive")


@dataclass(frozen=True)
class Paragraph:
    answer: Answer
    first_line: str
    details: str

    def __str__(self) -> str:
        return f"{self.first_line} {self.details}".rstrip()


def _causes(layout: Layout) -> list[str]:
    """What `bisect`, `blame` and `explain` found."""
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


def _opening(layout: Layout, word: Answer, speeds: Sequence[Comparison]) -> list[str]:
    """The answer, and the largest slowdown if that is not the answer."""
    worst = changes.worst_slowdown(layout, speeds)
    if word in ("slower", "differs"):
        return worst
    if word == "not_exercised":
        return [answers.not_exercised(layout), *worst]
    if word == "no_slowdown":
        return [*worst, *answers.no_slowdown(layout)] or [*changes.more_memory(layout)] or ["Only memory was compared."]
    if layout.only_single_figures and (largest := changes.other_changes(layout, speeds)):
        return [largest[0], SINGLE_FIGURES]
    return [*answers.cannot_tell(layout, speeds), *worst, *answers.no_slowdown(layout)]


def _findings(layout: Layout, word: Answer) -> Iterator[str]:
    """The weightiest first, since the first two make the first line. A changed output comes before any speed."""
    findings, speeds = layout.findings, speed_comparisons(layout.findings)
    causes, broken = _causes(layout), answers.broken_tests(findings)
    if findings.histories:
        yield from causes
    else:
        yield from changes.other_output(layout, speeds)
        yield from causes[:1] if findings.blames else _opening(layout, word, speeds)
        if broken and (findings.blames or word != "cannot_tell"):
            yield f"The upgrade {broken}."
        yield from causes[1:] if findings.blames else causes
    yield from changes.growing(layout, speeds)
    yield from changes.more_memory(layout)
    if findings.histories:
        return
    if not findings.blames:
        yield from changes.other_changes(layout, speeds)
    yield from changes.other_slowdowns(layout, speeds)
    if word == "no_slowdown":
        yield from exercised.unexercised_sentences(findings)


def _judged(layout: Layout) -> Iterator[str]:
    covered = layout.coverage
    counts = Counter(each.word for each in covered.judged if each.decisive)
    if (covered.total > 1 or covered.gaps) and not layout.only_single_figures:
        words = ", ".join(f"{counts[word]} {word}" for word in WORDS if counts[word])
        yield f"Judged {len(covered.judged)} of {counted(covered.total, 'comparison')}{f': {words}' if words else ''}."


def _grounds(layout: Layout, word: Answer, said: str) -> Iterator[str]:
    findings, speeds = layout.findings, speed_comparisons(layout.findings)
    if not findings.histories:
        if (suspect := changes.suspicion(layout, speeds)) and suspect not in said:
            yield f"{suspect}."
        yield from list(size_sentences(speeds))[:SIZES_SHOWN]
        if word != "not_exercised":
            yield from exercised.unexercised_sentences(findings)
        if word == "no_slowdown":
            yield from answers.unexposed(layout)
        yield from exercised.suite_sentences(findings)
        yield from _judged(layout)
    if len(benchmarks := {each.benchmark for each in findings.comparisons}) == 1:
        yield from crossovers(findings, benchmarks.pop())
    if layout.only_single_figures:
        yield SINGLE_FIGURES
    yield from gap_sentences(layout)
    if findings.interrupted and "run is unfinished" not in said:
        yield "The run is unfinished."


def paragraph(layout: Layout) -> Paragraph:
    word = answer(layout.findings)
    lead = list(dict.fromkeys(_findings(layout, word))) or answers.cannot_tell(layout, ())
    count = 2 if len(" ".join(lead[:2])) <= LONGEST_LINE else 1
    rest = [*lead[count:], *(each for each in _grounds(layout, word, " ".join(lead)) if each not in lead)]
    return Paragraph(word, " ".join(lead[:count]), " ".join(rest))


def conclusion(layout: Layout) -> str:
    return str(paragraph(layout))
