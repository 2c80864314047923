"""Sorting a branch's changed files by what `pr` can do with them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bumpbench.matrix.dockerfiles import is_dockerfile, read_dockerfile

from .change import Trees
from .dependencies import is_dependency_file
from .dockerfiles import has_base_image
from .environment_changes import EnvironmentChange, environment_changes, including
from .formats.environments import Environments
from .formats.registry import ENVIRONMENTS, format_by_name
from .git import Base
from .pythons import VERSION_FILE
from .suspects import only_named_so
from .unread import has_inline_metadata, moved_pins, unread_changes
from .use import Use


@dataclass(frozen=True)
class Chosen:
    """What the options name to be measured."""

    files: Sequence[Path]
    extras: Sequence[str]
    images: bool


@dataclass(frozen=True)
class Survey:
    # The files among which to look for a way of installing the project.
    changed: tuple[str, ...]
    environments: tuple[EnvironmentChange, ...]
    # Changes to dependencies that the benchmarks do not run on.
    elsewhere: tuple[str, ...]
    # Changes that may matter, and yet would be the same on both sides.
    unmeasured: tuple[str, ...]
    # For each file that no side is built from, the packages that it moves and that the benchmarks run.
    unread_pins: Mapping[str, set[str]]


def _is_elsewhere(name: str, trees: Trees, use: Callable[[], Use]) -> bool:
    path = trees.new / name
    if is_dockerfile(name) and has_base_image(path):
        return not any(cell.dockerfile for cell in use().cells) and not use().runs_in(read_dockerfile(path, trees.new))
    if path.parent == trees.new:
        return False
    if path.name == VERSION_FILE:
        return use().is_apart(path.parent)
    if path.name == "Cargo.lock":
        return not use().may_build(path.parent)
    if is_dependency_file(name):
        return use().is_elsewhere(name)
    is_bump = has_inline_metadata(path) and any(unread_changes(trees.old, trees.new, [name]))
    return is_bump and not use().reaches(path.parent)


def _only_renamed(changed: Sequence[str], trees: Trees) -> set[str]:
    """Both names of each dependency file that has moved with its content unchanged."""

    def only_in(tree: Path, other: Path) -> dict[bytes, str]:
        names = (name for name in changed if is_dependency_file(name) and not (other / name).exists())
        return {(tree / name).read_bytes(): name for name in names if (tree / name).is_file()}

    gone, fresh = only_in(trees.old, trees.new), only_in(trees.new, trees.old)
    return {names[content] for content in gone.keys() & fresh.keys() for names in (gone, fresh)}


def survey(trees: Trees, changed: Sequence[str], base: Base, use: Callable[[], Use], choice: Chosen) -> Survey:
    """`use` is called only if a changed file needs it."""
    renamed = _only_renamed(changed, trees)
    changed = [name for name in changed if name not in renamed and not only_named_so(name, (trees.old, trees.new))]
    is_open = not (choice.files or choice.images)
    files = [name for name in changed if not isinstance(format_by_name(name), Environments)]
    elsewhere = [name for name in files if is_open and _is_elsewhere(name, trees, use)]
    settings = [name for name in changed if any(Path(name).name in tool.files for tool in ENVIRONMENTS)]
    settings = list(dict.fromkeys([*settings, *including(trees.new, changed)]))
    settings = [name for name in settings if name not in elsewhere and (is_open or trees.new / name in choice.files)]
    environments = environment_changes(use(), settings) if settings else []
    if any(tool.chosen(choice.extras) for tool in ENVIRONMENTS):
        environments = [replace(each, is_used=each.choice in choice.extras) for each in environments]
    used = [each for each in environments if each.is_used]
    pins = {name: moved_pins(trees.old, trees.new, name) for name in changed if is_open and name not in elsewhere}
    submodules = [path.relative_to(trees.new) for path in base.moved_submodules() if path.is_relative_to(trees.new)]
    return Survey(
        changed=tuple(name for name in files if name not in elsewhere),
        environments=tuple(each for each in used if "/" not in each.file),
        elsewhere=(*elsewhere, *(str(each) for each in environments if not each.is_used)),
        unmeasured=(
            *(f"the submodule {path}" for path in submodules),
            *unread_changes(trees.old, trees.new, [name for name in changed if name not in elsewhere]),
            *(f"the Python, commands or matrix of {each}" for each in used if each.is_unread),
            *(str(each) for each in used if "/" in each.file),
        ),
        unread_pins={name: run for name, moved in pins.items() if moved and (run := use().runs(moved))},
    )
