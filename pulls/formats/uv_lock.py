"""uv.lock, which `uv export` reads."""

from pathlib import Path

from packaging.utils import canonicalize_name

from bumpbench.matrix.pylock import read_pylock
from bumpbench.matrix.requirements import Wanted, read_requirements
from bumpbench.pulls.projects import Table, read_toml
from bumpbench.pulls.tools import output_of

from .interface import Ask
from .locks import Lock, as_export, locked
from .uv_project import NO_SOURCES, overrides, own_indexes

LOCAL = ("editable", "virtual")
EXPORT = ("export", "--frozen", "--offline", "--no-config", "--no-cache", "--format=pylock.toml", "--no-default-groups")


def _lists(lock: Path, folder: Path) -> tuple[list[str], list[str]]:
    """The extras and the groups of the project in that folder. At a workspace's root, those of all its members."""
    local = [each for each in locked(lock) if each["source"].keys() & LOCAL]
    own = [each for each in local if folder in (lock.parent, lock.parent / next(iter(each["source"].values())))]
    extras, groups = (
        [name for each in own for name in each.get(key, ())] for key in ("optional-dependencies", "dev-dependencies")
    )
    return extras, [*groups, *read_toml(lock).get("manifest", {}).get("dependency-groups", ())]


class UvLock(Lock):
    usual = ("uv.lock",)

    def has_written(self, document: Table) -> bool:
        return bool(document) and "metadata" not in document

    def choices(self, path: Path) -> list[str]:
        return [name for names in _lists(path, path.parent) for name in names]

    def export(self, path: Path, ask: Ask, member: Path | None = None) -> Wanted:
        """What `uv sync --no-default-groups` installs at the root, or in a member's folder."""
        from uv import find_uv_bin

        folder = member or path.parent
        extras, groups = map(ask.among, _lists(path, folder))
        options = [*(f"--extra={name}" for name in extras), *(f"--group={name}" for name in groups)]
        command = [find_uv_bin(), *EXPORT, *options, *([] if member else ["--all-packages"])]
        text = output_of(command, folder, {}, f"uv cannot read {path}")
        wanted = read_requirements(read_pylock(folder / path.name, text)[0], path.parent)  # its paths start there
        wanted.force += overrides(folder)
        wanted.options.append(NO_SOURCES)
        return as_export(wanted)

    def sources(self, path: Path) -> dict[str, str]:
        indexes = own_indexes(path.parent)
        return {
            f"{canonicalize_name(each['name'])}=={each['version']}": indexes[url]
            for each in locked(path)
            if (url := each["source"].get("registry", "").rstrip("/")) in indexes
        }
