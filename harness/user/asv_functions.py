"""One of the user's benchmarks, set up to be called."""

import copy
import functools
import importlib
import inspect
import math
import os
import time
from typing import Any, Callable, Dict, List, Optional, Sequence

from ..protocol import Refusal, Skip
from ..workload import Workload
from . import lazy
from .asv_discovery import Entry
from .asv_hooks import Hooks
from .importing import import_benchmarks

Call = Callable[[], Any]


def _bound(function: Callable[..., Any], values: Sequence[Any], params: Dict[str, Any]) -> Call:
    """Bind asv's values by position, and the matrix's parameters by name where the function takes them."""
    accepted = list(inspect.signature(function).parameters.values())
    takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in accepted)
    names = {parameter.name for parameter in accepted[len(values) :]}
    keywords = {key: value for key, value in params.items() if takes_any or key in names}
    values = values if accepted else ()
    return functools.partial(function, *values, **keywords) if values or keywords else function


def _timer(entry: Entry) -> Optional[Callable[[], float]]:
    """asv's `timer`. Something else of that name, such as a decorator that the module imports, is not a clock."""
    timer: Any = entry.attribute("timer") or getattr(entry.module, "timer", None)
    if timer is None or timer is time.perf_counter or inspect.isclass(timer):
        return None
    try:
        return timer if isinstance(timer(), (int, float)) else None
    except TypeError:
        return None


def _with_returned_metric(call: Call, name: str, unit: str, workload: Workload) -> Workload:
    """A benchmark whose figure is what it returns."""
    latest: List[Any] = [None]

    def keep() -> None:
        latest[0] = call()

    def read() -> Dict[str, Any]:
        try:
            value = float(latest[0])
        except (TypeError, ValueError):
            raise Refusal("it returned {!r:.60}, not a number".format(latest[0])) from None
        if not 0 < value < math.inf:
            raise Skip("it returned {:g}, and only figures above zero can be compared".format(value))
        return {"metrics": {name: [value]}}

    return workload._replace(call=keep, read=read, metrics={name: unit}, timed=False, repeatable=False)


def _size_of(call: Call) -> Call:
    """Measure the bytes that a shallow copy of the result adds. This leaves out what the two objects share."""
    try:
        asizeof = importlib.import_module("pympler.asizeof").asizeof
    except ImportError:
        raise Skip("a mem_ benchmark needs the package pympler in the cell") from None

    def size() -> Any:
        result = call()
        return asizeof([result, copy.copy(result)]) - asizeof([result, result])

    return size


def _adapted_to_kind(entry: Entry, workload: Workload) -> Workload:
    call = workload.call
    if entry.kind == "track":
        return _with_returned_metric(call, "value", str(entry.attribute("unit", "unit")), workload)
    if entry.kind == "mem":
        return _with_returned_metric(_size_of(call), "size", "B", workload)
    if entry.kind == "peakmem":
        return workload._replace(read=dict, metrics={"peak_memory": "B"}, timed=False, repeatable=False)
    if entry.kind == "timeraw":
        from ..new_process import timed_in_new_process

        code = call()
        os.environ.update({str(key): str(value) for key, value in entry.attribute("env", {}).items()})
        code, setup = code if isinstance(code, tuple) else (code, "")
        timed = timed_in_new_process(code, setup, entry.attribute("number") or 1)
        return workload._replace(call=timed, calls=None, self_timed=True, launcher=True)
    return workload


def load(benchmark: Dict[str, Any]) -> Workload:
    module_name, owner, name, index = benchmark["address"]
    entry, params = Entry(import_benchmarks(benchmark["target"], module_name), owner, name), benchmark["params"]
    values = entry.combinations()[index]
    if values in list(entry.attribute("skip_params", ())):
        raise Skip("these parameters are among its skip_params")
    settings: Dict[str, Any] = dict(zip(map(str, entry.attribute("param_names", ())), entry.labels()[index]))
    if entry.hooks("setup_cache"):
        from .asv_setup_cache import cached_values

        values = (*cached_values(entry, benchmark), *values)
    setups, teardowns = ([_bound(each, values, params) for each in entry.hooks(hook)] for hook in ("setup", "teardown"))
    call = _bound(entry.function, values, params)
    settings.update(item for step in (*setups, call) for item in getattr(step, "keywords", {}).items())
    hooks = Hooks(setups, teardowns[::-1], settings)
    try:
        hooks.set_up()
    except NotImplementedError as error:
        raise Skip(str(error) or "its setup raised NotImplementedError") from None
    number = int(entry.attribute("number", 0))  # read now, since `setup` may set it
    workload = Workload(call, settings, teardown=hooks.tear_down, calls=number or None)
    if entry.kind != "time":
        return _adapted_to_kind(entry, workload._replace(call=lambda: lazy.finish(call())))
    timer = _timer(entry)
    if timer:
        settings["timer"] = getattr(timer, "__name__", type(timer).__name__)
    once = benchmark.get("setup_once", False)
    prepare = hooks.before_each_call(number, once)
    return lazy.finishing(workload._replace(prepare=prepare, timer=timer, repeats_setup=bool(setups) and not once))
