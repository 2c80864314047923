"""The code that made a benchmark's inputs: what the user's imports, fixtures and `setup` called."""

import types
from typing import Any, Dict, Optional, Set

from ..counting import Counter
from ..owners import OWN
from . import identity, native, state

# What these call is not the user's doing. Nor is what a module does while it is imported, unless it is the user's.
RUNNERS = ("pytest", "pluggy", identity.OURS)
IMPORTING = "<frozen importlib"


class Setup:
    """It adds up what it sees between each `start` and `stop`."""

    def __init__(self) -> None:
        self.functions: Set[types.CodeType] = set()
        self.libraries: Set[str] = set()
        self.displaced = False
        self._counter: Optional[Counter] = None
        self._imports = False
        state.watch_hooks()

    def copy(self) -> "Setup":
        """For one benchmark's own setup, which the next one in the process does not share."""
        other = Setup()
        other.functions, other.libraries, other.displaced = set(self.functions), set(self.libraries), self.displaced
        return other

    def start(self, imports: bool) -> None:
        """Importing a native library runs it, so libraries are not followed through `imports`."""
        self._imports, self._counter = imports, Counter(builtins=False)
        if not imports:
            native.forget()
        self._counter.start()

    def stop(self) -> None:
        counter, self._counter = self._counter, None
        if not counter:
            return
        try:
            counter.stop()
            self._add(counter)
        except Exception:  # a fixture may have mocked what this needs; the clock then decides
            self.displaced = True

    def _add(self, counter: Counter) -> None:
        self.displaced |= counter.displaced
        self.libraries.update(() if self._imports else native.used())
        # From Python 3.12 on, functions in C are listed although they were not asked for. They have no code.
        entries: Dict[int, Any] = {id(each.code): each for each in counter.entries() if not isinstance(each.code, str)}
        waiting = [entry.code for entry in entries.values() if _is_users(entry.code.co_filename)]
        while waiting:
            entry = entries.pop(id(waiting.pop()), None)
            file = entry.code.co_filename if entry else IMPORTING
            if entry and not file.startswith(IMPORTING) and identity.owner(file) not in RUNNERS:
                self.functions.add(entry.code)
                waiting += [call.code for call in entry.calls or ()]


def _is_users(file: str) -> bool:
    return not file.startswith("<") and identity.owner(file) == OWN
