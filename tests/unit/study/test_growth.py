"""Growth from call to call, on simulated runs of a machine whose speed flips."""

import math
import random
from types import SimpleNamespace

import pytest

from bumpbench.reports.view.growth import growth_words, size_sentences
from bumpbench.study.stats.growth import Growth, find_growth

CALL, PAGE, TRIES = 2e-5, 4096, 400


def run(rng, length, cost=lambda done, calls: 1, held=lambda done, calls: 0):
    """`cost` is a factor and `held` is bytes, given the share of the run that is done and the calls made."""
    series, calls, is_slow, jitter = [], 0, rng.random() < 0.5, rng.uniform(0.01, 0.08)
    flip, stray = rng.expovariate(1 / 0.3), 0
    for batch in range(20):
        speeds = []
        for tick in range(10):
            if (batch + tick / 10) * length / 20 > flip:
                is_slow, flip = not is_slow, flip + rng.expovariate(1 / 0.3)
            speeds.append(1.7 if is_slow else 1)
        spike = rng.uniform(1, 3) if rng.random() < 0.05 else 1
        seconds = CALL * cost(batch / 20, calls) * sum(speeds) / 10 * rng.lognormvariate(0, jitter) * spike
        calls += max(1, round(length / 20 / seconds))
        stray += rng.choice([PAGE, 64 * PAGE]) * (rng.random() < 0.1)
        series.append((calls, seconds, 3e7 + stray + held((batch + 1) / 20, calls) // PAGE * PAGE))
    return series


def found(sides, runs):
    """`sides` gives the baseline's and the candidate's keywords for `run`."""
    rng, answers = random.Random(1), []
    for _ in range(TRIES):
        length = rng.uniform(0.3, 1.2)
        answers.append(find_growth(*([run(rng, length, **side) for _ in range(runs)] for side in sides(rng))))
    return [each for each in answers if each]


def warm_up(rng):
    pace = rng.uniform(0.02, 0.2)
    return {}, {
        "cost": lambda done, calls: 1 + 4 * math.exp(-done / pace),
        "held": lambda done, calls: 5e6 * (1 - math.exp(-done / pace)),
    }


def bounded_cache(rng):
    full = rng.uniform(0.05, 0.85)
    return {}, {"held": lambda done, calls: 8e6 * min(done, full)}


def cache_that_evicts(rng):
    full = rng.uniform(0.05, 0.85)
    return {}, {"held": lambda done, calls: 8e6 * min(done, full), "cost": lambda done, calls: 1 + 2 * (done > full)}


def same_cache_filled_later(rng):
    both = {"held": lambda done, calls: 500 * min(calls, 8000)}
    return both, {**both, "cost": lambda done, calls: 4}


LEAK, PILE = {"held": lambda done, calls: 1000 * calls}, {"cost": lambda done, calls: 1 + calls / 1000}
HARMLESS = {
    "identical": lambda rng: ({}, {}),
    "both leak": lambda rng: (LEAK, LEAK),
    "both slow down": lambda rng: (PILE, PILE),
    **{each.__name__: each for each in (warm_up, bounded_cache, cache_that_evicts, same_cache_filled_later)},
}


@pytest.mark.parametrize("runs", [1, 3])
@pytest.mark.parametrize("name", HARMLESS)
def test_what_is_no_growth_is_reported_in_at_most_1_run_of_20(name, runs):
    assert len(found(HARMLESS[name], runs)) <= TRIES / 20


@pytest.mark.parametrize(("side", "metric", "rate"), [(LEAK, "memory", 1000), (PILE, "time", 1.35 * CALL / 1000)])
@pytest.mark.parametrize(("runs", "power"), [(1, 0.75), (3, 0.85)])
def test_growth_is_found_with_its_rate(side, metric, rate, runs, power):
    rates = sorted(each.rate for each in found(lambda rng: ({}, side), runs) if each.metric == metric)
    assert len(rates) >= power * TRIES
    assert rates[len(rates) // 2] == pytest.approx(rate, rel=0.2)


def test_a_few_points_show_nothing():
    leak = [(n, CALL, 1e6 * n) for n in range(1, 21)]
    flat = [(n, CALL, 0) for n in range(1, 21)]
    assert find_growth([flat], [leak]) == Growth("memory", 1e6, may_be_cache=True)
    assert [find_growth(*sides) for sides in (([flat], [leak[:5]]), ([], [leak]), ([flat], []))] == [None] * 3


def test_the_words_give_the_rate():
    assert growth_words(Growth("memory", 1024)).startswith("leaks about 1.0 ")
    assert growth_words(Growth("time", 2e-8)).endswith("each call is slower than the last, by about 20 ns")


def test_a_ratio_that_rises_with_the_size_is_told():
    def said(*ratios):
        same = {"scope": "benchmark", "metric": "time", "baseline": "old", "candidate": "new", "verdict": "slower"}
        comparisons = [
            SimpleNamespace(benchmark=f"time_f('a', {size})", cost_ratio=r, low=r / 1.1, high=r * 1.1, **same)
            for size, r in zip((1000, 10, 100), ratios, strict=True)
        ]
        return list(size_sentences(comparisons))

    (sentence,) = said(9, 1.5, 3)
    assert "time_f('a', ·) rises" in sentence and sentence.endswith("at 1,000.")
    assert said(3.1, 3, 3) == said(3, 1.5, 9) == []
