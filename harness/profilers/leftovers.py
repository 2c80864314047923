"""What the calls leave behind: the containers that grew, the kinds of object, and where Python allocated them."""

import gc
import pickle
import sys
import tracemalloc
import types
from collections import Counter, OrderedDict, defaultdict, deque
from typing import Any, Dict, Iterator, List, Optional, Tuple

from . import frames
from .interface import Profiler, Recording

DEPTH, KINDS_KEPT = 25, 12
CONTAINERS = {list, dict, set, deque, defaultdict, OrderedDict}


def _objects() -> List[Any]:
    """A buffer, or a dictionary of plain values, is unknown to the collector, and is found through its holder."""
    gc.collect()
    tracked = gc.get_objects()
    held = gc.get_referents(*tracked)
    plain = gc.get_referents(*(each for each in held if type(each) is dict and not gc.is_tracked(each)))
    return list({id(each): each for each in tracked + held + plain}.values())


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


def _stacks(snapshot: tracemalloc.Snapshot) -> Iterator[Tuple[List[frames.Raw], float]]:
    order = 1 if sys.version_info >= (3, 7) else -1
    for each in snapshot.statistics("traceback"):
        yield [frames.at_line(frame.filename, frame.lineno) for frame in list(each.traceback)[::order]], each.size


class Leftovers(Profiler):
    def start(self) -> None:
        self.lengths = {id(each): (each, len(each)) for each in _objects() if type(each) in CONTAINERS}
        self.kinds = Counter(map(type, _objects()))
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
        packed = pickle.dumps(snapshot)  # or its many objects would be counted
        del snapshot
        kinds, grown = (Counter(map(type, _objects())) - self.kinds).most_common(KINDS_KEPT), list(self._grown())
        kept = [[kind.__name__, kind.__module__ == "builtins", count] for kind, count in kinds]
        return dict(frames.recording(_stacks(pickle.loads(packed))), containers=grown, kept=kept)
