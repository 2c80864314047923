"""When two cells are the same cell. A new field of `Cell` is classified here, and nowhere else."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import fields

from .model import Cell

# These describe a cell without changing what it is.
ANNOTATIONS = ("status", "reason", "notes", "allow", "held")
DEFINING = tuple(field.name for field in fields(Cell) if field.name not in ANNOTATIONS)
# These apply when the cell runs, so they are no part of its lock.
RUN_TIME = ("env", "params")
# The system under the packages. A lock does not record it.
SYSTEM = ("base", "image", "apt", "dockerfile")
# How versions and files are chosen, beyond what the requirements say.
SOLVING = ("as_of", "options", "sources", "lowest")
# What a pull request can change about a cell.
DEPENDENCIES = ("python", "pins", "packages", "constraints", "force", "conda", "channels", *SOLVING, *SYSTEM)
# A difference in one of these can change the speed although every package is the same.
BESIDE_PACKAGES = (*RUN_TIME, *SYSTEM, "interpreter", "steps", "options")
# The order of their entries means nothing.
UNORDERED = ("conda", "packages", "constraints", "force")


def identity(cell: Cell, names: Iterable[str] = DEFINING) -> Hashable:
    """A key that is equal for two cells exactly when they agree in the named fields."""
    return tuple(_comparable(name, getattr(cell, name)) for name in names)


def _comparable(name: str, value: object) -> Hashable:
    if isinstance(value, Mapping):
        return frozenset(value.items())
    return frozenset(value) if name in UNORDERED and isinstance(value, tuple) else value
