"""What `[tool.uv]` adds to a project: its workspace, indexes, sources and overrides."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import NOWHERE, applies, marker_of, with_marker
from bumpbench.matrix.requirements import Wanted, name_of, read_requirements
from bumpbench.pulls.projects import Table, read_project, read_toml, tool_table

# The sources have been applied here, so the solver must not apply those of the installed project again.
NO_SOURCES = "--no-sources"


def _settings(folder: Path) -> Table:
    return {**tool_table(folder, "uv"), **read_toml(folder / "uv.toml")}


def members(root: Path) -> list[Path]:
    workspace = _settings(root).get("workspace", {})
    included, excluded = (
        {path for pattern in workspace.get(key, ()) if Path(pattern).parts for path in root.glob(pattern)}
        for key in ("members", "exclude")
    )
    return sorted(path for path in included - excluded if (path / "pyproject.toml").is_file())


def workspace_root(folder: Path) -> Path:
    """The folder itself, unless it is a member of a workspace."""
    return next((parent for parent in folder.parents if folder in members(parent)), folder)


def own_indexes(folder: Path) -> dict[str, str]:
    """The indexes that the project and its workspace name: URL -> NAME=URL."""
    root, found = workspace_root(folder), {}
    for settings in map(_settings, (root, *members(root))):
        for index in settings.get("index", ()):
            found[index["url"].rstrip("/")] = f"{index['name']}={index['url']}" if "name" in index else index["url"]
    return found


def overrides(folder: Path) -> list[str]:
    """As entries of `Cell.force`. One that holds only for a single package's dependencies is a table, kept as JSON."""
    settings = _settings(workspace_root(folder))
    return [
        each + ending if isinstance(each, str) else json.dumps({key: each})
        for key, ending in (("override-dependencies", ""), ("exclude-dependencies", f" ; {NOWHERE}"))
        for each in settings.get(key, ())
    ]


def _sources(folder: Path, name: str, extras: Collection[str]) -> Iterator[tuple[Path, Table]]:
    """The package's sources that apply here, each with the folder that its path starts from."""
    for place in (folder, workspace_root(folder)):
        named = {canonicalize_name(key): value for key, value in _settings(place).get("sources", {}).items()}
        listed = named.get(canonicalize_name(name), [])
        for source in listed if isinstance(listed, list) else [listed]:
            only_with = source.get("extra") or source.get("group")
            if applies(source.get("marker", "")) and only_with in (None, *extras):
                yield place, source


def _located(entry: str, place: Path, source: Table) -> str:
    need = Requirement(entry)
    extras = f"[{','.join(sorted(need.extras))}]" if need.extras else ""
    inside = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
    if "git" in source:
        revision = next((f"@{source[key]}" for key in ("rev", "tag", "branch") if key in source), "")
        return f"{need.name}{extras} @ git+{source['git'].removeprefix('git+')}{revision}{inside}"
    if "url" in source:
        return f"{need.name}{extras} @ {source['url']}{inside}"
    if "path" in source:
        return f"{place / source['path']}{extras}"
    root = workspace_root(place)
    for member in (root, *members(root)):
        if read_project(member).name == name_of(entry):
            return f"{member}{extras}"
    raise BadInput(f"{place / 'pyproject.toml'}: the workspace has no member {need.name}. Check [tool.uv.sources].")


def with_settings(entries: Collection[str], folder: Path, extras: Collection[str]) -> Wanted:
    """The requirements of a project that has no lock, as uv would take them."""
    located, sources = [], {}
    indexes = {index.partition("=")[0]: index for index in own_indexes(folder).values()}
    for entry in entries:
        name = name_of(entry)
        place, source = next(_sources(folder, name, extras), (folder, {})) if name else (folder, {})
        if name and "index" in source:
            sources[name] = indexes[source["index"]]
        elif source:
            located.append(with_marker(_located(entry, place, source), marker_of(entry)))
            continue
        located.append(entry)
    wanted = read_requirements(located, folder)
    wanted.sources |= sources
    wanted.force += overrides(folder)
    if sources or located != list(entries):
        wanted.options.append(NO_SOURCES)
    return wanted
