"""The `benchmark` fixture, as pytest-benchmark and pytest-codspeed define it. Our worker does the timing."""

import functools
import gc
import importlib
import importlib.machinery
import importlib.util
import inspect
import sys
import time
import types
from typing import Any, Callable, Dict, List, Optional, Sequence

from ..protocol import Refusal
from ..workload import Workload
from . import lazy
from .pytest_stats import Metadata

STATS_CALLS = 5
SETTINGS = ("timer", "disable_gc", "min_rounds", "min_time", "max_time", "warmup")
# The modules that tests import for their type annotations.
PLUGIN_MODULES = {"pytest_benchmark": ("fixture", "plugin"), "pytest_codspeed": ("plugin",)}


def _accepts(function: Any, args: Sequence[Any], kwargs: Dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    except ValueError:  # a built-in that has no signature
        pass
    return True


def _is_installed(package: str) -> bool:
    spec = importlib.util.find_spec(package)
    return bool(spec and spec.loader)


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
        # Tests read and set these private attributes of pytest-benchmark's fixture.
        given = {name: getattr(node.config.option, "benchmark_" + name, None) for name in SETTINGS}
        given.update((name, value) for name, value in (marker.kwargs if marker else {}).items() if name in SETTINGS)
        timer = given.pop("timer")
        self._timer = timer if callable(timer) else time.perf_counter
        self._disable_gc = given.pop("disable_gc")
        vars(self).update(("_" + name, value) for name, value in given.items())
        self._asks_for_codspeed = "codspeed_benchmark" in node._fixtureinfo.argnames
        self._measure = measure
        self._workload: Optional[Workload] = None
        self._stats: Optional[Metadata] = None
        self._woven: List[Any] = []

    def _run(self, workload: Workload) -> Any:
        if self._workload:
            raise Refusal("it uses the benchmark fixture twice, and each test can time only one call")
        workload = self._workload = workload._replace(timer=self._timer)
        if self._disable_gc:
            gc.disable()
        first_was_lazy: List[bool] = []
        result = self._measure(lazy.finishing(workload, first_was_lazy))
        if not any(first_was_lazy):
            return result
        # The timed calls used up their results, and the test expects a fresh one.
        if workload.prepare:
            workload.prepare()
        return workload.call()

    def __call__(*given: Any, **kwargs: Any) -> Any:  # no names, so that any keyword can be passed on
        self, *args = given
        # Each plugin has its own keyword for the function.
        keyword = "function_to_benchmark" if "function_to_benchmark" in kwargs else "target"
        function = args.pop(0) if args else kwargs.pop(keyword)
        return self._run(Workload(functools.partial(function, *args, **kwargs) if args or kwargs else function, {}))

    def _setup_call(self, setup: Any, args: Sequence[Any], kwargs: Dict[str, Any]) -> Any:
        """CodSpeed gives `setup` the call's arguments, and pytest-benchmark gives it none."""
        if not (setup and (args or kwargs) and _accepts(setup, args, kwargs)):
            return setup
        only_codspeed = _is_installed("pytest_codspeed") and not _is_installed("pytest_benchmark")
        if self._asks_for_codspeed or only_codspeed or not _accepts(setup, (), {}):
            return functools.partial(setup, *args, **kwargs)
        return setup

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
        steps = Pedantic(target, args, kwargs or {}, self._setup_call(setup, args, kwargs or {}), teardown)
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
    def stats(self) -> Optional[Metadata]:
        """From a few calls of its own, which are made only if the test asks."""
        if self._workload and not self._stats:
            times = []
            for _ in range(STATS_CALLS):
                if self._workload.prepare:
                    self._workload.prepare()
                start = self._timer()
                lazy.finish(self._workload.call())
                times.append(self._timer() - start)
            self._stats = Metadata(self, {name: getattr(self, "_" + name) for name in SETTINGS}, times)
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
