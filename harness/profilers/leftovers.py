"""What the calls leave behind: the container that grew most, and where Python allocated what is still alive."""

import gc
import sys
import tracemalloc
import types
from collections import OrderedDict, defaultdict, deque
from typing import Any, Dict, Iterator, List, Optional

from . import frames
from .interface import Profiler, Recording

DEPTH = 25
CONTAINERS = {list, dict, set, deque, defaultdict, OrderedDict}


def _containers() -> List[Any]:
    """A dictionary of plain values is unknown to the collector, and is found through its holder."""
    tracked = gc.get_objects()
    return [each for each in tracked + gc.get_referents(*tracked) if type(each) in CONTAINERS]


def _name(container: Any) -> Optional[str]:
    """As an attribute of a module, a class or an object."""
    for holder in gc.get_referrers(container):
        for owner in gc.get_referrers(holder) if type(holder) is dict else [holder]:
            attributes = getattr(owner, "__dict__", {})
            for key in [key for key, value in attributes.items() if value is container]:
                if isinstance(owner, types.ModuleType):
                    return "{}.{}".format(owner.__name__, key)
                kind = owner if isinstance(owner, type) else type(owner)
                return "{}.{}.{}".format(kind.__module__, kind.__qualname__, key)
    return None


class Leftovers(Profiler):
    def start(self) -> None:
        self.lengths = {id(each): (each, len(each)) for each in _containers()}
        tracemalloc.start(DEPTH)

    def _grown(self) -> Iterator[Dict[str, Any]]:
        """Those that gained about as many items as any did."""
        gains = [(len(each) - length, key) for key, (each, length) in self.lengths.items()]
        gains = sorted(gains, reverse=True)[:5]
        for gain, key in gains:
            container = self.lengths[key][0]
            if gain > gains[0][0] / 2 > 0:
                last = list(container.values() if isinstance(container, dict) else container)[-1]
                yield {"name": _name(container), "items": gain, "of": type(last).__name__}

    def stop(self, seconds: float) -> Recording:
        gc.collect()
        snapshot = tracemalloc.take_snapshot()
        tracemalloc.stop()
        order = 1 if sys.version_info >= (3, 7) else -1
        stacks = [
            ([frames.at_line(frame.filename, frame.lineno) for frame in list(each.traceback)[::order]], each.size)
            for each in snapshot.statistics("traceback")
        ]
        return dict(frames.recording(stacks), containers=list(self._grown()))
