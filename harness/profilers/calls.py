"""cProfile, which counts every call and needs no permission. It sees no frames inside native code."""

import cProfile
import sys
import threading
from typing import Any, Callable, Dict, List

from . import frames
from .interface import Profiler, Recording


def _described(code: Any) -> Dict[str, Any]:
    if isinstance(code, str):  # a C function, of which the profiler has only a description
        return {"place": ["", code, code], "package": None, "file": "", "line": 0, "native": True}
    return frames.describe(code.co_filename, code.co_firstlineno, code.co_name)


class Calls(Profiler):
    passed_on = True

    def start(self) -> None:
        self.profilers = [cProfile.Profile()]
        if sys.version_info < (3, 12):  # later, one profiler sees all threads
            threading.setprofile(self._in_new_thread)

    def _in_new_thread(self, *event: Any) -> None:
        profiler = cProfile.Profile()
        self.profilers.append(profiler)
        profiler.enable()

    def call(self, work: Callable[[], Any]) -> Any:
        self.profilers[0].enable()
        result = work()
        self.profilers[0].disable()
        return result

    def whole_process(self) -> None:
        self.profilers[0].enable()

    def stop(self, seconds: float) -> Recording:
        threading.setprofile(None)
        for profiler in self.profilers:
            profiler.disable()
        totals: Dict[Any, List[float]] = {}
        callees: Dict[Any, Dict[Any, float]] = {}
        for entry in (entry for profiler in self.profilers for entry in profiler.getstats()):
            if "_lsprof" not in str(entry.code):
                figures = zip(totals.get(entry.code, (0, 0, 0)), (entry.callcount, entry.inlinetime, entry.totaltime))
                totals[entry.code] = [earlier + more for earlier, more in figures]
                spent = callees.setdefault(entry.code, {})
                for sub in entry.calls or ():
                    spent[sub.code] = spent.get(sub.code, 0.0) + sub.totaltime
        numbers = {code: number for number, code in enumerate(totals)}
        functions = [
            dict(
                _described(code),
                calls=calls,
                own=own,
                total=total,
                callees=[[numbers[sub], spent] for sub, spent in callees[code].items() if sub in numbers],
            )
            for code, (calls, own, total) in totals.items()
        ]
        return {"functions": functions}
