"""A package's git repository: a copy in the cache, its refs and its commits. The original is never written to."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from bumpbench.images.cache import digest, make_once
from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.matrix.secrets import redacted, remember, restored

SUBDIRECTORY = "#subdirectory="
# The labels of a package's metadata under which its repository may stand, as PEP 753 normalises them.
SOURCE_LABELS = ("source", "repository", "sourcecode", "github", "code", "githubrepo")
FORGE = re.compile(
    r"https?://(?:www\.)?(github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)/(?!sponsors/)([\w.-]+/[\w.-]+)"
)


class GitError(Exception):
    pass


def git(folder: Path, *arguments: str) -> str:
    if not shutil.which("git"):
        raise GitError("git is not on the PATH")
    variables = dict(os.environ)  # git runs none of a repository's code, and the user's credential helper may need any
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"):  # set when a git hook runs us
        variables.pop(name, None)
    done = subprocess.run(
        ["git", "-C", str(folder), *arguments],
        env=variables | {"GIT_TERMINAL_PROMPT": "0"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise GitError(redacted(" ".join(done.stderr.split()).removeprefix("fatal: "))[:300])
    return done.stdout.strip()


def repository_in(addresses: Mapping[str, str]) -> str | None:
    """From the URLs in a package's metadata, by their labels."""
    labelled = [addresses[label] for label in SOURCE_LABELS if label in addresses]
    for address in (*labelled, *addresses.values()):
        if found := FORGE.match(address):
            return f"https://{found[1]}/{found[2].removesuffix('.git')}"
        if address in labelled and "://" in address:
            return address.removeprefix("git+")
    return None


