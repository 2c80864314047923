"""From a red answer to its cause, cheapest first: the function, which needs no new build, and then the package."""

import time
from collections.abc import Iterator

from bumpbench.study.answers import Blame, Explanation
from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.model import COUNTS, Comparison
from bumpbench.study.results.answer import answer
from bumpbench.study.results.findings import findings
from bumpbench.study.results.outcomes import Kind

from .blame import blame
from .deep import go_deep
from .explain import explanation

EXPLAINED = (Kind.SLOWER, Kind.LEAKS, Kind.MUCH_MORE_MEMORY)
# The first profile may take this share of the time that is left, so that some remains to prove the package.
FIRST_SHARE = 0.7


def _red(experiment: Experiment) -> Iterator[Comparison]:
    """Between the matrix's own cells, the largest slowdown first. A count comes with its statement already."""
    found, pairs = findings(experiment.ledger), experiment.matrix.groups()
    reds = answer(found).subjects(Comparison, *EXPLAINED)
    for each in sorted(reds, key=lambda each: (not each.decisive, -each.cost_ratio)):
        if (each.baseline, each.candidate) in pairs and each.metric not in COUNTS:
            yield each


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
    state, reds = experiment.state, list(_red(experiment))

    def profile(red: Comparison, share: float) -> None:
        if state.seconds_left > 0 and not _has_known_cause(experiment, red):
            blank = Explanation(red.benchmark, baseline=red.baseline, candidate=red.candidate, is_searched=True)
            state.record(explanation(experiment, blank, time.monotonic() + share * state.seconds_left))

    for red in reds[:1]:
        profile(red, FIRST_SHARE)
    blame(experiment, go_deep if deep else None, to_releases=deep)
    for red in reds[1:]:
        profile(red, 1)
