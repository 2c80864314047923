"""The unpaired test, by seeded simulation."""

import random

from bumpbench.study.stats.unpaired import judge_apart


def test_the_unpaired_interval_holds_the_truth_as_often_as_it_says():
    chance = random.Random(0)
    sides = [
        [[chance.gauss(mean, spread) for _ in range(n)] for mean, spread, n in ((10, 0.2, 12), (11, 1, 4))]
        for _ in range(2000)
    ]
    held = sum(each.low <= 1.1 <= each.high for each in (judge_apart(*pair, False, 0.02, 0.05) for pair in sides))
    assert 0.94 < held / len(sides) < 0.98
