"""Counting calls with cProfile, without harm to a profile hook that the benchmark's packages install."""

import cProfile
import sys
import threading
from typing import Any, List

# Later, one profiler sees all threads, and only one can be active.
IS_PER_THREAD = sys.version_info < (3, 12)


class Counter:
    """It adds up what runs between each `start` and `stop`. `threads` adds those that are started meanwhile."""

    def __init__(self, builtins: bool, threads: bool = False) -> None:
        self.builtins, self.threads = builtins, threads and IS_PER_THREAD
        self.profilers = [cProfile.Profile(builtins=builtins)]
        self._earlier: Any = None
        self._earlier_for_threads: Any = None
        # Whether another hook or profiler kept it from seeing everything.
        self.displaced = False

    def _in_new_thread(self, *event: Any) -> None:
        profiler = cProfile.Profile(builtins=self.builtins)
        self.profilers.append(profiler)
        profiler.enable()

    def start(self) -> None:
        self._earlier = sys.getprofile()
        if self.threads:
            self._earlier_for_threads = vars(threading).get("_profile_hook")
            threading.setprofile(self._in_new_thread)
        try:
            self.profilers[0].enable()
        except ValueError:
            self.displaced = True

    def stop(self) -> None:
        hook: Any = sys.getprofile()
        self.profilers[0].disable()
        if self.threads:
            threading.setprofile(self._earlier_for_threads)
        if IS_PER_THREAD:
            self.displaced = hook is not self.profilers[0]
            hook = hook if self.displaced else self._earlier
            if isinstance(hook, cProfile.Profile):
                hook.enable()
            else:
                sys.setprofile(hook)

    def clear(self) -> None:
        for profiler in self.profilers:
            profiler.clear()

    def entries(self) -> List[Any]:
        """A function has an entry for each thread in which it ran. The counter's own calls are left out."""
        own = ("<built-in method sys.getprofile>", "<method 'disable' of '_lsprof.Profiler' objects>")
        entries = (entry for profiler in self.profilers for entry in profiler.getstats())
        return [each for each in entries if each.code is not Counter.stop.__code__ and each.code not in own]
