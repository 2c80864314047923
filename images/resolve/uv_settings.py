"""The user's uv settings. From the current folder's project, only those that say how to reach an index are taken.

A project's overrides, constraints and required version belong to one side of a comparison, or to neither.
"""

import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlsplit

INDEX_KEYS = (
    *("index", "index-url", "extra-index-url", "find-links", "no-index", "index-strategy"),
    *("keyring-provider", "allow-insecure-host", "native-tls", "system-certs", "offline"),
)


@dataclass(frozen=True)
class UvIndex:
    url: str
    name: str | None = None
    default: bool = False
    # Only for the packages that name it as their source.
    explicit: bool = False
    # The rest of its table in a settings file.
    more: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def written(cls, entry: str, default: bool = False) -> Self:
        """From a URL, or NAME=URL."""
        name, _, url = entry.partition("=") if "=" in entry.split(":")[0] else (None, "", entry)
        return cls(url, name, default)

    @property
    def with_login(self) -> str:
        """The URL with the login that uv takes from UV_INDEX_NAME_USERNAME and UV_INDEX_NAME_PASSWORD."""
        prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', (self.name or '').upper())}"
        user, password = (quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD"))
        url = urlsplit(self.url if "://" in self.url else Path(self.url).absolute().as_uri())
        if self.name and (user or password) and url.hostname and "@" not in url.netloc:
            url = url._replace(netloc=f"{user}:{password}@{url.netloc}")
        return url.geturl()


@dataclass(frozen=True)
class UvSettings:
    indexes: tuple[UvIndex, ...]
    find_links: tuple[str, ...]
    others: Mapping[str, Any]

    def text(self, first: Sequence[UvIndex], find_links: Sequence[str]) -> str:
        """All of them as a uv.toml, with more indexes before the user's own."""
        # uv refuses a file that lists one name twice, or two default indexes.
        tables: dict[str, dict[str, Any]] = {}
        for index in (*first, *self.indexes):
            if not (index.default and any(each["default"] for each in tables.values())):
                table = {**index.more, "url": index.with_login, "default": index.default, "explicit": index.explicit}
                tables.setdefault(index.name or repr(index), table | ({"name": index.name} if index.name else {}))
        links = [_anchored(link, Path.cwd()) for link in dict.fromkeys(find_links)]
        places = {"index": list(tables.values()), "find-links": links}
        settings = {**self.others, **{key: value for key, value in places.items() if value}}
        return "".join(f"{json.dumps(key)} = {toml(value)}\n" for key, value in settings.items())


def config_folders() -> list[Path]:
    """Settings in a later folder override those in an earlier one."""
    system = os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")
    return [*map(Path, system), Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")]


def _anchored(place: str, folder: Path) -> str:
    return place if "://" in place else str(folder / place)


def _table(file: Path) -> dict[str, Any] | None:
    """The file's settings, with those of `uv pip` that concern indexes lifted to the top, and absolute paths."""
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None
    if file.name == "pyproject.toml":
        if "uv" not in table.get("tool", {}):
            return None
        table = table["tool"]["uv"]
    pip = table.get("pip", {})
    table = _merged(table, {key: pip.pop(key) for key in INDEX_KEYS if key in pip})
    for index in table.get("index", ()):
        index["url"] = _anchored(index.get("url", ""), file.parent)
    if "find-links" in table:
        table["find-links"] = [_anchored(link, file.parent) for link in table["find-links"]]
    return table


def _merged(lower: dict[str, Any], higher: dict[str, Any]) -> dict[str, Any]:
    """As uv does it: lists are joined, with the entries of higher rank first."""
    merged = lower | higher
    for key in lower.keys() & higher.keys():
        if isinstance(higher[key], list):
            merged[key] = higher[key] + lower[key]
        elif isinstance(higher[key], dict):
            merged[key] = _merged(lower[key], higher[key])
    return merged


def _all_settings() -> dict[str, Any]:
    if named := os.environ.get("UV_CONFIG_FILE"):
        return _table(Path(named).absolute()) or {}
    if os.environ.get("UV_NO_CONFIG"):
        return {}
    settings: dict[str, Any] = {}
    for file in (Path("/etc/uv/uv.toml"), *(folder / "uv/uv.toml" for folder in config_folders())):
        settings = _merged(settings, _table(file) or {})
    for folder in (*reversed(Path.cwd().parents), Path.cwd()):
        project = _table(folder / "uv.toml") or _table(folder / "pyproject.toml") or {}
        settings = _merged(settings, {key: project[key] for key in INDEX_KEYS if key in project})
    return settings


def toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value, default=str, ensure_ascii=False)


def uv_settings() -> UvSettings:
    """Indexes are listed by rank, the highest first."""
    settings, variable = _all_settings(), os.environ.get
    defaults = f"{variable('UV_DEFAULT_INDEX', '')} {variable('UV_INDEX_URL', '')}".split()
    extras = f"{variable('UV_INDEX', '')} {variable('UV_EXTRA_INDEX_URL', '')}".split()
    indexes = [UvIndex.written(entry, entry in defaults) for entry in (*defaults, *extras)]
    for table in settings.pop("index", ()):
        if not (name := table.get("name")) or all(name != each.name for each in indexes):
            indexes.append(UvIndex(table["url"], name, bool(table.get("default")), bool(table.get("explicit")), table))
    indexes += map(UvIndex, settings.pop("extra-index-url", ()))
    if "index-url" in settings:
        indexes.append(UvIndex(settings.pop("index-url"), default=True))
    links = (*variable("UV_FIND_LINKS", "").replace(",", " ").split(), *settings.pop("find-links", ()))
    return UvSettings(tuple(indexes), links, settings)
