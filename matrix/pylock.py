"""A pylock.toml as the lines of a requirements file."""

import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from .errors import BadInput
from .markers import applies

# Markers that only a lock file may have.
MEMBERSHIP = re.compile(r"""["']([^"']+)["']\s+(not\s+)?in\s+(extras|dependency_groups)\b""")
ALWAYS, NEVER = "python_version >= '0'", "python_version < '0'"


def _requirement(entry: Mapping[str, Any], folder: Path) -> str:
    name = entry["name"]
    if "directory" in entry:
        return f"{folder / entry['directory']['path']}"
    if not (origin := entry.get("vcs") or entry.get("archive")):
        return f"{name}=={entry['version']}" if "version" in entry else name
    url = origin.get("url") or (folder / origin["path"]).resolve().as_uri()
    if "vcs" in entry:
        url = f"{origin['type']}+{url.removeprefix('git+')}@{origin['commit-id']}"
    inside = f"#subdirectory={origin['subdirectory']}" if origin.get("subdirectory") else ""
    return f"{name} @ {url}{inside}"


def read_pylock(path: Path, text: str, extras: Collection[str] = ()) -> tuple[list[str], dict[str, str]]:
    """The lines for its default groups and the named extras and groups, and the index of each release."""
    try:
        document = tomllib.loads(text)
        if "packages" not in document:
            raise BadInput(
                f"{path.name} serves only as OLD or NEW, or for `pr`. Export its requirements with "
                "`uv export -o requirements.txt` or `poetry export -o requirements.txt`, and give that file."
            )
        if not (version := str(document.get("lock-version", 1))).startswith("1"):
            raise BadInput(f"{path} has lock-version {version}, and only 1 is known. Install it with --install.")
        named = set(map(canonicalize_name, extras))
        groups = named | set(map(canonicalize_name, document.get("default-groups", ["default"])))

        def decided(test: re.Match[str]) -> str:
            is_in = canonicalize_name(test[1]) in (named if test[3] == "extras" else groups)
            return ALWAYS if is_in != bool(test[2]) else NEVER

        lines, sources = [], {}
        for entry in document["packages"]:
            marker = MEMBERSHIP.sub(decided, entry.get("marker", ""))
            if not applies(marker):
                continue
            lines.append(_requirement(entry, path.parent) + (f" ; {marker}" if marker not in ("", ALWAYS) else ""))
            if "version" in entry and "index" in entry:
                sources[f"{entry['name']}=={entry['version']}"] = entry["index"]
        return lines, sources
    except KeyError as error:
        raise BadInput(f"{path} is not a lock file that can be read: a package has no {error}.") from None
    except (tomllib.TOMLDecodeError, TypeError, AttributeError) as error:
        raise BadInput(f"{path} is not a lock file that can be read: {error}.") from None
