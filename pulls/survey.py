"""Sorting a branch's changed files: those to measure, those for something else, and those that cannot be measured."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bumpbench.matrix.dockerfiles import is_dockerfile, read_dockerfile
from bumpbench.matrix.errors import BadInput

from .change import Trees
from .choice import Choosing
from .code import Code
from .dependencies import is_dependency_file, usual_recipe
from .dockerfiles import Branch, has_base_image, may_run_python
from .formats.registry import ENVIRONMENTS
from .projects import read_project
from .pythons import VERSION_FILE, named_python
from .scripts import feeds_setup, moved_versions
from .suspects import only_named_so, unreadable
from .tools import Tools
from .unread import moved_pins, unread_changes

BUILDS_RUST = re.compile(rb"maturin|setuptools.rust|\bcargo\b|pyo3|cdylib")
MEND = "give a command that installs it with --install CMD, or check out the base beside it and use `compare OLD NEW`."


@dataclass(frozen=True)
class Survey:
    changed: tuple[str, ...]
    # Changes that the benchmarks do not run on, and changes that may matter but would be the same on both sides.
    elsewhere: tuple[str, ...]
    unmeasured: tuple[str, ...]
    unreadable: tuple[str, ...]


def _only_renamed(changed: Sequence[str], trees: Trees) -> set[str]:
    """Both names of each dependency file that has moved with its content unchanged."""

    def only_in(tree: Path, other: Path) -> dict[bytes, str]:
        names = (name for name in changed if is_dependency_file(name) and not (other / name).exists())
        return {(tree / name).read_bytes(): name for name in names if (tree / name).is_file()}

    gone, fresh = only_in(trees.old, trees.new), only_in(trees.new, trees.old)
    return {names[content] for content in gone.keys() & fresh.keys() for names in (gone, fresh)}


def _is_sample(name: str, code: Code) -> bool:
    """A dependency file in a folder such as examples. It may be damaged, and counts by what it moves."""
    return code.is_aside(Path(name)) and is_dependency_file(name) and Path(name).name != VERSION_FILE


def _is_elsewhere(name: str, trees: Trees, code: Code) -> bool:
    path = trees.new / name
    if is_dockerfile(name) and has_base_image(path):
        return not may_run_python(read_dockerfile(path, trees.new), trees.new)
    if path.name == "Cargo.lock" and path.parent != trees.new:
        settings = (path.with_name("Cargo.toml"), trees.new / "pyproject.toml", trees.new / "setup.py")
        return not any(each.is_file() and BUILDS_RUST.search(each.read_bytes()) for each in settings)
    if not code.is_aside(Path(name)) or _is_sample(name, code):
        return False
    return bool(unreadable([name], trees.new, trees.old) or any(unread_changes(trees.old, trees.new, [name])))


def _environment_pythons(changed: Sequence[str], trees: Trees, tools: Tools) -> Iterator[str]:
    for tool in ENVIRONMENTS:
        if (path := tool.settings_file(trees.new)) and path.name in changed:
            defaults = (next(iter(tool.in_folder(tree, tools).values()), None) for tree in (trees.old, trees.new))
            if len({each.python for each in defaults if each}) > 1:
                yield f"the Python of {tool.tool} in {path.name}"


def survey(trees: Trees, branch: Branch, code: Code, tools: Tools) -> Survey:
    changed = [str(path.relative_to(trees.new)) for path in branch.changed if path.is_relative_to(trees.new)]
    renamed = _only_renamed(changed, trees)
    changed = [name for name in changed if name not in renamed and not only_named_so(name, (trees.old, trees.new))]
    if "setup.py" not in changed and feeds_setup(trees.old, trees.new, changed):
        changed.append("setup.py")
    elsewhere = [name for name in changed if _is_elsewhere(name, trees, code)]
    (_, before), (file, after) = named_python(trees.old), named_python(trees.new)
    measured = [file] if before and before != after else []
    others = [name for name in changed if name not in (*elsewhere, *measured)]
    moved = (path.relative_to(trees.new) for path in branch.base.moved_submodules() if path.is_relative_to(trees.new))
    unmeasured = (
        *(f"the submodule {path}" for path in moved if not trees.base_code),
        *unread_changes(
            trees.old,
            trees.new,
            [name for name in others if not _is_sample(name, code)],
        ),
        *_environment_pythons(others, trees, tools),
    )
    return Survey(tuple(changed), tuple(elsewhere), unmeasured, tuple(unreadable(others, trees.new, trees.old)))


def check_nothing_was_missed(found: Survey, trees: Trees, branch: Branch) -> None:
    """Before `pr` says that there is nothing to measure."""
    if found.unmeasured:
        raise BadInput(f"the branch changes {found.unmeasured[0]}, and `pr` cannot measure that: {MEND}")
    if found.unreadable:
        raise BadInput(
            f"{found.unreadable[0]} has changed and looks like a dependency file, but bumpbench cannot read it by its "
            f"name. Name a requirements file or a conda environment with --file. Otherwise {MEND}"
        )
    outside = [path for path in branch.changed if not path.is_relative_to(trees.new)]
    elsewhere = [path for path in outside if is_dependency_file(str(path)) or unreadable([str(path)], trees.new)]
    is_above = any(path.parent in trees.new.parents for path in elsewhere)
    states_none = usual_recipe(trees.new)[:1] == ("pyproject.toml",) and not read_project(trees.new).name
    if (elsewhere and not usual_recipe(trees.new)) or (is_above and states_none):
        raise BadInput(f"this folder has no dependency files, and {elsewhere[0]} has changed. Run `pr` in its folder.")


def check_pins_are_measured(
    found: Survey, trees: Trees, branch: Branch, code: Code, choosing: Choosing, is_installed: Callable[[str], bool]
) -> None:
    """No side is built from a noxfile, a script or a CI workflow. They may lie above a project in a subfolder."""
    names = {name for each in choosing.measured for name in each.names.split(", ")}
    above = (path for path in branch.changed if ".github" in path.parts or path.parent in trees.new.parents)
    places = [
        *((trees.old, trees.new, name) for name in found.changed if name not in names and not _is_sample(name, code)),
        *((trees.old_root, trees.root, str(path.relative_to(trees.root))) for path in above),
    ]
    done = {"python", read_project(trees.new).name, *choosing.moved} if places else set()
    for old, new, name in places:
        is_aside = code.is_aside(Path(name)) or (new != trees.new and ".github" not in name)
        left = choosing.counting(set(filter(None, moved_pins(old, new, name))) - choosing.moved, is_aside)
        left |= {each for each in moved_versions(old, new, name) - done if each and is_installed(each)}
        if left:
            raise BadInput(
                f"the branch changes the version of {min(left)} in {name}, and `pr` cannot measure that: {MEND}"
            )
