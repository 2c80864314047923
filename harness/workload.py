"""A benchmark that is ready to be called."""

from typing import Any, Callable, Dict, List, NamedTuple, Optional


class Workload(NamedTuple):
    call: Callable[[], Any]
    # What the report states about it, as it really runs.
    settings: Dict[str, Any]
    # Samples a call, for a model.
    items: Optional[int] = None
    # Runs untimed before every call; a turn is then a single call.
    prepare: Optional[Callable[[], Any]] = None
    teardown: Optional[Callable[[], Any]] = None
    # False when calls build on each other, as training steps do, so that only the first result is comparable.
    repeatable: bool = True
    tolerance: Optional[float] = None
    # For a command: the metrics that its last run printed.
    read: Optional[Callable[[], Dict[str, List[float]]]] = None
