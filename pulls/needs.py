"""What tests and benchmarks need besides the project. Whole lists are chosen, so each package keeps its source."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bumpbench.matrix.development_tools import BESIDE_TESTS
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import Wanted, name_of

from .code import Code
from .dependencies import known_choices, layered, read_file, read_recipe, usual_recipe
from .formats.pip_files import Requirements
from .formats.registry import ENVIRONMENTS, format_by_name
from .projects import read_project
from .tools import Tools

# The name of an extra, a group or an environment, and the path of a requirements file.
TEST_CHOICE = re.compile(r"(unit-?|py|hatch:(hatch-)?)?test(s|ing)?", re.IGNORECASE)
TEST_LIST = re.compile(r"(\b|_)test(s|ing)?(\b|_)")
DEVELOPMENT_LIST = re.compile(r"(\b|_)(dev(el|elop|elopment)?|local)(\b|_)")


@dataclass(frozen=True)
class Needs:
    # Extras, groups, environments and requirements files.
    lists: tuple[str, ...] = ()
    # The packages that only these bring, and those of them that are left out unless another package asks for them.
    added: frozenset[str] = frozenset()
    spare: frozenset[str] = frozenset()

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(name for name in self.lists if isinstance(format_by_name(name), Requirements))

    def sparing_none_of(self, names: Collection[str]) -> "Needs":
        """For the packages that the user asks for by name."""
        return replace(self, added=self.added.difference(names), spare=self.spare.difference(names))


def names_in(entries: Collection[str]) -> set[str]:
    return set(filter(None, map(name_of, entries)))


def read_with(folder: Path, recipe: Sequence[str], extras: Sequence[str], needs: Needs, tools: Tools) -> Wanted:
    """The project's own versions overrule those of a file or an environment that was only added for the tests."""
    environments = [name for name in needs.lists if ":" in name]
    groups = [name for name in needs.lists if name not in (*environments, *needs.files)]
    own = read_recipe(folder, tuple(recipe), [*extras, *groups], tools)
    return layered(read_recipe(folder, needs.files, environments, tools), own)


def declared_lists(code: Code, tools: Tools) -> dict[str, set[str]]:
    """The packages of each extra, group and requirements file that lies near the project's top."""
    project = read_project(code.folder)
    lists = {name: names_in(project.added_by([name])) for name in project.choices}
    for path in code.files:
        is_near = len(path.parts) <= 2 or path.parts[0] == "requirements"
        if is_near and not code.is_aside(path) and isinstance(format_by_name(str(path)), Requirements):
            with suppress(BadInput):
                lists[str(path)] = names_in(read_file(code.folder / path, tools, folder=code.folder).packages)
    return {name: packages for name, packages in lists.items() if name not in usual_recipe(code.folder)}


def completed(code: Code, chosen: Sequence[str], imported: Collection[str], tools: Tools) -> Needs:
    """Add the shortest list that has each imported package, for that package alone."""
    folder, recipe, lists = code.folder, usual_recipe(code.folder), declared_lists(code, tools)

    def installed(needs: Needs) -> set[str]:
        return names_in(read_with(folder, recipe, (), needs, tools).packages)

    needs, extras = Needs(tuple(chosen)), read_project(folder).extras
    had, spare = installed(needs), set[str]()
    for package in sorted(set(imported) - had):
        having = [name for name in lists if package in lists[name]]
        if having and set(having).isdisjoint(needs.lists):
            name = min(having, key=lambda name: (name not in extras, name.endswith(".in"), len(lists[name])))
            needs = replace(needs, lists=(*needs.lists, name))
            spare |= {each for each in lists[name] - had if name not in extras and not each.startswith("pytest")}
    added = installed(needs) - installed(Needs())
    spare |= set(filter(BESIDE_TESTS.fullmatch, added))
    return replace(needs, added=frozenset(added), spare=frozenset(spare & added - code.imported - set(imported)))


def _environments(code: Code, tools: Tools) -> list[str]:
    for tool in reversed(ENVIRONMENTS):
        with suppress(BadInput):  # a project may keep settings that its tool no longer reads
            if names := list(tool.in_folder(code.folder, tools)):
                return [next(filter(TEST_CHOICE.fullmatch, names), names[0])]
    return []


def needs_of_tests(code: Code, tools: Tools) -> Needs:
    """The lists that are named for the tests, and the group `dev`, which uv, Poetry and PDM install unasked."""
    offered, lists = known_choices(code.folder), declared_lists(code, tools)

    def likeliest(names: Collection[str]) -> list[str]:
        ranked = sorted(names, key=lambda name: ("pytest" not in lists[name], name.endswith(".in"), len(lists[name])))
        return ranked[:1]

    chosen = list(filter(TEST_CHOICE.fullmatch, offered))
    chosen += [] if chosen else likeliest([name for name in lists if TEST_LIST.search(name)])
    if not chosen and "hatch" in (tool.tool for tool in ENVIRONMENTS if tool.settings_file(code.folder)):
        chosen += filter(TEST_CHOICE.fullmatch, _environments(code, tools))
    if "dev" in offered and not (chosen and "dev" in read_project(code.folder).extras):
        chosen.append("dev")
    chosen = chosen or likeliest([name for name in lists if DEVELOPMENT_LIST.search(name) or "pytest" in lists[name]])
    return completed(code, chosen or _environments(code, tools), code.imported_by(code.tests), tools)
