import asyncio
import io
import itertools

import pytest

from bumpbench.harness.protocol import Refusal
from bumpbench.harness.user import lazy
from bumpbench.harness.workload import Workload


@pytest.fixture(autouse=True)
def loop(monkeypatch):
    own = asyncio.new_event_loop()
    monkeypatch.setattr(lazy, "_loops", [own])
    yield own
    own.close()


async def three():
    await asyncio.sleep(0)
    return 3


async def counting():
    for number in range(2):
        yield number


async def gives_generator():
    return (number for number in range(2))


class Awaitable:
    def __await__(self):
        return three().__await__()


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: (number for number in range(200)), list(range(200))),
        (lambda: map(str, range(2)), ["0", "1"]),
        (three, 3),
        (Awaitable, 3),
        (counting, [0, 1]),
        (gives_generator, [0, 1]),
        (lambda: range(10**12), range(10**12)),
    ],
)
def test_a_lazy_result_is_run(make, expected):
    assert lazy.finish(make()) == expected


def test_a_file_is_not_read():
    file = io.StringIO("a\nb\n")
    assert (lazy.finish(file), file.tell()) == (file, 0)


@pytest.mark.parametrize("endless", [itertools.count(), itertools.repeat(1), iter(int, 1)])
def test_an_endless_iterator_is_refused(endless, monkeypatch):
    monkeypatch.setattr(lazy, "MAX_ITEMS", 200_000)
    with pytest.raises(Refusal, match="does not end"):
        lazy.finish(endless)


def test_a_long_iterator_is_run_whole_and_kept_in_part(monkeypatch):
    monkeypatch.setattr(lazy, "KEPT_ITEMS", 100)
    assert lazy.finish(iter(range(1000))) == [*range(100), (1000, 999)]


def test_only_a_lazy_function_keeps_its_wrapper():
    plain = lazy.finishing(Workload(list, {}))
    plain.call()
    assert plain.warmed().call is list
    wrapped = lazy.finishing(Workload(three, {}))
    assert wrapped.call() == wrapped.warmed().call() == 3
