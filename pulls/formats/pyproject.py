"""A pyproject.toml without a lock file of its own."""

from collections.abc import Iterator
from pathlib import Path

from bumpbench.matrix.requirements import Wanted, name_of, read_requirements
from bumpbench.pulls.projects import read_project, tool_table

from .interface import Ask, Format
from .pip_files import CONSTRAINTS
from .uv_lock import UvLock
from .uv_project import members, with_settings, workspace_root


def _index_lines(folder: Path) -> Iterator[str]:
    """The sources of Poetry and PDM that are searched for every package."""
    for source in tool_table(folder, "poetry").get("source", ()):
        if "url" in source and source.get("priority") != "explicit":
            yield f"--extra-index-url {source['url']}"
    for source in tool_table(folder, "pdm").get("source", ()):
        option = "--index-url" if source["name"] == "pypi" else "--extra-index-url"
        yield f"{'--find-links' if source.get('type') == 'find_links' else option} {source['url']}"


def _tied(folder: Path) -> Iterator[tuple[str, str]]:
    """The packages that name a source of Poetry's, or that one of PDM's names."""
    poetry = tool_table(folder, "poetry")
    urls = {each["name"]: each["url"] for each in poetry.get("source", ()) if "url" in each}
    tables = [
        poetry.get("dev-dependencies", {}),
        *(t.get("dependencies", {}) for t in (poetry, *poetry.get("group", {}).values())),
    ]
    for name, detail in (item for table in tables for item in table.items()):
        if isinstance(detail, dict) and detail.get("source") in urls:
            yield name, f"{detail['source']}={urls[detail['source']]}"
    for source in tool_table(folder, "pdm").get("source", ()):
        yield from ((name, f"{source['name']}={source['url']}") for name in source.get("include_packages", ()))


class Pyproject(Format):
    suffixes = (".toml",)
    usual = ("pyproject.toml", CONSTRAINTS)
    on_top = True

    def choices(self, path: Path) -> list[str]:
        return [name for folder in (path.parent, *members(path.parent)) for name in read_project(folder).choices]

    def read(self, path: Path, ask: Ask) -> Wanted:
        folder = path.parent
        lock = workspace_root(folder) / "uv.lock"
        if lock.parent != folder and lock.is_file():
            return UvLock().held(UvLock().export(lock, ask, folder), lock)
        project = read_project(folder)
        wanted = with_settings([*project.dependencies, *project.added_by(ask.extras)], folder, ask.extras)
        for member in members(folder):  # at a workspace's root, a member's extras and groups count too
            wanted.extend(with_settings(read_project(member).added_by(ask.extras), member, ask.extras))
        wanted.extend(read_requirements(_index_lines(folder), folder))
        wanted.sources |= {package: index for name, index in _tied(folder) if (package := name_of(name))}
        wanted.constraints += tool_table(folder, "uv").get("constraint-dependencies", ())
        return wanted
