"""The profilers, by the names under which the host asks for them."""

from typing import Dict, Type

from .allocations import Allocations, FirstAllocations, Unfreed
from .builds import Builds
from .calls import Calls
from .clocks import Clocks
from .interface import Profiler
from .leftovers import Leftovers
from .native_threads import NativeThreads
from .samples import Samples
from .stacks import Stacks
from .waits import Waits

REGISTRY: Dict[str, Type[Profiler]] = {
    "cProfile": Calls,
    "samples": Samples,
    "py-spy": Stacks,
    "perf": NativeThreads,
    "memray": Allocations,
    "memray, briefly": FirstAllocations,
    "memray, unfreed": Unfreed,
    "clocks": Clocks,
    "leftovers": Leftovers,
    "waits": Waits,
    "builds": Builds,
}
