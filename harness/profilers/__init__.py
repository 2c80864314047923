"""The profilers, by the names under which the host asks for them."""

from typing import Dict, Type

from .allocations import Allocations
from .calls import Calls
from .interface import Profiler
from .native_threads import NativeThreads
from .stacks import Stacks

REGISTRY: Dict[str, Type[Profiler]] = {
    "cProfile": Calls,
    "py-spy": Stacks,
    "perf": NativeThreads,
    "memray": Allocations,
}
