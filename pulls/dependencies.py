"""A project's dependencies, from whichever of its files state them."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import Wanted

from .formats.interface import HasChoices, Recipe
from .formats.registry import FORMATS, format_by_name, format_of

# The files that state a project's dependencies by convention, the most exact first.
USUAL = tuple(each.usual[0] for each in FORMATS if each.usual)
# Files that can change what a Python project installs. A change to one that no format reads is never "no change".
LOOKS_LIKE = re.compile(
    r"(^|/)([^/]*\.lock|"
    r"[^/]*conda[^/]*\.(ya?ml|txt)|[^/]*(conda|recipe)[^/]*/(meta|recipe)\.ya?ml|spack\.yaml"
    r"|(runtime|apt|reqs?|deps|dependencies)([-_.][^/]*)?\.txt|\.tool-versions|\.?mise\.toml|hatch\.toml|(uv|pixi)\.toml)$"
)
OTHER_LANGUAGES = ("yarn.lock", "bun.lock", "deno.lock", "Gemfile.lock", "composer.lock", "Podfile.lock", "Chart.lock")


# Such files can have any name, so their content gives them away.
CONDA_CONTENT = re.compile(rb"(?ms)\A(?=.*^dependencies:)(?=.*(^channels:|^ *- (python\b|pip\b|[\w.-]+[=>]=?\d)))")
CONTENTS = {
    (".yml", ".yaml"): CONDA_CONTENT,
    (".txt", ".in", ".pip"): re.compile(rb"\A(\s*[#-].*\n)*+\s*(@EXPLICIT|[\w.-]+(\[.*\])? ?[=>~]= ?\d)"),
    (".def",): re.compile(rb"(?mi)^Bootstrap:"),  # Apptainer's recipes
}


def _has_dependencies(path: Path) -> bool:
    pattern = next((pattern for suffixes, pattern in CONTENTS.items() if path.suffix in suffixes), None)
    return bool(pattern and path.is_file() and pattern.search(path.read_bytes()[:20_000]))


def read_file(path: Path, extras: Collection[str] = ()) -> Wanted:
    try:
        return format_of(path).read(path, extras)
    except (KeyError, TypeError, AttributeError) as error:  # a value of the wrong type in the user's file
        raise BadInput(f"the dependencies of {path} cannot be read ({error!r}).") from None


def read_recipe(folder: Path, recipe: Recipe, extras: Collection[str]) -> Wanted:
    """Files that do not exist are skipped."""
    whole = Wanted()
    for wanted in (read_file(folder / name, extras) for name in recipe if (folder / name).exists()):
        whole.extend(wanted)
    return whole


def is_dependency_file(name: str) -> bool:
    return format_by_name(name) is not None


def unreadable(changed: Sequence[str], folder: Path) -> list[str]:
    """The files that look like dependency files, and that no format reads."""
    suspects = [name for name in changed if LOOKS_LIKE.search(name) or _has_dependencies(folder / name)]
    suspects = [name for name in suspects if Path(name).name not in OTHER_LANGUAGES]
    # A lock beside pixi.toml or uv.toml holds what they ask for.
    locks = {name: Path(folder, name).with_suffix(".lock") for name in suspects if name.endswith(".toml")}
    return [name for name in suspects if not is_dependency_file(name) and not (name in locks and locks[name].exists())]


def choices(folder: Path) -> Iterator[str]:
    """The project's extras and groups. Those of setup.py come last, since it may have to be run."""
    for name in (*USUAL, "setup.cfg", "setup.py"):
        file_format = format_by_name(name)
        if isinstance(file_format, HasChoices) and (folder / name).is_file():
            yield from file_format.choices(folder / name)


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
