"""Seeing every import.

The `warnings` module skips the frames of a file with this name, so a warning still points at the user's import.
"""

import collections
import importlib
import sys
from typing import Any, Callable, ContextManager, Dict, List, Optional


class Imports:
    def __init__(self) -> None:
        # Every module that has been loaded, also one that a test has removed since.
        self.seen = set(sys.modules)
        # Each import runs inside the block that this makes.
        self.around: Optional[Callable[[], ContextManager[None]]] = None
        self._waiting: Dict[str, List[Callable[[Any], None]]] = collections.defaultdict(list)
        machinery = vars(importlib)["_bootstrap"]
        self._load, machinery._find_and_load = machinery._find_and_load, self._find_and_load

    def after(self, name: str, adapt: Callable[[Any], None]) -> None:
        """`adapt` gets the module once it is loaded."""
        if name in sys.modules:
            adapt(sys.modules[name])
        else:
            self._waiting[name].append(adapt)

    def _find_and_load(self, name: str, importer: Any) -> Any:
        __tracebackhide__ = True
        if name in sys.modules:
            return self._load(name, importer)
        self.seen.add(name)
        adapters = self._waiting.pop(name, [])  # taken now, since a module's parent may import it too
        try:
            if self.around:
                with self.around():
                    module = self._load(name, importer)
            else:
                module = self._load(name, importer)
        except BaseException:
            self._waiting[name] += adapters
            raise
        for adapt in adapters:
            adapt(module)
        return module
