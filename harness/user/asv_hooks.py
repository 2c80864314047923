"""When a benchmark's `setup` and `teardown` run. As in asv, both run again before each call."""

import contextlib
import itertools
import signal
import time
from typing import Any, Callable, Dict, Iterator, Optional, Sequence

from . import lazy

# A second setup is stuck on what the first one holds if it takes this long, plus so many times the first's length.
STUCK_SECONDS = 5.0
STUCK_FACTOR = 10


class Stuck(BaseException):
    """Not an Exception, so that a setup which retries after errors does not catch it."""


@contextlib.contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    def ring(*_: Any) -> None:
        raise Stuck

    previous = signal.signal(signal.SIGALRM, ring)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        if signal.getsignal(signal.SIGALRM) is ring:
            signal.signal(signal.SIGALRM, previous or signal.SIG_DFL)


class Hooks:
    def __init__(
        self, setups: Sequence[Callable[[], Any]], teardowns: Sequence[Callable[[], Any]], settings: Dict[str, Any]
    ) -> None:
        self.setups, self.teardowns, self.settings = setups, teardowns, settings
        self.setup_seconds = 0.0
        self.repeats: Optional[bool] = None  # whether the setup can run again; None until that was tried

    def set_up(self) -> None:
        start = time.perf_counter()
        for setup in self.setups:
            lazy.awaited(setup())
        self.setup_seconds = time.perf_counter() - start

    def tear_down(self) -> None:
        for teardown in self.teardowns:
            lazy.awaited(teardown())

    def again(self) -> None:
        if self.repeats or self.teardowns:
            self.tear_down()
            self.set_up()
        elif self.repeats is None:
            # Without a teardown, the first setup may still hold a port or a lock that the second one needs.
            try:
                with _alarm(STUCK_SECONDS + STUCK_FACTOR * self.setup_seconds):
                    self.set_up()
                self.repeats = True
            except (Exception, Stuck):
                self.repeats = False
                self.settings["setup"] = "once"

    def before_each_call(self, number: int, once: bool) -> Optional[Callable[[], None]]:
        """What to run before each call. With `once`, or without a setup, the hooks run only every `number` calls."""
        period = 1 if self.setups and not once else number
        if not period or not (self.setups or self.teardowns):
            return None
        calls = itertools.count()

        def prepare() -> None:
            made = next(calls)
            if made and made % period == 0:
                self.again()

        return prepare
