"""Keeps released modules and names importable after they have moved. The table is `aliases.toml`."""

import importlib
import sys
import tomllib
from collections.abc import Sequence
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType

PREFIX = "bumpbench."


@cache
def _table() -> dict[str, dict[str, str]]:
    """By a released module: where each of its names is now. `*` is the module that has the rest."""
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _place(module: str, name: str) -> tuple[ModuleType, str]:
    """The module that has the name now, and what it is called there."""
    moves = _table()[module.removeprefix(PREFIX)]
    target = moves.get(name) or (None if name.startswith("__") else moves.get("*"))
    if target is None:
        raise AttributeError(f"module '{module}' has no attribute '{name}'")
    successor, _, new_name = target.partition(":")
    return importlib.import_module(PREFIX + successor), new_name or name


def _moved(module: str, name: str) -> object:
    return getattr(*_place(module, name))


class _GoneModule(ModuleType):
    """Stands for a module that no longer exists. Reading and setting a name reach its new place."""

    def __getattr__(self, name: str) -> object:
        if name == "__all__":
            names = {*_table()[self.__name__.removeprefix(PREFIX)], *vars(_place(self.__name__, "*")[0])}
            return [each for each in names if each[0] not in "_*"]
        return _moved(self.__name__, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("__"):
            super().__setattr__(name, value)
        else:
            setattr(*_place(self.__name__, name), value)


class _GoneLoader(SourceFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _GoneModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


class _KeptLoader(SourceFileLoader):
    """For a module that still exists, but has lost some names."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["__getattr__"] = partial(_moved, module.__name__)


class Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(PREFIX) or name.removeprefix(PREFIX) not in _table():
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            return ModuleSpec(name, _GoneLoader(name, __file__))
        spec.loader = _KeptLoader(name, spec.origin)
        return spec


def install() -> None:
    sys.meta_path.insert(0, Finder())
