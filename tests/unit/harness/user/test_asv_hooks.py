import threading

import pytest

from bumpbench.harness.user import asv_hooks
from bumpbench.harness.user.asv_hooks import Hooks


def calls(hooks, log, count, number=0, once=False):
    hooks.set_up()
    prepare = hooks.before_each_call(number, once)
    for _ in range(count):
        if prepare:
            prepare()
        log.append("c")
    return "".join(log)


@pytest.mark.parametrize(
    ("number", "once", "expected"),
    [(0, False, "sctsctsctsc"), (2, False, "sctsctsctsc"), (0, True, "scccc"), (2, True, "scctscc")],
)
def test_teardown_and_setup_run_between_calls(number, once, expected):
    log = []
    hooks = Hooks([lambda: log.append("s")], [lambda: log.append("t")], {})
    assert calls(hooks, log, 4, number, once) == expected


@pytest.mark.parametrize("blocks", [False, True])
def test_a_setup_that_cannot_run_twice_runs_once(blocks, monkeypatch):
    monkeypatch.setattr(asv_hooks, "STUCK_SECONDS", 0.05)
    log, settings, lock = [], {}, threading.Lock()

    def setup():
        log.append("s")
        if not lock.acquire(blocks):
            raise OSError("Address already in use")

    assert (calls(Hooks([setup], [], settings), log, 4), settings) == ("scsccc", {"setup": "once"})


def test_a_setup_that_fails_after_its_teardown_is_an_error():
    hooks = Hooks([[1].pop], [list], {})
    with pytest.raises(IndexError):
        calls(hooks, [], 2)
