"""Method 2's error rates, by seeded simulation. No test here reads a clock."""

import math
import random
from collections import Counter

import numpy
import pytest
from scipy import stats

from bumpbench.study.stats.error_budget import (
    EARLY_LOOKS,
    FALSE_ALARMS,
    MIN_ROUNDS,
    MISSED_CHANGES,
    ErrorBudget,
    for_same,
    share,
)
from bumpbench.study.stats.method2 import judge, running_totals
from bumpbench.study.stats.sequential import Evidence, evidence

THRESHOLD = 0.02
ALPHA = ErrorBudget(speeds=1, method=2).for_speed()


def rounds(chance, effect, spread, count=40, mean_effect=None, mean_spread=None):
    """A process offset that both estimators see, more noise on the mean, and now and then a wild round."""
    made = []
    for _ in range(count):
        offset = chance.gauss(0, spread * (5 if chance.random() < 0.08 else 1))
        mean = math.log1p(effect if mean_effect is None else mean_effect) + chance.gauss(0, mean_spread or spread)
        made.append(Evidence(math.log1p(effect) + offset, mean + offset))
    return made


def judged(trials, effect, spread, alpha=ALPHA, **others):
    chance = random.Random(0)
    return [judge(rounds(chance, effect, spread, **others), THRESHOLD, alpha) for _ in range(trials)]


def shares(found):
    return Counter({verdict: count / len(found) for verdict, count in Counter(each.verdict for each in found).items()})


def test_the_shares_of_all_looks_sum_to_less_than_one():
    assert 0.95 < sum(share(count, EARLY_LOOKS) for count in range(3, 100_000)) < 1


def test_the_parts_of_the_error_budget_sum_to_the_whole():
    budget = ErrorBudget(speeds=7, others=3, has_search=True, method=2)
    search = sum(2 * budget.for_search(place, 2) for place in range(1, 50_000))
    parts = 7 * budget.for_speed() + 3 * budget.for_other() + 4 * budget.for_effect(4) + search
    assert 0.999 * FALSE_ALARMS < parts <= FALSE_ALARMS


def test_the_standard_error_is_that_of_the_bootstrap():
    changes = numpy.random.default_rng(0).normal(0.1, 0.3, 400)
    *_, found = running_totals("paired", changes)

    def centre(values, axis):
        return numpy.log(numpy.exp(values.clip(0)).sum(axis) / numpy.exp((-values).clip(0)).sum(axis))

    resampled = stats.bootstrap([changes], centre, n_resamples=3000, method="basic", rng=numpy.random.default_rng(1))
    assert found.centre == pytest.approx(centre(changes, 0))
    assert found.error == pytest.approx(resampled.standard_error, rel=0.05)


@pytest.mark.parametrize("spread", [0.002, 0.01, 0.05, 0.3])
def test_half_the_threshold_is_seldom_slower(spread):
    assert shares(judged(400, THRESHOLD / 2, spread))["slower"] <= 0.05


@pytest.mark.parametrize("spread", [0.002, 0.005, 0.01, 0.02])
def test_three_quarters_of_the_threshold_is_seldom_slower(spread):
    assert shares(judged(400, 0.015, spread))["slower"] <= 0.05


@pytest.mark.parametrize("spread", [0.002, 0.01, 0.02, 0.05])
def test_one_and_a_half_thresholds_is_seldom_the_same(spread):
    assert shares(judged(400, 1.5 * THRESHOLD, spread))["same"] <= 0.02


def test_a_change_of_just_the_threshold_is_the_same_in_under_five_percent_of_the_longest_runs():
    counts = numpy.arange(MIN_ROUNDS, 1001)
    noise = numpy.random.default_rng(0).normal(size=(8000, 1000))
    means, squares = (values.cumsum(1)[:, MIN_ROUNDS - 1 :] / counts for values in (noise, noise**2))
    scores = means / numpy.sqrt((squares - means**2) / (counts - 1))
    limits = stats.t.isf([for_same(count) / 2 for count in counts], counts - 1)
    assert 0.035 < (scores > limits).any(1).mean() < MISSED_CHANGES


@pytest.mark.parametrize("mean_spread", [0.01, 0.03, 0.06])
def test_nor_is_it_where_only_a_noisy_mean_shows_it(mean_spread):
    assert shares(judged(600, 0, 0.003, mean_effect=0.03, mean_spread=mean_spread))["same"] <= 0.02


@pytest.mark.parametrize("spread", [0.01, 0.3])
def test_false_alarms_stay_under_five_percent_however_long_a_run_is_continued(spread):
    found = shares(judged(200, 0, spread, count=160))
    assert found["slower"] + found["faster"] <= 0.05


def test_three_percent_is_found_and_lies_in_the_interval():
    found = judged(300, 0.03, 0.008, count=120)
    assert shares(found)["slower"] >= 0.95
    assert sum(each.low <= 1.03 <= each.high for each in found) >= 285


def test_identical_sides_are_called_the_same_with_an_interval_inside_the_threshold():
    same = [each for each in judged(300, 0, 0.008) if each.verdict == "same"]
    assert len(same) >= 285
    assert all(1 / 1.02 < each.low < each.high < 1.02 and each.rounds >= 6 for each in same)


def test_the_first_look_for_same_usually_decides_on_a_quiet_machine():
    assert sum(each.rounds == 6 for each in judged(200, 0, 0.004)) > 130


def test_a_tenfold_change_among_500_benchmarks_takes_at_most_five_rounds():
    found = judged(200, 9, 0.01, alpha=ALPHA / 500)
    assert all(each.verdict == "slower" for each in found)
    assert sum(each.rounds <= 5 for each in found) >= 195


def test_one_slow_process_in_seven_counts_in_full():
    *_, whole = running_totals("paired", [math.log(5) * (n % 7 == 0) for n in range(70)])
    assert math.exp(whole.centre) == pytest.approx(11 / 7)


def test_a_slowdown_of_every_tenth_call_is_found_by_the_mean():
    chance = random.Random(6)

    def side(slow):
        return [chance.gauss(1, 0.01) * (1.5 if slow and turn % 10 == 0 else 1) for turn in range(50)]

    found = judge([evidence(side(False), side(True)) for _ in range(40)], THRESHOLD, ALPHA)
    assert (found.verdict, found.estimator) == ("slower", "mean")
    assert found.ratio == pytest.approx(1.05, abs=0.005)


def test_mostly_faster_calls_do_not_hide_a_slower_total():
    made = [Evidence(math.log(0.9) + n * 1e-4, math.log(1.3) + n * 1e-3) for n in range(6)]
    assert judge(made, THRESHOLD, ALPHA).verdict == "slower"


def test_swapping_the_sides_mirrors_the_verdict():
    made = rounds(random.Random(7), 0.05, 0.01)
    forward = judge(made, THRESHOLD, ALPHA)
    backward = judge([Evidence(-each.paired, -each.mean) for each in made], THRESHOLD, ALPHA)
    assert (forward.verdict, backward.verdict) == ("slower", "faster")
    assert backward.high == pytest.approx(1 / forward.low)


def test_fewer_than_three_rounds_give_no_verdict_and_no_interval():
    found = judge([Evidence(2.0, 2.0)] * 2, THRESHOLD, ALPHA)
    assert (found.verdict, found.low, found.ratio) == ("inconclusive", None, pytest.approx(math.exp(2)))
