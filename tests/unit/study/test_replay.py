"""A recorded run of two installations of the same code, taken on a two-core machine busy with other work."""

import random

import pytest
from support import GOLDEN

from bumpbench.study.model import TIME
from bumpbench.study.stats.method2 import judge
from bumpbench.study.stats.sequential import evidence
from bumpbench.study.store.folder import RunFolder
from bumpbench.study.store.ledger import Ledger

RECORDED = GOLDEN / "format-1"


@pytest.fixture(scope="module")
def recorded():
    ledger = Ledger(RunFolder(RECORDED).records())
    numbers = ledger.shared_rounds("old", "new", "time_work")
    return [[ledger.costs(cell, "time_work", TIME, number) for cell in ("old", "new")] for number in numbers]


def replayed(recorded, factor_of_turn, trials=100):
    """Rounds drawn at random, with their sides in either order, and an effect multiplied in."""
    chance = random.Random(0)
    found = []
    for _ in range(trials):
        sides = [chance.sample(chance.choice(recorded), 2) for _ in range(120)]
        rounds = [evidence(old, [cost * factor_of_turn(turn) for turn, cost in enumerate(new)]) for old, new in sides]
        found.append(judge(rounds, 0.02, 0.045))
    return found


def test_identical_sides(recorded):
    verdicts = [each.verdict for each in replayed(recorded, lambda turn: 1)]
    assert verdicts.count("slower") + verdicts.count("faster") <= 5
    assert verdicts.count("same") >= 90


def test_three_percent(recorded):
    found = replayed(recorded, lambda turn: 1.03)
    assert sum(each.verdict == "slower" for each in found) >= 90
    assert sum(each.low <= 1.03 <= each.high for each in found) >= 90


def test_every_tenth_call(recorded):
    verdicts = [each.verdict for each in replayed(recorded, lambda turn: 1.5 if turn % 10 == 9 else 1)]
    assert verdicts.count("slower") >= 90
    assert verdicts.count("same") <= 5
