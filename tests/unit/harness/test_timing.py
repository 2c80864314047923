"""Warm-up, on scripted call times."""

import hashlib
import itertools
import threading

import pytest

from bumpbench.harness import timing
from bumpbench.harness.workload import Workload


@pytest.fixture
def settle(monkeypatch):
    def settle(seconds_of_call, first_call=None):
        numbers, clock = itertools.count(), [0.0]

        def turn(workload, device, calls):
            wall = sum(seconds_of_call(next(numbers)) for _ in range(min(calls, 1000))) * max(1, calls / 1000)
            clock[0] += wall
            return wall, 0.0

        with monkeypatch.context() as patch:
            patch.setattr(timing, "turn", turn)
            patch.setattr(timing.time, "perf_counter", lambda: clock[0])
            return timing.settle(Workload(print, {}), None, first_call or seconds_of_call(0), 0, 0.75)

    return settle


def test_a_plateau_is_warm_up(settle):
    found = settle(lambda call: 0.010 if call < 60 else 0.002)
    assert (found.seconds, found.warm_calls) == (0.002, 60)


def test_long_calls_are_made_until_two_agree(settle):
    found = settle(lambda call: 20.0 if call < 1 else 10.0, first_call=40.0)
    assert (found.seconds, found.warm_calls, found.calls_made) == (10.0, 1, 3)
    assert settle(lambda call: 10.0).calls_made == 1


def test_a_threaded_call_keeps_the_time_that_it_waited_for_its_own_threads():
    def call():
        thread = threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"", 20_000))
        thread.start()
        thread.join()

    span = timing.timed(Workload(call, {}), None, 1)
    assert (span.threaded, span.off_core, span.queued) == (True, 0, 0)
