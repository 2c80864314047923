"""Warm-up and the plan of a round, on scripted call times."""

import itertools

import pytest

from bumpbench.harness import timing
from bumpbench.harness.workload import Workload
from bumpbench.matrix.model import Benchmark
from bumpbench.study.measure.plan import plan
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.trial import TRIAL_WARM_SECONDS

TASK = Task("work", Benchmark("builtin", "work", "work"))


@pytest.fixture
def settle(monkeypatch):
    def settle(seconds_of_call):
        numbers, clock = itertools.count(), [0.0]

        def turn(workload, device, calls):
            wall = sum(seconds_of_call(next(numbers)) for _ in range(min(calls, 1000))) * max(1, calls / 1000)
            clock[0] += wall
            return wall, 0.0

        with monkeypatch.context() as patch:
            patch.setattr(timing, "turn", turn)
            patch.setattr(timing.time, "perf_counter", lambda: clock[0])
            return timing.settle(Workload(print, {}), None, seconds_of_call(0), 0, TRIAL_WARM_SECONDS)

    return settle


def test_a_plateau_is_warm_up(settle):
    found = settle(lambda call: 0.010 if call < 60 else 0.002)
    assert (found.seconds, found.warm_calls) == (0.002, 60)


def test_long_calls_are_made_until_two_agree(settle):
    found = settle(lambda call: 20.0 if call < 1 else 10.0)
    assert (found.seconds, found.warm_calls) == (10.0, 1)


def check(seconds, **others):
    known = {"seconds": seconds, "first_call": seconds, "start_seconds": 0.1, "warm_calls": 0, "spike_after": 0}
    flags = dict.fromkeys(("single", "threaded", "gpu"), False)
    return known | flags | {"peak_memory": 10**8, "available_memory": 10**10} | others


def planned(old, new):
    return plan(TASK, {"old": old, "new": new}, "auto", allowance=1e9, brief=False)


def test_a_round_reaches_a_slow_call_that_comes_by_count(settle):
    found = settle(lambda call: 0.3 if call % 60 == 59 else 0.005)
    assert planned(check(0.005), check(found.seconds, spike_after=found.spike_after)).turns > 60


@pytest.mark.parametrize(("seconds", "calls", "turns"), [(50e-9, 80_000, 50), (0.005, 1, 40), (0.1, 1, 10), (10, 1, 1)])
def test_turns_suit_calls_from_nanoseconds_to_seconds(seconds, calls, turns):
    how = planned(check(seconds), check(seconds))
    assert (how.calls["new"], how.turns, how.why_processes) == (calls, turns, None)


def test_whole_processes_alternate_on_a_gpu_and_where_memory_is_short():
    assert "GPU" in planned(check(0.01, gpu=True), check(0.01, gpu=True)).why_processes
    large = check(0.01, peak_memory=6 * 10**9, available_memory=4 * 10**9)
    assert "memory" in planned(large, large).why_processes
