"""A project's dependencies, from whichever of its files state them."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import Wanted, name_of

from .formats.interface import FromWorkingFolder, HasChoices, Recipe
from .formats.registry import ENVIRONMENTS, FORMATS, format_by_name, format_of

# The files that state a project's dependencies by convention, the most exact first.
USUAL = tuple(each.usual[0] for each in FORMATS if each.usual)


@contextmanager
def wrong_types_refused(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError) as error:  # a value of the wrong type in the user's file
        raise BadInput(f"the dependencies of {path} cannot be read ({error!r}).") from None


def read_file(path: Path, extras: Collection[str] = (), folder: Path | None = None) -> Wanted:
    """`folder` is the one in which the project is installed."""
    with wrong_types_refused(path):
        file_format = format_of(path)
        if folder and isinstance(file_format, FromWorkingFolder):
            return file_format.read_from(folder, path)
        return file_format.read(path, extras)


def read_recipe(folder: Path, recipe: Recipe, extras: Collection[str]) -> Wanted:
    """Files that do not exist are skipped. An environment that `extras` chooses overrules their versions."""
    whole = Wanted()
    for wanted in (read_file(folder / name, extras, folder) for name in recipe if (folder / name).exists()):
        whole.extend(wanted)
    for tool in ENVIRONMENTS:
        if tool.chosen(extras) and (path := tool.settings_file(folder)):
            with wrong_types_refused(path):
                _overrule(whole, tool.read(path, extras))
    return whole


def _overrule(whole: Wanted, by: Wanted) -> None:
    versioned = {name_of(each) for each in (*by.packages, *by.constraints) if re.search("[<>=@]", each.split(";")[0])}
    for entries in (whole.packages, whole.constraints, whole.force):
        entries[:] = [each for each in entries if name_of(each) not in versioned - {None}]
    whole.extend(by)


def is_dependency_file(name: str) -> bool:
    return format_by_name(name) is not None


def choices(folder: Path) -> Iterator[str]:
    """The project's extras and groups. Those of setup.py come last, since it may have to be run."""
    for name in (*USUAL, "setup.cfg", "setup.py"):
        file_format = format_by_name(name)
        if isinstance(file_format, HasChoices) and (folder / name).is_file():
            yield from file_format.choices(folder / name)
    for tool in ENVIRONMENTS:
        if path := tool.settings_file(folder):
            yield from tool.choices(path)


def usual_recipe(folder: Path) -> Recipe:
    return next(recipes(folder, ()), ())


def recipes(folder: Path, changed: Sequence[str]) -> Iterator[Recipe]:
    """The ways in which the project might be installed, the most exact first. Other files count once they change."""
    found = [each.usual for each in FORMATS if each.usual and (folder / each.usual[0]).is_file()]
    yield from found
    usual = found[0] if found else ()
    # A compiled file comes before the .in file that it was made from, and the top folder before deeper ones.
    for name in sorted(changed, key=lambda name: (name.endswith(".in"), name.count("/"), name)):
        file_format = format_by_name(name)
        if file_format and (recipe := file_format.recipe_for(name, usual)):
            yield recipe
