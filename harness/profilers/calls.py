"""cProfile, which counts every call and needs no permission. It sees no frames inside native code."""

from typing import Any, Dict, List

from ..counting import Counter
from . import frames
from .interface import Profiler, Recording


def _described(code: Any) -> Dict[str, Any]:
    if isinstance(code, str):  # a C function, of which the profiler has only a description
        return {"place": ["", code, code], "package": None, "file": "", "line": 0, "native": True}
    return frames.describe(code.co_filename, code.co_firstlineno, code.co_name)


class Calls(Profiler):
    passed_on = True

    def start(self) -> None:
        self.counter = Counter(builtins=True, threads=True)
        # A method of ours in between would be counted too.
        vars(self).update(resume=self.counter.start, pause=self.counter.stop)

    def stop(self, seconds: float) -> Recording:
        totals: Dict[Any, List[float]] = {}
        callees: Dict[Any, Dict[Any, float]] = {}
        for entry in self.counter.entries():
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
