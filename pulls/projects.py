"""What a pyproject.toml asks for."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import with_marker
from bumpbench.matrix.requirements import name_of
from bumpbench.matrix.text import read_text

Table = Mapping[str, Any]


@dataclass(frozen=True)
class Project:
    """What a pyproject.toml asks for, with some of its extras and groups chosen."""

    dependencies: tuple[str, ...]
    constraints: tuple[str, ...]
    # For each extra and each group, what it adds.
    extras: Mapping[str, tuple[str, ...]]
    groups: Mapping[str, tuple[str, ...]]
    # The Pythons that it allows, in pip's spelling.
    python: str


def read_project(folder: Path, extras: Collection[str] = ()) -> Project | None:
    """None if the folder has no pyproject.toml, or an empty one."""
    path = folder / "pyproject.toml"
    table = read_toml(path)
    if not table:
        return None
    try:
        own, tools = table.get("project", {}), table.get("tool", {})
        poetry, always = tools.get("poetry", {}), declared(table, ())
        added = {name: tuple(each for each in declared(table, [name]) if each not in always) for name in choices(table)}
        are_extras = {*own.get("optional-dependencies", ()), *poetry.get("extras", ())}
        return Project(
            dependencies=(*declared(table, extras), *_dynamic(table, extras)),
            constraints=tuple(tools.get("uv", {}).get("constraint-dependencies", ())),
            extras={name: entries for name, entries in added.items() if name in are_extras},
            groups={name: entries for name, entries in added.items() if name not in are_extras},
            python=own.get("requires-python") or poetry_range(poetry.get("dependencies", {}).get("python", "*")),
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise BadInput(f"the dependencies of {path} cannot be read ({error!r}).") from None


def _dynamic(project: Table, extras: Collection[str]) -> Iterator[str]:
    """The files from which setuptools takes the dependencies."""
    dynamic = project.get("tool", {}).get("setuptools", {}).get("dynamic", {})
    optional = dynamic.get("optional-dependencies", {})
    for table in (dynamic.get("dependencies", {}), *(optional.get(name, {}) for name in extras)):
        files = table.get("file", ())
        yield from (f"-r {name}" for name in ([files] if isinstance(files, str) else files))


@lru_cache(maxsize=16)
def _parsed(text: str) -> Table:
    """A lock has megabytes, and is asked for many times."""
    return tomllib.loads(text)


def read_toml(path: Path) -> Table:
    try:
        return _parsed(read_text(path)) if path.exists() else {}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}. Is a merge conflict left in it?") from None


def is_package(folder: Path) -> bool:
    """Whether the project is meant to be installed."""
    project = read_toml(folder / "pyproject.toml")
    tools = project.get("tool", {})
    refused = tools.get("uv", {}).get("package") is False or tools.get("poetry", {}).get("package-mode") is False
    refused = refused or tools.get("pdm", {}).get("distribution") is False
    builds = "build-system" in project or tools.get("uv", {}).get("package") is True or (folder / "setup.py").exists()
    return builds and not refused


def poetry_range(written: str) -> str:
    """Poetry's `^1.2`, `~1.2`, `1.2` and `*` as pip spells them."""
    if "|" in written:
        return _span([poetry_range(each) for each in re.split(r"\|+", written)])
    ranges = []
    for mark, version in re.findall(r"([\^~<>=!]*)\s*([\w.*+!]+)", written):
        parts = [int(part) for part in re.findall(r"\d+", version)[:3]]
        if mark in ("^", "~") and parts:
            first_moving = next((index for index, part in enumerate(parts) if part), len(parts) - 1)
            place = first_moving if mark == "^" else min(1, len(parts) - 1)
            ranges += [f">={version}", f"<{'.'.join(map(str, [*parts[:place], parts[place] + 1]))}"]
        elif version != "*":
            ranges.append(f"{'==' if mark in ('', '=') else mark}{version}")
    return ",".join(ranges)


def _span(alternatives: Sequence[str]) -> str:
    """pip has no alternatives, so take all from their lowest bound to their highest. A lock decides within that."""
    bounds = []
    for operator, outermost in ((">=", min), ("<", max)):
        found = [re.search(rf"{operator}(\d+(?:\.\d+)*)(?:,|$)", each) for each in alternatives]
        if all(found):
            bounds.append(operator + outermost((each[1] for each in found if each), key=Version))
    return ",".join(bounds)


def python_marker(written: str) -> str:
    """A range of Pythons, in Poetry's spelling, as a marker."""
    conditions = []
    for operator, version in re.findall(r"([<>=!~]+)([^,]+)", poetry_range(written)):
        variable = "python_full_version" if version.count(".") > 1 else "python_version"
        conditions.append(f"{variable} {operator} '{version}'")
    return " and ".join(conditions)


