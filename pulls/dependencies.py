"""A project's dependencies, from whichever of its files state them."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import Wanted, name_of, read_requirements

from .locks import is_universal, read_lock
from .projects import declared, read_toml

Recipe = tuple[str, ...]  # files, relative to the project

REQUIREMENTS = re.compile(r"(^|/)([^/]*(requirements|constraints)[^/]*|requirements/.*)\.(txt|in|pip)$")
PYLOCK = re.compile(r"(^|/)pylock\.([^/.]+\.)?toml$")
USUAL = ("uv.lock", "poetry.lock", "pylock.toml", "requirements.txt", "pyproject.toml")
CONSTRAINTS = "constraints.txt"


def _locked(path: Path, extras: Collection[str]) -> Wanted:
    """The project's own list, held to the lock's versions. Without such a list, all that the lock has."""
    packages, project = list(read_lock(path)), read_toml(path.with_name("pyproject.toml"))
    pinned = [each.entry for each in packages if each.from_index]
    others = {each.name: each.entry for each in packages if not each.from_index}
    asked = [entry for entry in declared(project, extras) if name_of(entry) not in others] if project else pinned
    wanted = read_requirements([*asked, *(entry for entry in others.values() if entry not in ("", "./."))], path.parent)
    wanted.constraints += pinned
    return wanted


def read_file(path: Path, extras: Collection[str] = ()) -> Wanted:
    try:
        if is_universal(path):
            return _locked(path, extras)
        if path.name == "pyproject.toml" and path.exists():
            project = read_toml(path)
            wanted = read_requirements(declared(project, extras), path.parent)
            wanted.constraints += project.get("tool", {}).get("uv", {}).get("constraint-dependencies", [])
            return wanted
    except (KeyError, TypeError, AttributeError) as error:
        raise BadInput(f"the dependencies of {path.with_name('pyproject.toml')} cannot be read ({error!r}).") from None
    return read_requirements([f"{'-c' if 'constraints' in path.name else '-r'} {path.name}"], path.parent)


def read_recipe(folder: Path, recipe: Recipe, extras: Collection[str]) -> Wanted:
    """Files that are not there are passed over."""
    whole = Wanted()
    for wanted in (read_file(folder / name, extras) for name in recipe if (folder / name).exists()):
        whole.packages += wanted.packages
        whole.constraints += wanted.constraints
        whole.pins |= wanted.pins
    return whole


def is_dependency_file(name: str) -> bool:
    return Path(name).name in USUAL or bool(REQUIREMENTS.search(name) or PYLOCK.search(name))


def usual_recipe(folder: Path) -> Recipe:
    return next(recipes(folder, ()), ())


def recipes(folder: Path, changed: Sequence[str]) -> Iterator[Recipe]:
    """The ways in which the project might be installed, the most exact first. Other files count once they change."""
    found = [(name,) if name.endswith("lock") else (name, CONSTRAINTS) for name in USUAL if (folder / name).is_file()]
    yield from found
    for name in sorted(changed, key=lambda name: (name.endswith(".in"), name.count("/"), name)):
        if PYLOCK.search(name) or Path(name).name in ("uv.lock", "poetry.lock"):
            yield (name,)
        elif REQUIREMENTS.search(name) and name not in USUAL:
            yield (*(found[0] if found else ()), name)
