"""Method 1's error rates, by seeded simulation and by replay. No test here reads a clock."""

import math
import random

import pytest
from scipy import stats

from bumpbench.study.stats.error_budget import share
from bumpbench.study.stats.method1 import estimate, judge
from bumpbench.study.stats.sequential import Evidence, evidence, trimmed_mean

THRESHOLD = 0.02


def rounds(chance, effect, spread, count=40, bias=0.0):
    """A process offset that both estimators see, more noise on the mean, and now and then a wild round."""
    made = []
    for _ in range(count):
        offset = math.log1p(effect) + bias + chance.gauss(0, spread * (5 if chance.random() < 0.08 else 1))
        made.append(Evidence(offset, offset + chance.gauss(0, spread)))
    return made


def verdicts(seed, trials, effect, spread, alpha=0.045):
    chance = random.Random(seed)
    return [judge(rounds(chance, effect, spread), THRESHOLD, alpha) for _ in range(trials)]


def test_the_shares_of_all_looks_sum_to_less_than_one():
    assert 0.95 < sum(share(count) for count in range(6, 200_000)) < 1


def test_the_interval_is_yuens():
    values = [0.1, -0.3, 0.2, 0.25, 5.0, 0.0, 0.15, -0.05, 0.3, 0.12]
    assert trimmed_mean(values) == pytest.approx(stats.trim_mean(values, 0.2))
    # Against a constant, SciPy's two-sample Yuen statistic is our one-sample one.
    t = stats.ttest_ind(values, [1e-12 * n for n in range(10)], trim=0.2, equal_var=False).statistic
    found = estimate("paired", values, 0.05)
    assert found.centre / found.error == pytest.approx(t)


@pytest.mark.parametrize("spread", [0.01, 0.05, 0.3])
def test_false_alarms_stay_under_five_percent_despite_a_look_after_every_round(spread):
    alarms = sum(each.verdict in ("slower", "faster") for each in verdicts(1, 500, 0.0, spread))
    assert alarms <= 25


def test_false_alarms_stay_under_five_percent_of_reports_with_twelve_comparisons():
    found = verdicts(2, 1200, 0.0, 0.05, alpha=0.045 / 12)
    reports = [found[start : start + 12] for start in range(0, len(found), 12)]
    assert sum(any(each.verdict in ("slower", "faster") for each in report) for report in reports) <= 5


def test_continuing_a_run_many_times_keeps_the_rate():
    chance = random.Random(3)
    found = [judge(rounds(chance, 0.0, 0.3, count=160), THRESHOLD, 0.045) for _ in range(100)]
    assert sum(each.verdict in ("slower", "faster") for each in found) <= 5


def test_three_percent_is_found_and_lies_in_the_interval():
    found = verdicts(4, 300, 0.03, 0.012)
    assert sum(each.verdict == "slower" for each in found) >= 285
    assert sum(each.low <= 1.03 <= each.high for each in found) >= 285


def test_identical_sides_are_called_the_same():
    assert sum(each.verdict == "same" for each in verdicts(5, 300, 0.0, 0.012)) >= 285


def test_a_slowdown_of_every_tenth_call_is_found_by_the_mean():
    chance = random.Random(6)

    def side(slow):
        return [chance.gauss(1, 0.01) * (1.5 if slow and turn % 10 == 0 else 1) for turn in range(50)]

    found = judge([evidence(side(False), side(True)) for _ in range(40)], THRESHOLD, 0.045)
    assert (found.verdict, found.estimator) == ("slower", "mean")
    assert found.ratio == pytest.approx(1.05, abs=0.005)


def test_mostly_faster_calls_do_not_hide_a_slower_total():
    found = judge([Evidence(math.log(0.9) + n * 1e-4, math.log(1.3) + n * 1e-3) for n in range(6)], THRESHOLD, 0.045)
    assert found.verdict == "slower"


def test_swapping_the_sides_mirrors_the_verdict():
    made = rounds(random.Random(7), 0.05, 0.01)
    forward = judge(made, THRESHOLD, 0.045)
    backward = judge([Evidence(-each.paired, -each.mean) for each in made], THRESHOLD, 0.045)
    assert (forward.verdict, backward.verdict) == ("slower", "faster")
    assert backward.high == pytest.approx(1 / forward.low)


def test_fewer_than_six_rounds_give_no_verdict_and_no_interval():
    found = judge([Evidence(2.0, 2.0)] * 5, THRESHOLD, 0.045)
    assert (found.verdict, found.low, found.rounds_needed) == ("inconclusive", None, 6)


def test_the_forecast_is_about_what_it_then_takes():
    chance = random.Random(8)
    settled = asked = 0
    for _ in range(150):
        made = rounds(chance, 0.06, 0.05, count=200)
        early = judge(made[:10], THRESHOLD, 0.045)
        if early.rounds_needed:
            asked += 1
            settled += judge(made[: 2 * early.rounds_needed], THRESHOLD, 0.045).verdict != "inconclusive"
    assert asked > 50
    assert settled > 0.75 * asked
