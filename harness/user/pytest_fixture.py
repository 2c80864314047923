"""The `benchmark` fixture, as pytest-benchmark and pytest-codspeed define it. Our worker does the timing."""

import functools
import importlib
import importlib.machinery
import importlib.util
import statistics
import sys
import time
import types
from typing import Any, Callable, Dict, List, Optional, Sequence

from ..protocol import Refusal
from ..workload import Workload
from . import lazy

STATS_CALLS = 5
# The modules that tests import for their type annotations.
PLUGIN_MODULES = {"pytest_benchmark": ("fixture", "plugin"), "pytest_codspeed": ("plugin",)}


class Stats(Dict[str, Any]):
    """What a test reads from `benchmark.stats`, by key or by attribute."""

    def __init__(self, times: List[float]) -> None:
        mean = statistics.mean(times)
        q1, q3 = sorted(times)[len(times) // 4], sorted(times)[3 * len(times) // 4]
        super().__init__(min=min(times), max=max(times), mean=mean, median=statistics.median(times), ops=1 / mean)
        self.update(stddev=statistics.stdev(times), total=sum(times), rounds=len(times), iterations=1, data=times)
        self.update(q1=q1, q3=q3, iqr=q3 - q1)
        vars(self).update(self, stats=self)


class Pedantic:
    """A call whose `setup` runs before it each time, and may give it its arguments."""

    def __init__(self, target: Any, args: Sequence[Any], kwargs: Dict[str, Any], setup: Any, teardown: Any) -> None:
        self.target, self.args, self.kwargs, self.setup, self.teardown = target, args, kwargs, setup, teardown
        self.has_arguments = bool(args or kwargs)
        self.is_set_up = False

    def prepare(self) -> None:
        self.tear_down()
        given = lazy.awaited(self.setup()) if self.setup else None
        if given:
            if self.has_arguments:
                raise TypeError("Can't use `args` or `kwargs` if `setup` returns the arguments.")
            self.args, self.kwargs = given
        self.is_set_up = True

    def call(self) -> Any:
        return self.target(*self.args, **self.kwargs)

    def tear_down(self) -> None:
        if self.is_set_up and self.teardown:
            lazy.awaited(self.teardown(*self.args, **self.kwargs))
        self.is_set_up = False


class BenchmarkFixture:
    enabled, disabled, skipped, has_error = True, False, False, False

    def __init__(self, node: Any, measure: Callable[[Workload], Any]) -> None:
        marker, callspec = node.get_closest_marker("benchmark"), getattr(node, "callspec", None)
        self.name, self.fullname = node.name, node.nodeid
        self.param = callspec.id if callspec else None
        self.params = callspec.params if callspec else None
        self.group = marker.kwargs.get("group") if marker else None
        self.extra_info: Dict[str, Any] = {}
        self._measure = measure
        self._workload: Optional[Workload] = None
        self._stats: Optional[Stats] = None
        self._woven: List[Any] = []

    def _run(self, workload: Workload) -> Any:
        if self._workload:
            raise Refusal("it uses the benchmark fixture twice, and each test can time only one call")
        self._workload = workload
        first_was_lazy: List[bool] = []
        result = self._measure(lazy.finishing(workload, first_was_lazy))
        if not any(first_was_lazy):
            return result
        # The timed calls used up their results, and the test expects a fresh one.
        if workload.prepare:
            workload.prepare()
        return workload.call()

    def __call__(*given: Any, **kwargs: Any) -> Any:  # no names, so that any keyword can be passed on
        self, function, *args = given
        return self._run(Workload(functools.partial(function, *args, **kwargs) if args or kwargs else function, {}))

    def pedantic(
        self,
        target: Any,
        args: Sequence[Any] = (),
        kwargs: Optional[Dict[str, Any]] = None,
        setup: Any = None,
        teardown: Any = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """The counts are ignored, since the schedule decides them."""
        if not setup and not teardown:
            return self(target, *args, **(kwargs or {}))
        steps = Pedantic(target, args, kwargs or {}, setup, teardown)
        result = self._run(Workload(steps.call, {}, prepare=steps.prepare))
        steps.tear_down()
        return result

    def weave(self, target: Any, **options: Any) -> None:
        def timed(function: Any) -> Any:
            return lambda *args, **kwargs: self(function, *args, **kwargs)

        self._woven.append(importlib.import_module("aspectlib").weave(target, timed, **options))

    patch = weave

    def unweave(self) -> None:
        for woven in self._woven:
            woven.rollback()

    @property
    def stats(self) -> Optional[Stats]:
        """From a few calls of its own, which are made only if the test asks."""
        if self._workload and not self._stats:
            times = []
            for _ in range(STATS_CALLS):
                if self._workload.prepare:
                    self._workload.prepare()
                start = time.perf_counter()
                lazy.finish(self._workload.call())
                times.append(time.perf_counter() - start)
            self._stats = Stats(times)
        return self._stats


def stand_in_for_plugins() -> None:
    """Let tests import `BenchmarkFixture` from a plugin that the cell does not have."""
    for package, modules in PLUGIN_MODULES.items():
        if package in sys.modules or importlib.util.find_spec(package):
            continue
        for name in (package, *(package + "." + module for module in modules)):
            module = sys.modules[name] = types.ModuleType(name)
            spec = importlib.machinery.ModuleSpec(name, None)
            vars(module).update(BenchmarkFixture=BenchmarkFixture, __path__=[], __spec__=spec)
            if name != package:
                setattr(sys.modules[package], name.rpartition(".")[2], module)
