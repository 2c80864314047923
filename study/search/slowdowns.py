"""From a red answer to its cause, cheapest first: the function, which needs no new build, and then the package."""

import time

from bumpbench.study.answers import Blame
from bumpbench.study.explanations import Explanation
from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.model import COUNTS, Comparison, Findings, Overall
from bumpbench.study.results.answer import answer
from bumpbench.study.results.findings import findings
from bumpbench.study.results.outcomes import Kind

from .blame import blame
from .deep import go_deep
from .explain import explanation
from .suites import suite_samplers

EXPLAINED = (Kind.SLOWER, Kind.LEAKS, Kind.MUCH_MORE_MEMORY)
# The first profile may take this share of the time that is left, so that some remains to prove the package.
# A suite's passes are too long for that.
FIRST_SHARE = 0.7


def _weight(red: Comparison) -> tuple[bool, float]:
    """Benchmarks go by their ratio. The parts of a suite share a scale, so they go by the time that they gained."""
    return red.decisive, red.cost_ratio if red.scope == "benchmark" else red.candidate_value - red.baseline_value


def _subjects(found: Findings) -> list[Comparison]:
    """Where only the benchmarks together are slower, the one that looks worst stands for them."""
    judged = answer(found)
    if reds := judged.subjects(Comparison, *EXPLAINED):
        return reds
    slower = {each.candidate for each in judged.subjects(Overall, Kind.SLOWER)}
    members = [each for each in found.comparisons if each.candidate in slower and each.decisive and not each.accepted]
    return sorted(members, key=_weight)[-1:]


def _red(experiment: Experiment) -> list[Comparison]:
    """Between the matrix's own cells, the largest slowdown first. A count comes with its statement already."""
    pairs = [(group[0], cell) for group in experiment.matrix.groups() for cell in group[1:]]
    found = findings(experiment.ledger)
    reds = [each for each in _subjects(found) if (each.baseline, each.candidate) in pairs]
    # Of a suite's many slower parts, those that `blame` goes after stand for the rest.
    leading = {
        (each.benchmark, each.metric.name, new)
        for old, new in {(each.baseline, each.candidate) for each in reds}
        for suite in experiment.suites
        for each in suite_samplers(experiment, suite, old, new)
    }
    parts = [each for each in reds if each.scope != "benchmark" and each.verdict == "slower" and each.decisive]
    following = {id(each) for each in parts if (each.benchmark, each.metric, each.candidate) not in leading}
    reds = [each for each in reds if id(each) not in following and each.metric not in COUNTS]
    return sorted(reds, key=_weight, reverse=True)


def _has_known_cause(experiment: Experiment, red: Comparison) -> bool:
    """It has been profiled, or its culprits are those of a benchmark that has."""
    answers = [each for each in experiment.ledger.answers if isinstance(each, Blame | Explanation)]
    answers = [each for each in answers if each.candidate == red.candidate]
    profiled = {each.benchmark for each in answers if isinstance(each, Explanation)}
    culprits = {
        each.benchmark: {culprit.packages for culprit in each.culprits} for each in answers if isinstance(each, Blame)
    }
    own = culprits.get(red.benchmark)
    return red.benchmark in profiled or any(own and own == culprits.get(name) for name in profiled)


def find_causes(experiment: Experiment, deep: bool = False) -> None:
    """`deep` goes on to the release and the commit."""
    state, reds = experiment.state, _red(experiment)

    def profile(red: Comparison, share: float) -> None:
        if state.seconds_left > 0 and not _has_known_cause(experiment, red):
            blank = Explanation(red.benchmark, baseline=red.baseline, candidate=red.candidate, is_searched=True)
            state.record(explanation(experiment, blank, time.monotonic() + share * state.seconds_left))

    for place, red in enumerate(reds):
        if not place or (red.scope != "benchmark" and red.decisive):
            profile(red, FIRST_SHARE if red.scope == "benchmark" else 1)
    blame(experiment, go_deep if deep else None, to_releases=deep)
    for red in (each for each in reds[1:] if each.decisive):
        profile(red, 1)
