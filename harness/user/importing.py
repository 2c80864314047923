"""Importing the user's file, or the modules of their folder."""

import functools
import importlib
import importlib.machinery
import importlib.util
import os
import re
import sys
import types
from typing import Any, Iterator, List, Optional, Tuple


def import_benchmarks(path: str, module: str) -> Any:
    """Import a file, or a module of a folder, so that it finds its neighbours as it would when run."""
    imported, folder = _import_once(path, module)
    os.chdir(folder)
    return imported


@functools.lru_cache(maxsize=None)
def _import_once(path: str, module: str) -> Tuple[Any, str]:
    """The module, and the working folder that its import left."""
    return _import(path, module), os.getcwd()


def _import(path: str, module: str) -> Any:
    folder, name = os.path.split(path)
    os.chdir(folder)
    if folder not in sys.path:
        # A folder's parent goes last: it is often the checkout of a package, and must not hide the installed release.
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
    return importlib.import_module(package + re.sub(r"\.__init__$", "", "." + module))


def _installed(name: str, folder: str) -> bool:
    return importlib.machinery.PathFinder.find_spec(name, [entry for entry in sys.path if entry != folder]) is not None


def _execute(name: str, path: str, search: Optional[List[str]]) -> Any:
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader, submodule_search_locations=search)
    assert spec
    sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(sys.modules[name])
    return sys.modules[name]


def module_names(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield ""
    for folder, folders, files in os.walk(path):
        folders[:] = sorted(name for name in folders if name.isidentifier() and name != "__pycache__")
        if "pyvenv.cfg" in files:
            folders[:] = []
        for file in sorted(files):
            if (
                file.endswith(".py")
                and not file.startswith(".")
                and file not in ("setup.py", "noxfile.py", "__main__.py")
            ):
                yield os.path.relpath(os.path.join(folder, file[:-3]), path).replace(os.sep, ".")
