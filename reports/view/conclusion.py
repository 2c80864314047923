"""The paragraph at the top of a report. Its first line is the answer, and the rest says what that rests on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bumpbench.study.model import Comparison
from bumpbench.study.results.advice import OPEN
from bumpbench.study.results.answer import Answer, Word, answer
from bumpbench.study.results.gate import speed_comparisons
from bumpbench.study.results.outcomes import Kind

from . import answers, changes, exercised
from .crossover import crossovers
from .figures import counted
from .gaps import gap_sentences
from .growth import size_sentences
from .obstacles import cannot_tell, opens_with_suspicion
from .searched import cause_sentences
from .tables import Layout

# The first line has a second sentence only if both fit in this many characters.
LONGEST_LINE = 200
SIZES_SHOWN = 2
SINGLE_FIGURES = "Single figures allow no verdict."
WORDS = ("slower", "faster", "same", "same (code)", "not slower", "inconclusive")


@dataclass(frozen=True)
class Paragraph:
    answer: Word
    first_line: str
    details: str

    def __str__(self) -> str:
        return f"{self.first_line} {self.details}".rstrip()


def _opening(layout: Layout, found: Answer, speeds: Sequence[Comparison]) -> list[str]:
    """The answer, and the largest slowdown if that is not the answer."""
    worst, word = changes.worst_slowdown(layout, speeds), found.word
    if word in ("slower", "differs"):
        # A search that was cut short may have found it between other cells than the matrix's own.
        slowest = changes.worst_slowdown(layout, found.subjects(Comparison, Kind.SLOWER))
        together = [*answers.slower_overall(layout, found)]
        return [*(worst or slowest), *together] if slowest else [*together, *worst]
    if word == "breaks_tests":
        return [*answers.broken_tests(layout.findings), *worst]
    if word == "leaks":
        return [*changes.growing(layout, found.subjects(Comparison, Kind.LEAKS)), *worst]
    if word == "more_memory":
        return [*changes.more_memory(layout, found.subjects(Comparison, Kind.MUCH_MORE_MEMORY)), *worst]
    if word == "not_exercised":
        return [answers.not_exercised(layout), *worst]
    if word == "no_slowdown":
        bounds = [*worst, *answers.no_slowdown(layout, found)]
        if not bounds and any(each.accepted for each in speeds):
            return ["No slowdown beyond what is accepted."]
        return bounds or [*changes.more_memory(layout, layout.findings.comparisons)] or ["Only memory was compared."]
    if layout.only_single_figures and (largest := changes.other_changes(layout, speeds)):
        return [f"{largest[0]} {SINGLE_FIGURES}"]
    return [cannot_tell(layout, found), *worst]


def _findings(layout: Layout, found: Answer) -> Iterator[str]:
    """The weightiest first, since the first two make the first line. A changed output comes before any speed."""
    findings, speeds, causes = layout.findings, speed_comparisons(layout.findings), cause_sentences(layout)
    if findings.histories:
        if not causes or any(kind in OPEN for kind in found.obstacles[:1]):
            yield from _opening(layout, found, speeds)
        yield from causes
    else:
        yield from changes.other_output(layout, found.subjects(Comparison, Kind.DIFFERS))
        # What `blame` says of a slowdown names that slowdown too.
        is_blamed = bool(findings.blames) and found.word in ("slower", "differs")
        yield from causes[:1] if is_blamed else _opening(layout, found, speeds)
        yield from answers.broken_tests(findings)
        yield from causes
    yield from changes.growing(layout, speeds)
    yield from changes.more_memory(layout, findings.comparisons)
    if findings.histories:
        return
    if not findings.blames:
        yield from changes.other_changes(layout, speeds)[layout.only_single_figures :]
    yield from changes.other_slowdowns(layout, speeds)
    if found.word == "no_slowdown":
        yield from exercised.unexercised_sentences(findings)


def _judged(layout: Layout) -> Iterator[str]:
    covered = layout.coverage
    counts = Counter(each.word for each in covered.judged if each.decisive)
    if (covered.total > 1 or covered.gaps) and not layout.only_single_figures:
        words = ", ".join(f"{counts[word]} {word}" for word in WORDS if counts[word])
        yield f"Judged {len(covered.judged)} of {counted(covered.total, 'comparison')}{f': {words}' if words else ''}."


def _grounds(layout: Layout, found: Answer) -> Iterator[str]:
    findings, speeds = layout.findings, speed_comparisons(layout.findings)
    if not findings.histories:
        if not opens_with_suspicion(found) and (suspect := changes.suspicion(layout, speeds)):
            yield f"{suspect}."
        yield from list(size_sentences(speeds))[:SIZES_SHOWN]
        if found.word != "not_exercised":
            yield from exercised.unexercised_sentences(findings)
        yield from exercised.suite_sentences(findings)
        yield from _judged(layout)
    if len(benchmarks := {each.benchmark for each in findings.comparisons}) == 1:
        yield from crossovers(findings, benchmarks.pop())
    yield from gap_sentences(layout)
    if Kind.INTERRUPTED in found.obstacles[1:] or (findings.interrupted and findings.histories):
        yield "The run is unfinished."


def paragraph(layout: Layout) -> Paragraph:
    found = answer(layout.findings, layout.coverage)
    lead = list(dict.fromkeys(_findings(layout, found)))
    count = 2 if len(" ".join(lead[:2])) <= LONGEST_LINE and found.word != "cannot_tell" else 1
    first = [*lead[:count], *(() if found.obstacles else answers.left_out(layout.findings))]
    rest = [each for each in dict.fromkeys([*lead[count:], *_grounds(layout, found)]) if each not in first]
    return Paragraph(found.word, " ".join(first), " ".join(rest))


def conclusion(layout: Layout) -> str:
    return str(paragraph(layout))
