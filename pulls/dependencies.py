"""A project's dependencies, from whichever of its files state them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import marker_of, with_marker
from bumpbench.matrix.requirements import Wanted, exact_version, name_of

from .formats.interface import Ask, Recipe
from .formats.pip_files import CONSTRAINTS
from .formats.registry import ENVIRONMENTS, FORMATS, format_by_name, format_of
from .pythons import VERSION_FILE
from .tools import Tools

# The files that state a project's dependencies by convention, the most exact first.
USUAL = (*(each.usual[0] for each in FORMATS if each.usual), "setup.cfg", "setup.py")


@contextmanager
def wrong_types_refused(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError) as error:  # a value of the wrong type in the user's file
        raise BadInput(f"the dependencies of {path} cannot be read ({error!r}).") from None


def read_file(path: Path, tools: Tools, extras: Collection[str] = (), folder: Path | None = None) -> Wanted:
    """`folder` is the one in which the project is installed."""
    with wrong_types_refused(path):
        return format_of(path).read(path, Ask(tools, folder or path.parent, extras))


def read_recipe(folder: Path, recipe: Recipe, extras: Collection[str], tools: Tools) -> Wanted:
    """Files that do not exist are skipped. Each overrules those before it, and a chosen environment overrules all."""
    whole, files = Wanted(), [name for name in recipe if (folder / name).exists()]
    for name in files:
        wanted = read_file(folder / name, tools, extras, folder)
        if name == CONSTRAINTS:
            whole.extend(wanted)
        else:
            whole = layered(whole, wanted)
    # An extra or a group may be in a file that is not installed from, as in a setup.py beside requirements.txt.
    left = {each for each in extras if ":" not in each}
    for name in dict.fromkeys((*files, *USUAL)):
        offered = Ask(tools, folder, left).among(_choices(folder / name)) if left else ()
        left -= set(Ask(tools, folder, offered).among(left))
        if offered and name not in files:
            whole = layered(read_file(folder / name, tools, offered, folder), whole)
    for tool in ENVIRONMENTS:
        if tool.chosen(extras) and (path := tool.settings_file(folder)):
            with wrong_types_refused(path):
                whole = layered(whole, tool.read(path, Ask(tools, folder, extras)))
    return whole


def _excludes(one: str, other: str) -> bool:
    """Whether one of two requirements for a package is for a release that the other does not allow."""
    with suppress(InvalidRequirement):
        for pin, bound in ((one, other), (other, one)):
            if (version := exact_version(pin.partition(";")[0])) and "*" not in pin:
                return not Requirement(bound).specifier.contains(version, prereleases=True)
    return False


def without_version(entry: str) -> str:
    """A path or a URL stays as it is."""
    if not name_of(entry) or "://" in entry:
        return entry
    need = Requirement(entry)
    return with_marker(need.name + (f"[{','.join(sorted(need.extras))}]" if need.extras else ""), marker_of(entry))


def layered(lower: Wanted, upper: Wanted) -> Wanted:
    """Both, with the versions of `upper` where the two disagree."""
    above: dict[str | None, list[str]] = {}
    for entry in (*upper.packages, *upper.constraints):
        above.setdefault(name_of(entry), []).append(entry)

    def yields(entry: str) -> bool:
        return any(_excludes(entry, other) for other in above.get(name_of(entry), ()))

    whole = replace(
        lower,
        packages=[without_version(each) if yields(each) else each for each in lower.packages],
        constraints=[each for each in lower.constraints if not yields(each)],
        force=[each for each in lower.force if not yields(each)],
    )
    whole.extend(upper)
    return whole


def is_dependency_file(name: str) -> bool:
    return format_by_name(name) is not None or Path(name).name == VERSION_FILE


def _choices(path: Path) -> list[str]:
    file_format = format_by_name(path.name)
    with wrong_types_refused(path):
        return file_format.choices(path) if file_format and path.is_file() else []


def choices(folder: Path) -> Iterator[str]:
    """The project's extras and groups. Those of setup.py come last, since it may have to be run."""
    return (choice for name in USUAL for choice in _choices(folder / name))


def known_choices(folder: Path) -> list[str]:
    """Those that can be read. A setup.py that is neither used nor changed need not run here."""
    names: list[str] = []
    with suppress(BadInput):
        names += choices(folder)
    return list(dict.fromkeys(names))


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
