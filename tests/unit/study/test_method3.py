"""Method 3's error rates, by seeded simulation. Every run is checked after each round, and none is left out."""

import math
import random
from collections import Counter

import numpy
import pytest
from scipy import stats

from bumpbench.study.stats.error_budget import MIN_ROUNDS, MISSED_CHANGES, ErrorBudget, for_alarm, for_interval
from bumpbench.study.stats.method3 import judge
from bumpbench.study.stats.sequential import Evidence, evidence

THRESHOLD = 0.02
ALPHA = ErrorBudget(speeds=1, method=3).for_speed()


@pytest.fixture(autouse=True)
def no_forecast(monkeypatch):
    """It takes most of the time, and decides no verdict."""
    monkeypatch.setattr("bumpbench.study.stats.method3._forecast", lambda *_: None)


def run(chance, effect, spread, count=40, mean_effect=None, mean_spread=None):
    """A process offset that both views see, more noise on the mean, and now and then a wild round."""
    made = []
    while len(made) < count:
        offset = chance.gauss(0, spread * (5 if chance.random() < 0.08 else 1))
        mean = math.log1p(effect if mean_effect is None else mean_effect) + chance.gauss(0, mean_spread or spread)
        made.append(Evidence(math.log1p(effect) + offset, mean + offset))
        found = judge(made, THRESHOLD, ALPHA)
        if found.is_change or found.not_slower:
            break
    return found


def runs(trials, *arguments, **others):
    chance = random.Random(0)
    return [run(chance, *arguments, **others) for _ in range(trials)]


def shares(found):
    words = Counter(each.verdict if each.is_change or not each.not_slower else "cleared" for each in found)
    return Counter({word: count / len(found) for word, count in words.items()})


@pytest.mark.parametrize(
    ("rate_of_look", "first", "whole"),
    [
        (lambda count: for_interval(count) / 2, MIN_ROUNDS, MISSED_CHANGES),
        (lambda count: for_alarm(0.04, count), 3, 0.02),
    ],
)
def test_all_looks_of_the_longest_run_together_stay_within_the_error_rate(rate_of_look, first, whole):
    counts = numpy.arange(first, 1001)
    noise = numpy.random.default_rng(0).normal(size=(8000, 1000))
    means, squares = (values.cumsum(1)[:, first - 1 :] / counts for values in (noise, noise**2))
    scores = means / numpy.sqrt((squares - means**2) / (counts - 1))
    limits = stats.t.isf([rate_of_look(count) for count in counts], counts - 1)
    assert whole / 2 < (scores > limits).any(1).mean() < 1.05 * whole


@pytest.mark.parametrize("spread", [0.002, 0.01, 0.05, 0.3])
def test_identical_sides_seldom_raise_an_alarm(spread):
    found = shares(runs(200, 0, spread))
    assert found["slower"] + found["faster"] <= 0.05


@pytest.mark.parametrize(("effect", "spread"), [(0.01, 0.002), (0.01, 0.01), (0.01, 0.05), (0.015, 0.005)])
def test_a_change_well_within_the_threshold_is_seldom_slower(effect, spread):
    assert shares(runs(200, effect, spread))["slower"] <= 0.05


@pytest.mark.parametrize("spread", [0.002, 0.01, 0.05])
def test_one_and_a_half_thresholds_is_seldom_cleared(spread):
    assert shares(runs(200, 1.5 * THRESHOLD, spread))["cleared"] <= 0.03


@pytest.mark.parametrize("mean_spread", [0.01, 0.03, 0.06])
def test_nor_is_it_where_only_a_noisy_mean_shows_it(mean_spread):
    assert shares(runs(200, 0, 0.003, mean_effect=0.03, mean_spread=mean_spread))["cleared"] <= 0.05


def test_three_percent_is_found_and_lies_in_the_interval():
    found = runs(200, 0.03, 0.008, count=80)
    assert shares(found)["slower"] >= 0.95
    assert sum(each.low <= 1.03 <= each.high for each in found) >= 180


def test_a_slowdown_of_every_tenth_call_is_found_by_the_mean():
    chance = random.Random(6)

    def side(slow):
        return [chance.gauss(1, 0.01) * (1.5 if slow and turn % 10 == 0 else 1) for turn in range(50)]

    found = judge([evidence(side(False), side(True)) for _ in range(10)], THRESHOLD, ALPHA)
    assert (found.verdict, found.estimator, found.ratio) == ("slower", "mean", pytest.approx(1.05, abs=0.005))


def test_a_slow_process_takes_back_an_earlier_same():
    quiet = [Evidence(n * 1e-4, n * 1e-4) for n in range(10)]
    assert judge(quiet, THRESHOLD, ALPHA).verdict == "same"
    assert not judge([*quiet, Evidence(math.log(5), math.log(5))], THRESHOLD, ALPHA).not_slower


def test_mostly_faster_calls_do_not_hide_a_slower_total():
    made = [Evidence(math.log(0.9) + n * 1e-4, math.log(1.3) + n * 1e-3) for n in range(6)]
    assert judge(made, THRESHOLD, ALPHA).verdict == "slower"
