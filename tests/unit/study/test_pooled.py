"""The geometric mean's interval, by seeded simulation."""

import math
import random
import statistics

import pytest

from bumpbench.study.judge.code import clock_agrees
from bumpbench.study.stats import method3
from bumpbench.study.stats.pooled import judge_together
from bumpbench.study.stats.sequential import Evidence


def passes(chance, counts, truth=1.0, own=0.03, shared=0.0):
    """`own` is a round's own noise, and `shared` that of its whole pass."""
    offsets = [chance.gauss(math.log(truth), shared) for _ in range(max(counts))]
    changes = [[chance.gauss(offset, own) for offset in offsets[:count]] for count in counts]
    return [[(number, Evidence(each, each)) for number, each in enumerate(rounds)] for rounds in changes]


@pytest.mark.parametrize("shared", [0, 0.03], ids=["independent", "passes err together"])
@pytest.mark.parametrize("counts", [[3] * 20, [8] * 20, [3] * 10 + [30] * 10, [4, 25]], ids=str)
def test_the_interval_holds_the_truth(counts, shared):
    chance = random.Random(1)
    found = [judge_together(passes(chance, counts, 1.02, shared=shared), 0, 0.02, 0.005) for _ in range(300)]
    assert sum(not each.low <= 1.02 <= each.high for each in found) <= 15
    assert sum(each.not_slower for each in found) <= 15


def test_pooling_narrows_it_by_about_the_root_of_the_count():
    benchmarks = passes(random.Random(2), [10] * 36)
    singles = [method3.judge([each for _, each in rounds], 0.02, 0.005) for rounds in benchmarks]
    together = judge_together(benchmarks, 0, 0.02, 0.005)
    assert together.high / together.low - 1 < statistics.fmean(each.high / each.low - 1 for each in singles) / 3
    assert together.ratio == pytest.approx(statistics.geometric_mean(each.ratio for each in singles), abs=0.002)
    assert together.not_slower and sum(each.verdict == "same" for each in singles) < 3


def test_a_slowdown_of_only_some_calls_in_every_benchmark_is_seen():
    benchmarks = passes(random.Random(3), [8] * 20)
    uneven = [[(n, Evidence(each.paired, each.mean + 0.06)) for n, each in rounds] for rounds in benchmarks]
    assert judge_together(uneven, 0, 0.02, 0.005).verdict == "slower"


def test_benchmarks_that_ran_the_same_code_count_as_unchanged():
    found = judge_together(passes(random.Random(4), [8], truth=1.1, own=0.001), 9, 0.02, 0.005)
    assert found.ratio == pytest.approx(1.1**0.1, abs=0.001)


@pytest.mark.parametrize(
    ("percents", "earlier", "now"),
    [([1, -1, 0], True, True), ([5, -1, 3], False, True), ([4, 4.2, 4.1], False, False), ([12, -3, 4], False, False)],
)
def test_the_same_code_needs_only_the_loose_bound_but_stored_runs_keep_their_rule(percents, earlier, now):
    rounds = [Evidence(each / 100, each / 100) for each in percents]
    assert [clock_agrees(rounds, 0.02, method) for method in (3, 4)] == [earlier, now]
