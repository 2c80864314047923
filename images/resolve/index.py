"""The user's package indexes: their settings, and the releases on them."""

import configparser
import logging
import os
import platform
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packaging.utils import canonicalize_version
from packaging.version import InvalidVersion, Version

from bumpbench.images.errors import CellError
from bumpbench.matrix.pace import pace
from bumpbench.matrix.secrets import remember_indexes, restored

from .uv_settings import config_folders, uv_settings

if TYPE_CHECKING:
    from unearth import Link, Package, PackageFinder


@dataclass(frozen=True)
class Indexes:
    default: str | None = None
    extra: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()
    certificate: str | None = None
    no_index: bool = False
    # uv finds its own settings. pip's have to be handed to it.
    from_pip: bool = True

    def __post_init__(self) -> None:
        remember_indexes([self.default or "", *self.extra, *self.find_links])


@dataclass(frozen=True)
class Release:
    version: Version
    yanked: bool
    has_wheels: bool  # for any platform
    native: bool  # a source archive, or a wheel for Linux on this processor


def _pip_settings() -> dict[str, str]:
    *system, user = (folder / "pip/pip.conf" for folder in config_folders())
    named = os.environ.get("PIP_CONFIG_FILE", "")
    own = [] if os.path.isfile(named) else [Path.home() / ".pip/pip.conf", user]
    parser = configparser.RawConfigParser(strict=False)
    if named != os.devnull:
        parser.read([*system, "/etc/pip.conf", *own, Path(sys.prefix, "pip.conf"), named], encoding="utf-8")
    items = [item for section in ("global", "install") if section in parser for item in parser.items(section)]
    items += [(key[4:], value) for key, value in os.environ.items() if key.startswith("PIP_") and value]
    return {key.lower().replace("_", "-"): value for key, value in items}


def _uv_indexes() -> Indexes | None:
    settings = uv_settings()
    usable = [index for index in settings.indexes if not index.explicit]
    default = next((index.with_login for index in usable if index.default), None)
    extra = tuple(index.with_login for index in usable if not index.default)
    return Indexes(default, extra, settings.find_links, from_pip=False) if usable else None


@cache
def indexes() -> Indexes:
    """uv's settings where they name an index, otherwise pip's."""
    pip = _pip_settings()
    links = os.environ.get("UV_FIND_LINKS", "").replace(",", " ") or pip.get("find-links", "")
    return _uv_indexes() or Indexes(
        default=pip.get("index-url"),
        extra=tuple(pip.get("extra-index-url", "").split()),
        # pip skips a folder that is not there; uv would stop.
        find_links=tuple(link for link in links.split() if "://" in link or os.path.exists(link)),
        trusted_hosts=tuple(pip.get("trusted-host", "").split()),
        certificate=pip.get("cert"),
        no_index=pip.get("no-index", "").lower() in ("1", "true", "yes", "on"),
    )


def finder() -> "PackageFinder":
    from unearth import PackageFinder
    from unearth.auth import MultiDomainBasicAuth
    from unearth.fetchers import PyPIClient

    logging.getLogger("unearth").setLevel(logging.CRITICAL)
    settings = indexes()
    urls = [] if settings.no_index else [url for url in (settings.default, *settings.extra) if url]
    session: Any = PyPIClient(trusted_hosts=settings.trusted_hosts, verify=_trust(settings), timeout=60)
    session.auth = MultiDomainBasicAuth(prompting=False, index_urls=urls)
    found = PackageFinder(session, ignore_compatibility=True)  # it starts with the public index
    if settings.default or settings.no_index:
        found.sources.clear()
    for url in urls:
        found.add_index_url(url)
    for link in settings.find_links:
        found.add_find_links(link)
    return found


@contextmanager
def connected(what: str) -> Iterator["PackageFinder"]:
    search = finder()
    try:
        with search.session:  # type: ignore[attr-defined]
            yield search
    except Exception as error:  # which HTTP library raises it depends on the release of unearth
        raise CellError("failed", f"{what} cannot be fetched: {''.join(str(error).splitlines()[:1])}") from None


@cache
def _files(name: str) -> list["Package"]:
    """unearth takes an index that refuses or is down for one that lacks the package, so its answers are watched."""
    statuses: dict[str, int] = {}
    with connected(f"the index's list of {name}") as search:
        session: Any = search.session
        session.event_hooks["response"].append(lambda answer: statuses.update({str(answer.url): answer.status_code}))
        found = list(search.find_all_packages(name, allow_yanked=True))
    for url, status in statuses.items():
        # Some indexes, such as PyTorch's, answer 403 for a package that they do not have.
        if status in (401, 407, 429) or status >= 500 or (status == 403 and not found):
            raise CellError("failed", refusal(url, status))
    return found


def refusal(url: str, status: int) -> str:
    if status in (401, 403, 407):
        return (
            f"the index refuses the login: {url} answers {status}. Check the login in its URL, in ~/.netrc, "
            "or in UV_INDEX_NAME_USERNAME and UV_INDEX_NAME_PASSWORD"
        )
    return f"the index is down or overloaded: {url} answers {status}. Try again later"


def download(url: str, target: Path) -> None:
    secret = restored(url)
    for pause in (*pace().retry_pauses, 0):
        try:
            with target.open("wb") as file, connected(url) as search, search.session.get_stream(secret) as response:
                response.raise_for_status()
                file.writelines(response.iter_bytes(2**20))
            return
        except CellError as error:
            if not pause or "Client error" in error.reason:
                raise
        time.sleep(pause)


def file_hashes(name: str) -> set[str]:
    return {value for package in _files(name) for value in (package.link.hash_option or {}).get("sha256", ())}


def has_linux_wheels(name: str, version: str) -> bool:
    """For some Python, on this processor."""
    files = (
        each.link for each in _files(name) if canonicalize_version(each.version or "") == canonicalize_version(version)
    )
    return any(link.is_wheel and "linux" in link.filename and platform.machine() in link.filename for link in files)


def source_archive(name: str, version: str) -> "Link | None":
    wanted = canonicalize_version(version)
    links = (package.link for package in _files(name) if canonicalize_version(package.version or "") == wanted)
    return next((link for link in links if not link.is_wheel), None)


def _trust(settings: Indexes) -> Any:
    import ssl

    context = ssl.create_default_context()
    if settings.certificate:
        context.load_verify_locations(settings.certificate)
    return context


@cache
def releases(name: str) -> tuple[Release, ...]:
    """Oldest first. None at all means that no index knows the name."""
    yanked: dict[Version, bool] = {}
    with_wheels, native = set(), set()
    for package in _files(name):
        try:
            version = Version(package.version or "")
        except InvalidVersion:
            continue
        yanked[version] = yanked.get(version, True) and package.link.is_yanked
        if package.link.is_wheel:
            with_wheels.add(version)
        tag = package.link.filename.rpartition("-")[2]
        if not package.link.is_wheel or tag == "any.whl" or ("linux" in tag and platform.machine() in tag):
            native.add(version)
    return tuple(Release(each, yanked[each], each in with_wheels, each in native) for each in sorted(yanked))