@cache
def copy_of(url: str) -> Path:
    """A bare copy that has the branches and tags as they are now. Raises GitError."""

    def create(folder: Path) -> None:
        folder.mkdir()
        git(folder, "init", "--quiet", "--bare")

    folder = make_once("repositories", digest(url), create)
    wanted = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+refs/remotes/*:refs/remotes/*")
    with FileLock(f"{folder}.lock"):
        # Fetching, unlike cloning, stores no URL, and so no password.
        options = "--quiet", "--prune", "--update-shallow", "--no-write-fetch-head"
        git(folder, "fetch", *options, "--", restored(url), *wanted)
        with suppress(GitError):  # a repository's HEAD may name a branch that it does not have
            git(folder, "fetch", "--quiet", "--no-write-fetch-head", "--", restored(url), "+HEAD:refs/origin-head")
            git(folder, "update-ref", "--no-deref", "HEAD", "refs/origin-head")
    return folder


def _version_in(tag: str) -> tuple[str, Version] | None:
    """A tag's words and its version, as in v1.2.0, pkg/1.2, py-1.2.0rc1 or rel_1_2_0."""
    found = re.fullmatch(r"(.*?)[-_/ ]?v?\.?(\d+(?:[._]\d+)+.*|\d+)", tag, re.IGNORECASE)
    with suppress(InvalidVersion):
        return (canonicalize_name(found[1]), Version(found[2].replace("_", "."))) if found else None
    return None


@dataclass(frozen=True)
class Repository:
    url: str  # without any password
    folder: Path

    @classmethod
    def open(cls, written: str) -> "Repository":
        """`written` is a URL or a path. Raises BadInput."""
        url = written.partition("#")[0].removeprefix("git+")
        url = str(Path(url).expanduser().resolve()) if Path(url).expanduser().is_dir() else url
        remember(url)
        try:
            return cls(redacted(url), copy_of(redacted(url)))
        except GitError as error:
            why = "name the top folder of a repository" if Path(url).is_dir() else error
            raise BadInput(f"git cannot fetch {redacted(url)}: {why}") from None

    def commit(self, ref: str, package: str) -> str:
        """The full hash of a release's tag, or of any ref. Raises BadInput."""
        tags = git(self.folder, "tag", "--list").splitlines()
        matches = self._tags_of(ref, package, tags) if ref not in tags else []
        if len({self._hash(f"refs/tags/{tag}") for tag in matches}) > 1:
            raise BadInput(f"{package} {ref} could be the tag {' or '.join(matches)} of {self.url}. Name one.")
        found = self._hash(f"refs/tags/{matches[0]}" if matches else ref)
        if found is None:
            raise BadInput(f"{self.url} has no tag, branch or commit for '{ref}'. {suggest(ref, tags[-200:])}".strip())
        return found

    def _hash(self, ref: str) -> str | None:
        with suppress(GitError):
            return git(self.folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return None

    def _tags_of(self, release: str, package: str, tags: list[str]) -> list[str]:
        """A repository of several packages has a release's number several times. The likeliest words win."""
        try:
            wanted = Version(Version(release).public)
        except InvalidVersion:
            return []
        words = {tag: found[0] for tag in tags if (found := _version_in(tag)) and found[1] == wanted}
        for fitting in (
            (package, f"python-{package}"),
            ("py", "python"),
            ("", "release", "releases", "rel", "version"),
        ):
            if matches := [tag for tag, word in words.items() if word in fitting]:
                return matches
        return list(words)

    def parents(self, first: str, last: str) -> dict[str, tuple[str, ...]]:
        """The commits that `last` has and `first` has not, oldest first, each with its parents."""
        lines = git(self.folder, "rev-list", "--parents", "--topo-order", "--reverse", last, f"^{first}").splitlines()
        return {words[0]: tuple(words[1:]) for words in map(str.split, lines)}

    def edits(self, first: str, last: str) -> dict[str, list[str]]:
        """For the same commits, the files that each one changes. A merge has none."""
        text = git(self.folder, "log", "--format=%x00%H", "--name-only", "--no-renames", last, f"^{first}")
        return {lines[0]: lines[1:] for lines in map(str.splitlines, text.split("\0")[1:])}

    def fork_point(self, first: str, last: str) -> str:
        try:
            return git(self.folder, "merge-base", first, last)
        except GitError:
            raise BadInput(
                f"{first[:10]} and {last[:10]} have no history in common in {self.url}. "
                "If that is a shallow clone, run `git fetch --unshallow` in it."
            ) from None

    def subject_and_date(self, commit: str) -> tuple[str, str]:
        date, _, subject = git(self.folder, "show", "--no-patch", "--format=%cs %s", commit).partition(" ")
        return subject, date

    def link(self, commit: str) -> str | None:
        """The commit's page. A local repository's is at its `origin`."""
        url = self.url
        if Path(url).is_dir():
            with suppress(GitError):
                url = git(Path(url), "config", "--get", "remote.origin.url")
        parts = urlsplit(re.sub(r"^([^/:]+):(?!//)", r"ssh://\1/", url))
        if parts.scheme not in ("http", "https", "ssh", "git") or not parts.hostname:
            return None
        host = parts.netloc.rpartition("@")[2] if parts.scheme.startswith("http") else parts.hostname
        page = "commits" if host == "bitbucket.org" else "commit"
        return f"https://{host}{parts.path.rstrip('/').removesuffix('.git')}/{page}/{commit}"

    def subdirectory(self, package: str, commit: str) -> str:
        """The outermost folder whose project has the package's name. Empty for the top, or if there is none."""
        name = re.escape(package).replace("\\-", "[-_.]")
        files = [f":(glob)**/{file}" for file in ("pyproject.toml", "setup.cfg", "setup.py")]
        pattern = f"(^|[[:space:](])name *= *([\"']{name}[\"']|{name}[[:space:]]*$)"
        try:
            found = git(self.folder, "grep", "-zliE", pattern, commit, "--", *files)
        except GitError:
            return ""
        folders = [os.path.dirname(line.partition(":")[2]) for line in found.split("\0") if line]
        has_project = git(self.folder, "ls-tree", commit, "--", "setup.py")  # which may compute its name
        return "" if has_project else min(folders, key=len)
