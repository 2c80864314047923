"""The user's uv settings. From the current folder's project, only those that say how to reach an index are taken.

A project's overrides, constraints and required version belong to one side of a comparison, or to neither.
"""

import json
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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


@dataclass(frozen=True)
class UvSettings:
    indexes: tuple[UvIndex, ...]
    find_links: tuple[str, ...]
    # All of them, as the text of a uv.toml.
    text: str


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


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, default=str, ensure_ascii=False)


def _from_variable(entry: str, default: bool) -> UvIndex:
    name, _, url = entry.partition("=") if "=" in entry.split(":")[0] else (None, "", entry)
    return UvIndex(url, name, default)


def uv_settings() -> UvSettings:
    """Indexes are listed by rank, the highest first."""
    settings, variable = _all_settings(), os.environ.get
    # uv refuses a file that lists one name twice, or two default indexes.
    tables: dict[str, dict[str, Any]] = {}
    for table in settings.pop("index", ()):
        if not (table.get("default") and any(each.get("default") for each in tables.values())):
            tables.setdefault(table.get("name") or table["url"], table)
    if tables:
        settings["index"] = list(tables.values())
    defaults = f"{variable('UV_DEFAULT_INDEX', '')} {variable('UV_INDEX_URL', '')}".split()
    extras = f"{variable('UV_INDEX', '')} {variable('UV_EXTRA_INDEX_URL', '')}".split()
    indexes = [_from_variable(entry, entry in defaults) for entry in (*defaults, *extras)]
    for table in tables.values():
        indexes.append(
            UvIndex(table["url"], table.get("name"), bool(table.get("default")), bool(table.get("explicit")))
        )
    indexes += [UvIndex(url) for url in settings.get("extra-index-url", ())]
    if "index-url" in settings:
        indexes.append(UvIndex(settings["index-url"], default=True))
    links = (*variable("UV_FIND_LINKS", "").replace(",", " ").split(), *settings.get("find-links", ()))
    text = "".join(f"{json.dumps(key)} = {_toml(value)}\n" for key, value in settings.items())
    return UvSettings(tuple(indexes), links, text)
