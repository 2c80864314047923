"""Threads for work that waits on other processes."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def thread_pool(size: int | None) -> Iterator[ThreadPoolExecutor]:
    """A pool that Ctrl-C does not have to wait for."""
    pool, wait = ThreadPoolExecutor(size), True
    try:
        yield pool
    except KeyboardInterrupt:
        wait = False
        raise
    finally:
        pool.shutdown(wait=wait, cancel_futures=not wait)