def poetry_requirements(table: Table) -> list[str]:
    """The dependencies of a package in poetry.lock. The markers of optional ones name their extras."""
    return list(_poetry_entries(table, set(map(canonicalize_name, table))))


def _poetry_entries(table: Table, wanted_optional: Collection[str]) -> Iterator[str]:
    for name, choices in table.items():
        for choice in choices if isinstance(choices, list) else [choices]:
            detail = choice if isinstance(choice, dict) else {"version": choice}
            if name == "python" or (detail.get("optional") and canonicalize_name(name) not in wanted_optional):
                continue
            if "path" in detail:
                yield with_marker(f"./{detail['path']}", detail.get("markers", ""))
                continue
            revision = next((f"@{detail[key]}" for key in ("rev", "tag", "branch") if key in detail), "")
            url = f"git+{detail['git']}{revision}" if "git" in detail else detail.get("url")
            extras = f"[{','.join(detail['extras'])}]" if detail.get("extras") else ""
            markers = [
                f"({each})" for each in (detail.get("markers"), python_marker(detail.get("python", "*"))) if each
            ]
            wanted = f" @ {url}" if url else poetry_range(detail.get("version", "*"))
            condition = f" ; {' and '.join(markers)}" if markers else ""
            yield f"{name}{extras}{wanted}{condition}"


def _group(groups: Table, name: str, within: tuple[str, ...] = ()) -> Iterator[str]:
    if name in within:  # groups that include each other
        return
    for entry in groups.get(name, ()):
        if isinstance(entry, str):
            yield entry
        else:
            yield from _group(groups, entry["include-group"], (*within, name))


def _tool_groups(project: Table) -> dict[str, list[str]]:
    """The groups that Poetry, PDM and uv keep in their own tables."""
    tools = project.get("tool", {})
    poetry = tools.get("poetry", {})
    found = [
        (name, _poetry_entries(each.get("dependencies", {}), ())) for name, each in poetry.get("group", {}).items()
    ]
    found += tools.get("pdm", {}).get("dev-dependencies", {}).items()
    if "dev-dependencies" in poetry:
        found.append(("dev", _poetry_entries(poetry["dev-dependencies"], ())))
    if "dev-dependencies" in tools.get("uv", {}):
        found.append(("dev", tools["uv"]["dev-dependencies"]))
    groups: dict[str, list[str]] = {}
    for name, entries in found:
        groups.setdefault(name, []).extend(entries)
    return groups


def choices(project: Table) -> list[str]:
    """The names of its extras and groups."""
    tools = project.get("tool", {})
    tables = (
        project.get("project", {}).get("optional-dependencies", {}),
        project.get("dependency-groups", {}),
        tools.get("poetry", {}).get("extras", {}),
        tools.get("setuptools", {}).get("dynamic", {}).get("optional-dependencies", {}),
        _tool_groups(project),
    )
    return list(dict.fromkeys(name for table in tables for name in table))


def _with_included(project: Table, extras: Collection[str]) -> list[str]:
    """The extras, and those that they include by naming the project itself, as in `all = ["app[gpu]"]`."""
    own, names = project.get("project", {}), list(extras)
    for name in names:  # it grows
        for entry in (
            *own.get("optional-dependencies", {}).get(name, ()),
            *_group(project.get("dependency-groups", {}), name),
        ):
            if name_of(entry) == canonicalize_name(own.get("name", "")):
                inside = re.findall(r"[\w.-]+", entry.partition("[")[2].partition("]")[0])
                names += [each for each in inside if each not in names]
    return names


def declared(project: Table, extras: Collection[str]) -> list[str]:
    """Its dependencies, with those of the named extras and groups."""
    own, tools = project.get("project", {}), project.get("tool", {})
    poetry = tools.get("poetry", {})
    entries, extras = list(own.get("dependencies", ())), _with_included(project, extras)
    optional = {canonicalize_name(name) for extra in extras for name in poetry.get("extras", {}).get(extra, ())}
    if "dependencies" not in own:
        entries += _poetry_entries(poetry.get("dependencies", {}), optional)
    for name in extras:
        entries += [
            *own.get("optional-dependencies", {}).get(name, ()),
            *_group(project.get("dependency-groups", {}), name),
        ]
        entries += _tool_groups(project).get(name, ())
    # PDM writes a folder of the project as a URL.
    entries = [
        re.sub(r"^(?:-e )?(?:\S+ *@ *)?file:///\$\{PROJECT_ROOT\}([^#\s]*)\S*", r".\1", each) for each in entries
    ]
    # An extra may name the project itself, which is not on any index.
    return [entry for entry in entries if name_of(entry) != canonicalize_name(own.get("name", ""))]


def source_folder(project: Path) -> Path:
    return project / "src" if (project / "src").is_dir() else project
