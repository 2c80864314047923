"""The ways of installing a project that a branch may have changed: its files, extras, groups and environments."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bumpbench.matrix.conda import conda_name
from bumpbench.matrix.requirements import Wanted, exact_version, name_of
from bumpbench.matrix.text import any_text

from .change import Trees
from .code import ASIDE, Code
from .dependencies import is_dependency_file, known_choices, recipes, usual_recipe
from .formats.interface import Recipe
from .formats.locks import is_universal, locked
from .formats.pip_files import Requirements
from .formats.registry import ENVIRONMENTS, format_by_name
from .minimums import ranges
from .needs import Needs, read_with
from .projects import read_project
from .tools import Tools

INCLUDE = re.compile(r"(?<![\w-])(?:-[rc]|--requirement|--constraint)[ =]*(\S+)")
# A package's name, and a requirement for it that only one side has.
Asked = set[tuple[str, str]]


@dataclass(frozen=True)
class Way:
    name: str
    recipe: Recipe
    extras: tuple[str, ...] = ()
    # The base's, where an environment has another name there.
    old_extras: tuple[str, ...] | None = None
    # Whether its name says that it is for something else, such as the manual.
    is_aside: bool = False


@dataclass(frozen=True)
class Sides:
    old: Wanted
    new: Wanted

    @property
    def asked(self) -> Asked:
        """A changed path, index or option has no package's name."""
        return _entries(self.old) ^ _entries(self.new)

    @property
    def pinned(self) -> set[str]:
        return set(_pins(self.new))

    def held_by(self, own: "Sides") -> Asked:
        """The ranges that the project's own pins meet on their side. Such a change installs nothing else."""
        return {
            (name, entry)
            for side, pins in ((self.old, _pins(own.old)), (self.new, _pins(own.new)))
            for name, entry in _entries(side)
            if name in pins and any(each.contains(pins[name], prereleases=True) for each in ranges([entry]).values())
        }


def _pins(wanted: Wanted) -> dict[str, str]:
    entries = (each.partition(";")[0] for each in (*wanted.constraints, *wanted.packages))
    return {name_of(each) or "": version for each in entries if (version := exact_version(each))}


def _entries(wanted: Wanted) -> Asked:
    return {
        *((name_of(each) or "", each) for each in (*wanted.packages, *wanted.constraints, *wanted.force)),
        *((conda_name(spec), spec) for spec in wanted.conda),
        *((name_of(key) or "", place) for key, place in wanted.sources.items()),
        *(("", str(each)) for each in (*wanted.options, *wanted.channels, *wanted.variables.items())),
        *wanted.pins.items(),
    }


def read_sides(trees: Trees, way: Way, needs: Needs, tools: Tools) -> Sides:
    # A branch may bring the project's first lock, drop it, or move to another tool.
    recipe, before, after = way.recipe, usual_recipe(trees.old), usual_recipe(trees.new)
    if before and after and recipe[: len(after)] == after:
        recipe = (*before, *recipe[len(after) :])
    elif not any((trees.old / name).exists() for name in recipe):
        recipe = before
    old = read_with(trees.old, recipe, way.extras if way.old_extras is None else way.old_extras, needs, tools)
    return Sides(trees.in_present(old), read_with(trees.new, way.recipe, way.extras, needs, tools))


def _names_any(text: str, changed: Collection[str]) -> bool:
    return any(name in text for name in changed)


def _is_touched(path: Path, changed: Collection[str]) -> bool:
    """Whether the file has changed, or names one that has."""
    return path.name in changed or (path.suffix != ".lock" and _names_any(any_text(path), changed))


def _including(changed: Sequence[str], code: Code) -> Iterator[str]:
    """The requirements files that include a changed file whose own name does not say what it is."""
    unknown = {name for name in changed if not is_dependency_file(name)}
    for path in code.files if unknown else ():
        if isinstance(format_by_name(str(path)), Requirements):
            text = any_text(code.folder / path)
            if unknown & {os.path.normpath(path.parent / name) for name in INCLUDE.findall(text)}:
                yield str(path)


def _files(own: Way, changed: Sequence[str], code: Code) -> Iterator[Way]:
    changed = [*changed, *_including(changed, code)]
    # A changed lock is what the project installs, whatever else the file that it is made from allows.
    made_from = ("pyproject.toml", "Pipfile") if any(".lock" in name for name in {*own.recipe} & {*changed}) else ()
    for recipe in dict.fromkeys(recipes(code.folder, changed)):
        name = next((name for name in recipe if name not in own.recipe), None) if recipe[0] not in made_from else None
        if name and (code.folder / name).exists() and (name in changed or _is_touched(code.folder / name, changed)):
            yield Way(name, recipe, own.extras, is_aside=code.is_aside(Path(name)))


def _environments(own: Way, changed: Sequence[str], trees: Trees, tools: Tools) -> Iterator[Way]:
    for tool in ENVIRONMENTS:
        path = tool.settings_file(trees.new)
        if not path or tool.chosen(own.extras) or not _is_touched(path, changed):
            continue
        before, after = (tool.in_folder(tree, tools) for tree in (trees.old, trees.new))
        gone = [name for name in before if name not in after]
        for name in after:
            earlier = name if name in before or not gone else gone.pop(0)  # `django42` may have become `django52`
            text = str(after[name])
            if text == str(before.get(earlier)).replace(str(trees.old), str(trees.new)) and not _names_any(
                text, changed
            ):
                continue
            is_aside = bool(ASIDE.fullmatch(name.partition(":")[2]))
            yield Way(f"{name} in {path.name}", own.recipe, (*own.extras, name), (*own.extras, earlier), is_aside)


def group_ways(own: Way, changed: Collection[str], trees: Trees) -> Iterator[Way]:
    """The extras and groups that may have changed. In a workspace, the lock lies above the project."""
    files = [name for name in changed if "/" not in name.replace("../", "") and is_dependency_file(name)]
    before, after = read_project(trees.old), read_project(trees.new)
    for name in known_choices(trees.new) if files else ():
        is_same = files == ["pyproject.toml"] and before.added_by([name]) == after.added_by([name]) != []
        if name not in own.extras and not is_same:
            yield Way(f"{name} in {files[-1]}", own.recipe, (*own.extras, name), is_aside=bool(ASIDE.fullmatch(name)))


def moved_in_lock(own: Way, trees: Trees) -> set[str] | None:
    """In any of its groups. None if the project has no such lock."""
    paths = [tree / name for tree in (trees.old, trees.new) for name in own.recipe[:1]]
    if not (paths and all(map(is_universal, paths))):
        return None
    before, after = ({(name_of(each["name"]) or "", str(each)) for each in locked(path)} for path in paths)
    return {name for name, _ in before ^ after}


def other_ways(own: Way, changed: Sequence[str], trees: Trees, code: Code, tools: Tools) -> list[Way]:
    """Besides the project's own: each changed file, then each environment of tox and Hatch."""
    return [*_files(own, changed, code), *_environments(own, changed, trees, tools)]
