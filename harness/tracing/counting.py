"""cProfile, switched on and off without harm to a profile hook that the benchmark's packages install."""

import cProfile
import sys
from typing import Any, List


class Counter:
    def __init__(self, builtins: bool) -> None:
        self.profiler = cProfile.Profile(builtins=builtins)
        self.earlier: Any = None
        # Whether another hook or profiler kept it from seeing everything.
        self.displaced = False

    def start(self) -> None:
        self.earlier = sys.getprofile()
        try:
            self.profiler.enable()
        except ValueError:  # from Python 3.12 on, only one profiler can be active
            self.displaced = True

    def stop(self) -> None:
        hook: Any = sys.getprofile()
        self.profiler.disable()
        if sys.version_info < (3, 12):
            self.displaced = hook is not self.profiler
            hook = hook if self.displaced else self.earlier
            if isinstance(hook, cProfile.Profile):
                hook.enable()
            else:
                sys.setprofile(hook)

    def entries(self) -> List[Any]:
        return self.profiler.getstats()
