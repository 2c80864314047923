"""A solution's files and their hashes, read from the pylock.toml that uv writes."""

import datetime
import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from packaging.utils import canonicalize_name

from bumpbench.images.cache import digest, file_sha256, make_once
from bumpbench.images.errors import redacted
from bumpbench.images.lock import Package, Target

from .index import indexes
from .uv import uv

SLOW_TO_HASH_BYTES = 300 * 10**6


def locked_packages(arguments: Sequence[str], target: Target) -> list[Package]:
    """Solve with these arguments of `uv pip compile`."""
    compiled = {canonicalize_name(each.partition("=")[2]) for each in arguments if each.startswith("--no-binary=")}
    entries = tomllib.loads(_pylock(arguments, target)).get("packages", [])
    for entry in entries:
        if compiled & {entry["name"], ":all:"} and "sdist" in entry:  # locked by URL, so that no wheel stands in
            entry["archive"] = entry["sdist"]
    return [_package(entry) for entry in entries]


def file_on_index(arguments: Sequence[str], index: str) -> Package | None:
    """The file of one package that the index has for the target. None if the requirement's marker does not apply."""
    solved = uv("pip", "compile", *arguments, "--no-deps", "--no-header", "--format=pylock.toml", index=index)
    return next(iter(release_files(solved)), None)


def release_files(solved: str) -> list[Package]:
    """For each package that a pylock.toml takes from an index, the one file to install."""
    found = []
    for entry in tomllib.loads(solved).get("packages", []):
        # uv lists only wheels that fit the target. One that is compiled for it is what an installer would take.
        wheels = sorted(entry.get("wheels", ()), key=lambda wheel: wheel.get("url", "").endswith("-any.whl"))
        if file := wheels[0] if wheels else entry.get("sdist"):
            found.append(_package(entry | {"archive": file}))
    return found


def _pylock(arguments: Sequence[str], target: Target) -> str:
    """A folder of wheels has no hashes to give, so uv reads every file that it picks from one: gigabytes for CUDA.

    That step is remembered for the day, for as long as the solution and the folder stay the same.
    """

    def solved(*options: str) -> str:
        return uv("pip", "compile", *arguments, "--no-header", *options)

    def remember(folder: Path) -> None:
        folder.mkdir()
        (folder / "pylock.toml").write_text(redacted(solved("--format=pylock.toml")), encoding="utf-8")

    folders = [Path(unquote(urlparse(link).path)) for link in indexes().find_links if not link.startswith("http")]
    files = {str(path): path.stat() for folder in folders for path in folder.glob("*.*") if path.is_file()}
    if sum(status.st_size for status in files.values()) > SLOW_TO_HASH_BYTES:
        pins = solved("--no-annotate")
        if "://" not in pins:
            state = {name: (status.st_size, status.st_mtime_ns) for name, status in files.items()}
            key = digest(pins, state, repr(indexes()), repr(target), datetime.date.today())
            return (make_once("solutions", key, remember) / "pylock.toml").read_text(encoding="utf-8")
    return solved("--format=pylock.toml")


def _package(entry: Mapping[str, Any]) -> Package:
    name, version = entry["name"], entry.get("version", "")
    if vcs := entry.get("vcs"):
        inside = f"#subdirectory={vcs['subdirectory']}" if "subdirectory" in vcs else ""
        return Package(name, version, source_only=True, url=f"git+{vcs['url']}@{vcs['commit-id']}{inside}")
    if directory := entry.get("directory"):
        return Package(name, version, source_only=True, url=Path(directory["path"]).resolve().as_uri())
    archive = entry.get("archive")
    files = [archive] if archive else entry.get("wheels") or [entry["sdist"]]
    urls = [file.get("url") or Path(file["path"]).resolve().as_uri() for file in files]
    local = [Path(unquote(urlparse(url).path)) if url.startswith("file:") else None for url in urls]
    hashes = (
        file.get("hashes", {}).get("sha256") or (file_sha256(path) if path else "")
        for file, path in zip(files, local, strict=True)
    )
    inside = f"#subdirectory={archive['subdirectory']}" if archive and "subdirectory" in archive else ""
    return Package(
        name,
        version,
        hashes=tuple(sorted(set(filter(None, hashes)))),
        size=files[0].get("size") or (os.path.getsize(local[0]) if local[0] else 0),
        source_only=not urlparse(urls[0]).path.endswith(".whl"),
        url=urls[0] + inside if archive else None,
    )
