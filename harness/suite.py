"""The user's benchmarks: ``time_*`` functions and methods in a file or folder, as asv spells them."""

import functools
import importlib
import importlib.machinery
import importlib.util
import inspect
import itertools
import os
import re
import sys
import traceback
import types
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence, Tuple

from .devices import lacks_gpu
from .protocol import Skip
from .workload import Workload

TIMED = re.compile(r"time_|Time[A-Z_]")


def _import(path: str, module: str) -> Any:
    """Import a file, or a module of a folder, so that it finds its neighbours as it would when run."""
    folder, name = os.path.split(path)
    os.chdir(folder)
    if folder not in sys.path:
        # Last for a folder: its parent is often the checkout of a package whose installed releases are compared.
        sys.path.insert(len(sys.path) if module else 0, folder)
    name = re.sub(r"\W", "_", name if module else os.path.splitext(name)[0])
    if not module:
        name = name if name not in sys.modules and not _installed(name, folder) else "bumpbench_" + name
        return _execute(name, path, None)
    package = name if not _installed(name, folder) else "bumpbench_" + name
    if package not in sys.modules:
        initial = os.path.join(path, "__init__.py")
        if os.path.exists(initial):
            _execute(package, initial, [path])
        else:
            sys.path.insert(0, path)
            sys.modules[package] = types.ModuleType(package)
            sys.modules[package].__path__ = [path]
    return importlib.import_module(package + "." + module)


def _installed(name: str, folder: str) -> bool:
    return importlib.machinery.PathFinder.find_spec(name, [entry for entry in sys.path if entry != folder]) is not None


def _execute(name: str, path: str, search: Optional[List[str]]) -> Any:
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader, submodule_search_locations=search)
    assert spec
    sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _module_names(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield ""
    for folder, folders, files in os.walk(path):
        folders[:] = sorted(name for name in folders if name.isidentifier() and name != "__pycache__")
        if "pyvenv.cfg" in files:
            folders[:] = []
        for file in sorted(files):
            if file.endswith(".py") and not file.startswith(("__", ".")) and file not in ("setup.py", "noxfile.py"):
                yield os.path.relpath(os.path.join(folder, file[:-3]), path).replace(os.sep, ".")


def _members(module: Any) -> Iterator[Tuple[str, str]]:
    for name, value in list(vars(module).items()):
        if inspect.isclass(value) and not name.startswith("_") and not inspect.isabstract(value):
            for method in dir(value):
                if TIMED.match(method) and inspect.isfunction(getattr(value, method, None)):
                    yield name, method
        elif TIMED.match(name) and callable(value) and not inspect.isbuiltin(value):  # not `from time import time_ns`
            yield "", name


def _attribute(sources: Sequence[Any], name: str, default: Any = None) -> Any:
    return next((getattr(source, name) for source in sources if hasattr(source, name)), default)


def _sources(function: Any, owner: Any, module: Any) -> List[Any]:
    """Where asv's attributes may stand. A module's variable counts only where it has the shape of one."""
    shapes = {"timeout": (int, float), "warmup_time": (int, float), "number": (int,), "params": (list, tuple)}
    settings = {name: vars(module)[name] for name, kinds in shapes.items() if type(vars(module).get(name)) in kinds}
    if not set(inspect.signature(function).parameters) - {"self"}:
        settings.pop("params", None)
    return [function, owner, types.SimpleNamespace(**settings)]


def _finishing(call: Callable[[], Any], function: Any) -> Callable[[], Any]:
    """Calling a generator or a coroutine function runs none of its body."""
    if inspect.isgeneratorfunction(function):
        return lambda: list(call())
    if not (inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)):
        return call
    import asyncio

    async def drained() -> List[Any]:
        return [item async for item in call()]

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    start = drained if inspect.isasyncgenfunction(function) else call
    return lambda: loop.run_until_complete(start())


def _combinations(sources: Sequence[Any]) -> List[Tuple[Any, ...]]:
    params = list(_attribute(sources, "params", ()))
    if params and not isinstance(params[0], (list, tuple)):
        params = [params]
    return list(itertools.product(*params))


def discover(path: str) -> List[Dict[str, Any]]:
    """Each entry has the benchmark's ``name`` and either its ``address`` for ``load`` or an ``error``."""
    found: List[Dict[str, Any]] = []
    for module_name in _module_names(path):
        try:
            module = _import(path, module_name)
        except Exception as error:
            if not module_name:
                raise
            reason = "{}: {}".format(type(error).__name__, error)
            status, reason = ("skipped", "no GPU") if lacks_gpu(error) else ("failed", reason)
            found.append({"name": module_name, "status": status, "error": reason, "log": traceback.format_exc()})
            continue
        for owner, function in _members(module):
            holder = getattr(module, owner) if owner else module
            sources = _sources(getattr(holder, function), holder if owner else None, module)
            labels: List[str] = []
            for index, values in enumerate(_combinations(sources)):
                label = "({})".format(", ".join(re.sub(r" at 0x\w+", "", repr(v)) for v in values)) if values else ""
                labels.append(label if label not in labels else "{} #{}".format(label, index))
                found.append(
                    {
                        "name": ".".join(filter(None, (module_name, owner, function))) + labels[-1],
                        "address": [module_name, owner, function, index],
                        "timeout": _attribute(sources, "timeout"),
                        "warmup": _attribute(sources, "warmup_time"),
                    }
                )
    return found


def _bound(function: Callable[..., Any], values: Sequence[Any], params: Dict[str, Any]) -> Callable[[], Any]:
    """Bind asv's values by position, and the matrix's parameters by name where the function takes them."""
    accepted = list(inspect.signature(function).parameters.values())
    takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in accepted)
    names = {parameter.name for parameter in accepted[len(values) :]}
    keywords = {key: value for key, value in params.items() if takes_any or key in names}
    values = values if accepted else ()
    return functools.partial(function, *values, **keywords) if values or keywords else function


def load(benchmark: Dict[str, Any]) -> Workload:
    module_name, owner, name, index = benchmark["address"]
    module = _import(benchmark["target"], module_name)
    instance = getattr(module, owner)() if owner else None
    function = getattr(instance if owner else module, name)
    sources = _sources(function, instance, module)
    values = _combinations(sources)[index]

    def hooks(hook: str) -> List[Callable[[], Any]]:
        found = (getattr(source, hook, None) for source in (module, instance, function))
        return [_bound(each, values, benchmark["params"]) for each in found if callable(each)]

    setups, teardowns = hooks("setup"), hooks("teardown")[::-1]

    def run(steps: List[Callable[[], Any]]) -> None:
        for step in steps:
            step()

    try:
        run(setups)
    except NotImplementedError as error:
        raise Skip(str(error) or "its setup raised NotImplementedError") from None
    call = _bound(function, values, benchmark["params"])
    settings = {key: value for step in (*setups, call) for key, value in getattr(step, "keywords", {}).items()}
    consumes_input = _attribute(sources, "number") == 1
    return Workload(
        _finishing(call, function),
        settings,
        prepare=functools.partial(run, teardowns + setups) if consumes_input else None,
        teardown=functools.partial(run, teardowns),
    )
