"""What a round takes off its times, and how many calls each side makes."""

import math

import pytest

from bumpbench.matrix.model import Benchmark
from bumpbench.study.measure import policy
from bumpbench.study.measure.estimates import Estimates
from bumpbench.study.measure.sides import Side, round_of
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.ways import plan_for
from bumpbench.study.results.outputs import compare_outputs
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.store.records import Round, RoundSide, Trial

TASK = Task("work", Benchmark("builtin", "work", "work"))
USUAL = {"first_call": 0.01, "start_seconds": 0.1, "warm_calls": 0, "peak_memory": 10**8, "available_memory": 10**10}
USUAL |= dict.fromkeys(("threaded", "gpu", "single"), False)


def planned(task=TASK, **sides):
    return plan_for(task, {cell: Trial(**USUAL | own) for cell, own in sides.items()}, "auto")


@pytest.mark.parametrize(("new", "waited"), [({}, 0.051), ({"slept": True}, 0.05), ({"one_thread": False}, 0.0)])
def test_both_sides_are_corrected_alike_although_only_one_blocks_or_has_threads(new, waited):
    sides = {"old": Side("old", 1), "new": Side("new", 1)}
    turn = {"seconds": 0.07, "off_core": 0.051, "queued": 0.05, "slept": False, "one_thread": True}
    sides["old"].add_turn(TASK, dict(turn))
    sides["new"].add_turn(TASK, turn | new)
    record = round_of(TASK, planned(old={"seconds": 0.02}), sides)
    assert [side.waited for side in record.cells.values()] == [(waited,)] * 2


def test_sides_of_like_speed_warm_up_with_the_same_number_of_calls():
    how = planned(old={"seconds": 0.05, "warm_calls": 2}, new={"seconds": 0.06, "warm_calls": 30})
    assert how.warm_calls == {"old": 35, "new": 35}


def test_a_noisy_trial_does_not_give_the_sides_turns_of_different_lengths():
    how = planned(old={"seconds": 1e-6, "setup_seconds": 2.5e-4}, new={"seconds": 3e-6, "setup_seconds": 1e-4})
    assert how.calls == {"old": 4, "new": 4}


@pytest.mark.parametrize(("seconds", "calls", "turns"), [(50e-9, 20_000, 133), (0.005, 1, 36), (0.1, 1, 2), (10, 1, 1)])
def test_first_rounds_suit_calls_from_nanoseconds_to_seconds(seconds, calls, turns):
    how = planned(old={"seconds": seconds}, new={"seconds": seconds})
    assert (how.calls["new"], policy.turns(Estimates(0.1), how, 0.02, math.inf)) == (calls, turns)


def test_whole_processes_alternate_on_a_gpu_and_where_memory_is_short():
    on_gpu, large = {"seconds": 0.01, "gpu": True}, {"seconds": 0.01, "peak_memory": 6e9, "available_memory": 4e9}
    large = {key: value if key == "seconds" else int(value) for key, value in large.items()}
    assert "GPU" in planned(old=on_gpu, new=on_gpu).why_processes
    assert "memory" in planned(old=large, new=large).why_processes


def test_keeping_the_sides_apart_keeps_the_outputs_of_earlier_rounds():
    first, second = ({"type": "str", "exact": text} for text in "ab")
    trial = {**USUAL, "cell": "new", "benchmark": "work", "seconds": 0.1, "outputs": (first,)}
    side = RoundSide(calls=1, seconds=(0.1,), waited=(0.0,), metrics={}, outputs=(second,))
    ledger = Ledger(
        [Trial(**trial, elapsed=1.0), Round(benchmark="work", elapsed=1, schedule="turns", cells={"new": side})]
    )
    ledger.add(Trial(**trial, why_no_overlap="it holds a lock"))
    assert ledger.outputs["new", "work"] == [first, second]
    assert compare_outputs([first, first], ledger.outputs["new", "work"], None)[0] == "unchecked"
