"""The profilers that need no program of their own, in this process."""

import asyncio
import gc
import socket
import threading
import time
from collections import Counter

import pytest

from bumpbench.harness.profilers import REGISTRY, frames

KEPT = []


def recorded(name, work, calls=3):
    profiler, start = REGISTRY[name](None, ""), time.perf_counter()
    profiler.start()
    for _ in range(calls):
        profiler.call(work)
        profiler.after_call(0.01)
    return profiler.stop(time.perf_counter() - start)


def by_ending(recording):
    """The weights by the innermost function of this file and the last frame."""
    weights = Counter()
    for numbers, weight in recording["stacks"]:
        stack = [recording["frames"][number] for number in numbers]
        if own := [each["place"][2] for each in stack if each["file"].endswith("test_profilers.py")]:
            weights[own[-1], stack[-1]["place"][2]] += weight
    return weights


def nap():
    time.sleep(0.03)


def threads():
    guard = threading.Lock()

    def queue_up():
        with guard:
            nap()

    team = [threading.Thread(target=queue_up) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, team))


def tasks():
    async def queue_up(lock):
        async with lock:
            await asyncio.sleep(0.02)

    async def together():
        lock = asyncio.Lock()
        await asyncio.gather(*(queue_up(lock) for _ in range(5)))

    asyncio.run(together())


def listen():
    near, far = socket.socketpair()
    with near, far:
        answer = threading.Timer(0.03, far.send, [b"!"])
        answer.start()
        near.recv(1)
        answer.join()


@pytest.mark.parametrize(
    ("work", "found"),
    [
        (nap, ("nap", "a sleep")),
        (threads, ("queue_up", "what is likely a lock")),
        (tasks, ("queue_up", "a lock")),
        (listen, ("listen", "I/O")),
    ],
)
def test_a_wait_has_a_kind_and_a_function(work, found):
    assert found in by_ending(recorded("waits", work))


def test_collections_are_counted_and_each_batch_is_a_point():
    found = recorded("clocks", lambda: gc.collect(0), calls=50)
    assert found["collections"] >= 50 and found["collecting"] > 0
    assert (len(found["series"]), found["series"][-1][0]) == (20, 50)


def test_a_growing_list_is_named_with_its_items_and_their_maker():
    def hoard():
        KEPT.append(bytearray(10_000))

    found = recorded("leftovers", hoard, calls=100)
    KEPT.clear()
    assert found["containers"] == [{"name": f"{__name__}.KEPT", "items": 100, "of": "bytearray"}]
    assert by_ending(found).most_common(1)[0][0] == ("hoard", "hoard")


@pytest.mark.parametrize(
    ("file", "names", "package"),
    [("<jinja2 made 7>", {}, "jinja2"), ("<made>", {"helper": pytest.approx}, "pytest"), ("<unowned>", {}, None)],
)
def test_generated_code_belongs_to_its_generator(file, names, package):
    exec(compile("def made(): helper()", file, "exec"), names)
    assert frames.describe(file, 1, "made")["package"] == package
