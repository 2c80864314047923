"""What a pyproject.toml asks for."""

import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import with_marker
from bumpbench.matrix.requirements import name_of
from bumpbench.matrix.text import read_text

Table = Mapping[str, Any]
LOCAL_URL = re.compile(r"(?:-e )?(?:[\w.-]+(?P<extras>\[.*\])? *@ *)?file://(?P<path>[^#\s;]*)(?:#[^\s;[]*)?")


@dataclass(frozen=True)
class Project:
    name: str
    dependencies: tuple[str, ...]
    # What each extra and each group adds, by its normalised name. A name may be both.
    extras: Mapping[str, tuple[str, ...]]
    groups: Mapping[str, tuple[str, ...]]
    # The Pythons that it allows, in pip's spelling.
    python: str

    @property
    def choices(self) -> list[str]:
        return list({**self.extras, **self.groups})

    def added_by(self, choices: Iterable[str]) -> list[str]:
        """A list includes an extra by naming the project itself, as in `all = ["app[gpu]"]`."""
        names, entries = list(map(str, map(canonicalize_name, choices))), []
        for name in names:  # it grows
            for entry in (*self.extras.get(name, ()), *self.groups.get(name, ())):
                if name_of(entry) != self.name:
                    entries.append(entry)
                    continue
                inside = re.findall(r"[\w.-]+", entry.partition("[")[2].partition("]")[0])
                names += [each for each in map(canonicalize_name, inside) if each not in names]
        return entries


def read_project(folder: Path) -> Project:
    """It is empty if the folder has no pyproject.toml."""
    path = folder / "pyproject.toml"
    table = read_toml(path)
    try:
        own, poetry = table.get("project", {}), table.get("tool", {}).get("poetry", {})
        stated = poetry.get("dependencies", {})
        dependencies = own["dependencies"] if "dependencies" in own else _of_poetry(stated, folder)
        return Project(
            name=canonicalize_name(own.get("name") or poetry.get("name", "")),
            dependencies=(*map(as_path, dependencies), *_files(_dynamic(table).get("dependencies", {}))),
            extras=_merged(_extras(table, folder)),
            groups=_merged(_groups(table, folder)),
            python=own.get("requires-python") or (_poetry_range(stated["python"]) if "python" in stated else ""),
        )
    except (LookupError, TypeError, AttributeError, ValueError, ExceptionGroup) as error:
        cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
        raise BadInput(f"the dependencies of {path} cannot be read ({cause!r}).") from None


def as_path(entry: str) -> str:
    """Tools write a local folder or file as a URL. Only as a path is it known to be the project's, and copied."""
    found = LOCAL_URL.match(entry)
    if not found:
        return entry
    place = unquote(found["path"]).replace("/${PROJECT_ROOT}", ".")
    return f"{place}{found['extras'] or ''}{entry[found.end() :]}"


def _merged(lists: Iterable[tuple[str, Iterable[str]]]) -> dict[str, tuple[str, ...]]:
    merged: dict[str, tuple[str, ...]] = {}
    for name, entries in lists:
        merged[canonicalize_name(name)] = (*merged.get(canonicalize_name(name), ()), *map(as_path, entries))
    return merged


def _dynamic(table: Table) -> Table:
    """The files from which setuptools takes the dependencies."""
    dynamic: Table = table.get("tool", {}).get("setuptools", {}).get("dynamic", {})
    return dynamic


def _files(table: Table) -> list[str]:
    files = table.get("file", ())
    return [f"-r {name}" for name in ([files] if isinstance(files, str) else files)]


def _extras(table: Table, folder: Path) -> Iterator[tuple[str, Iterable[str]]]:
    poetry = table.get("tool", {}).get("poetry", {})
    yield from table.get("project", {}).get("optional-dependencies", {}).items()
    yield from ((name, _files(each)) for name, each in _dynamic(table).get("optional-dependencies", {}).items())
    for name, members in poetry.get("extras", {}).items():
        yield name, _of_poetry(poetry.get("dependencies", {}), folder, set(map(name_of, members)))


def _groups(table: Table, folder: Path) -> Iterator[tuple[str, Iterable[str]]]:
    tools, standard = table.get("tool", {}), table.get("dependency-groups", {})
    # PDM also writes `-e FOLDER` here, which the standard does not allow.
    plain = {name: [each for each in group if not str(each).startswith("-e")] for name, group in standard.items()}
    for name, group in standard.items():
        yield name, [*resolve_dependency_groups(plain, name), *(each for each in group if each not in plain[name])]
    yield from tools.get("pdm", {}).get("dev-dependencies", {}).items()
    for name, group in tools.get("poetry", {}).get("group", {}).items():
        yield name, _of_poetry(group.get("dependencies", {}), folder)
    if "dev-dependencies" in tools.get("poetry", {}):
        yield "dev", _of_poetry(tools["poetry"]["dev-dependencies"], folder)
    if "dev-dependencies" in tools.get("uv", {}):
        yield "dev", tools["uv"]["dev-dependencies"]


def _of_poetry(table: Table, folder: Path, optional: Collection[str | None] | None = None) -> Iterator[str]:
    """Those of Poetry's dependencies that are not optional, or else the named ones."""
    for name, listed in table.items():
        from poetry.core.factory import Factory

        for written in listed if isinstance(listed, list) else [listed]:
            need = Factory.create_dependency(name, written, root_dir=folder)
            if name == "python" or (need.is_optional() if optional is None else need.name not in optional):
                continue
            start = need.base_pep_508_name
            if not need.is_direct_origin():
                start = need.complete_name + _poetry_range(need.pretty_constraint)
            yield with_marker(start, str(need.marker))


def _poetry_range(written: str) -> str:
    """pip has no alternatives, so `^1 || ^3` becomes all from its lowest bound to its highest."""
    from poetry.core.constraints.version import Version, VersionRange, VersionUnion, parse_constraint

    allowed = parse_constraint(written)
    if isinstance(allowed, VersionUnion) and "|" in str(allowed):
        low, high = allowed.ranges[0], allowed.ranges[-1]
        allowed = VersionRange(low.min, high.max, low.include_min, high.include_max)
    return "" if allowed.is_any() else f"=={allowed}" if isinstance(allowed, Version) else str(allowed)


@lru_cache(maxsize=16)
def _parsed(text: str) -> Table:
    """A lock has megabytes, and is asked for many times."""
    return tomllib.loads(text)


def read_toml(path: Path) -> Table:
    try:
        return _parsed(read_text(path)) if path.exists() else {}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}. Is a merge conflict left in it?") from None


def tool_table(folder: Path, tool: str) -> Table:
    table: Table = read_toml(folder / "pyproject.toml").get("tool", {}).get(tool, {})
    return table


def is_package(folder: Path) -> bool:
    """Whether the project says that it can be built. An application may say so and not be."""
    switches = (("uv", "package"), ("poetry", "package-mode"), ("pdm", "distribution"))
    said = [tool_table(folder, tool).get(key) for tool, key in switches]
    builds = said[0] or "build-system" in read_toml(folder / "pyproject.toml") or (folder / "setup.py").exists()
    return builds and False not in said


def source_folder(project: Path) -> Path:
    return project / "src" if (project / "src").is_dir() else project
