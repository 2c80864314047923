"""What a round takes off its times, and how many calls each side makes."""

import pytest

from bumpbench.matrix.model import Benchmark
from bumpbench.study.measure.plan import plan
from bumpbench.study.measure.rounds import Side, round_of
from bumpbench.study.measure.tasks import Task
from bumpbench.study.store.records import Trial

TASK = Task("work", Benchmark("builtin", "work", "work"))


def planned(task=TASK, length=None, **sides):
    usual = {"first_call": 0.01, "start_seconds": 0.1, "warm_calls": 0, "spike_after": 0, "peak_memory": 1}
    usual |= dict.fromkeys(("threaded", "gpu", "single"), False) | {"available_memory": 10**9}
    return plan(task, {cell: Trial(**usual | own) for cell, own in sides.items()}, "auto", 1e9, False, length)


@pytest.mark.parametrize(("slept", "waited"), [(False, 0.051), (True, 0.05)])
def test_waiting_for_the_core_is_taken_off_both_sides_although_only_one_blocks(slept, waited):
    sides = {"old": Side(1), "new": Side(1)}
    sides["old"].add_turn(0.07, off_core=0.051, queued=0.05, slept=False)
    sides["new"].add_turn(0.07, off_core=0.051, queued=0.05, slept=slept)
    record = round_of(TASK, planned(old={"seconds": 0.02}), sides, 1.0)
    assert [side.waited for side in record.cells.values()] == [(waited,)] * 2


def test_sides_of_like_speed_warm_up_with_the_same_number_of_calls():
    how = planned(old={"seconds": 0.05, "warm_calls": 2}, new={"seconds": 0.06, "warm_calls": 30})
    assert how.warm_calls == {"old": 35, "new": 35}


def test_a_slow_first_call_does_not_take_the_warm_up_away():
    assert planned(old={"seconds": 0.001, "first_call": 20}).warm_calls["old"] > 0


def test_each_run_of_a_long_command_is_a_round():
    command = Task("make", Benchmark("command", "make", "make"))
    assert planned(command, 0.2, old={"seconds": 0.5, "single": True}).turns == 1


def test_a_noisy_trial_does_not_give_the_sides_turns_of_different_lengths():
    how = planned(old={"seconds": 1e-6, "setup_seconds": 1e-3}, new={"seconds": 3e-6, "setup_seconds": 1e-4})
    assert how.calls == {"old": 4, "new": 4}
