"""The merge base, and its dependency files. Nothing here writes to the checkout or to its repository."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.matrix.requirements import DISTRIBUTION_FILES
from bumpbench.matrix.text import MAX_FILE_BYTES

from .formats.registry import FORMATS
from .pythons import NAMED_IN

USUAL_BASES = ("main", "master")
SUBMODULE, LINK = "160000", "120000"
DEPENDENCY_FILES = (*{suffix for each in FORMATS for suffix in each.suffixes}, *NAMED_IN)


def _git(folder: Path, *arguments: str, given: bytes = b"", may_deny: bool = False) -> bytes:
    """A failure is an error, since what git could not read may hold any change.

    `may_deny` is for questions to which git answers no with status 1. That answer is empty.
    """
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            input=given,
            capture_output=True,
            env={**os.environ, "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"},
        )
    except FileNotFoundError:
        raise BadInput("`pr` needs git, which is not on the PATH. Install it.") from None
    # Some commands report an object that they cannot read, go on without it, and end as if all were well.
    complains = re.search(rb"^(error|fatal): ", done.stderr, re.MULTILINE)
    if complains or done.returncode not in ((0, 1) if may_deny else (0,)):
        said = dict.fromkeys(done.stderr.decode(errors="replace").splitlines())
        raise BadInput(f"`git {arguments[0]}` failed in {folder}: {' '.join(' '.join(said).split())[:600]}")
    return done.stdout


def _line(folder: Path, *arguments: str, may_deny: bool = False) -> str:
    return os.fsdecode(_git(folder, *arguments, may_deny=may_deny)).strip()


def _names(folder: Path, *arguments: str) -> list[str]:
    return os.fsdecode(_git(folder, arguments[0], "-z", *arguments[1:])).split("\0")[:-1]


def _commit(folder: Path, ref: str) -> str:
    """Empty if there is none."""
    return _line(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}", may_deny=True)


def _target(folder: Path, symbolic: str) -> str:
    return _line(folder, "symbolic-ref", "--quiet", "--short", symbolic, may_deny=True)


@dataclass(frozen=True)
class Base:
    root: Path
    commit: str

    def changed(self) -> list[Path]:
        """The files in which the working tree differs from the base, new and removed ones included."""
        # Unlike `git diff`, these never write the index. The last also lists files that were only touched.
        edited = {line[3:] for line in _names(self.root, "status", "--porcelain", "--no-renames", "-uno")}
        edited |= {*_names(self.root, "diff-tree", "-r", "--name-only", self.commit, "HEAD")}
        tracked = [name for name in _names(self.root, "diff-index", "--name-only", self.commit, "--") if name in edited]
        return [
            self.root / name for name in (*tracked, *_names(self.root, "ls-files", "--others", "--exclude-standard"))
        ]

    def moved_submodules(self) -> list[Path]:
        """The submodules that are at another commit than in the base."""
        listed = _names(self.root, "diff-index", "--ignore-submodules=dirty", self.commit, "--")
        both = f":{SUBMODULE} {SUBMODULE}"
        pairs = zip(listed[::2], listed[1::2], strict=True)
        return [self.root / name for facts, name in pairs if facts.startswith(both)]

    def tracked(self) -> list[Path]:
        return [self.root / name for name in _names(self.root, "ls-files")]

    def copy_file(self, path: Path, folder: Path) -> Path | None:
        """Write the base's version of a file, or of a link, into a folder. None if the base has none."""
        name = path.relative_to(self.root)
        facts = "".join(_names(self.root, "ls-tree", self.commit, "--", str(name))).split()
        if "blob" not in facts[:2]:
            return None
        content = _git(self.root, "cat-file", "--filters", f"{self.commit}:{name}")
        copy = folder / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        if facts[0] == LINK:
            copy.symlink_to(os.fsdecode(content))
        else:
            copy.write_bytes(content)
            copy.chmod(int(facts[0][-3:], 8))
        return copy

    def check_out(self, folder: Path) -> None:
        """Fill a folder with all of the base. It is a clone, since a project's version may come from its tags."""
        _git(folder, "clone", "--quiet", "--shared", "--no-checkout", str(self.root), ".")
        _git(folder, "checkout", "--quiet", "--detach", self.commit)
        for entry in _names(self.root, "ls-tree", "-r", self.commit):
            facts, name = entry.split("\t", 1)
            if facts.startswith(SUBMODULE) and (self.root / name / ".git").exists():
                Base(self.root / name, facts.split()[2]).check_out(folder / name)

    def lay_out(self, folder: Path) -> None:
        """Fill a folder with the base's dependency files, and with links to all else in the working tree."""
        changed, blobs, links = set(self.changed()), {}, {}
        for entry in _names(self.root, "ls-tree", "-r", "-l", self.commit):
            facts, name = entry.split("\t", 1)
            mode, kind, blob, size = facts.split()
            if kind == "blob" and not size.isdigit():
                raise BadInput(f"git cannot read {name} of {self.commit[:10]}. Run `git fetch --refetch`.")
            has_changed, is_small = self.root / name in changed, size.isdigit() and int(size) <= MAX_FILE_BYTES
            # A file that `-r` includes can have any name, so no changed file may be a link to the working tree's.
            is_text = is_small and (has_changed or name.endswith(DEPENDENCY_FILES))
            if mode.startswith("100") and (is_text or (has_changed and name.endswith(DISTRIBUTION_FILES))):
                blobs[Path(name)] = blob
            elif mode == LINK and has_changed:
                links[Path(name)] = _line(self.root, "cat-file", "blob", blob)
        contents = _git(
            self.root, "cat-file", "--batch", given="".join(f"{blob}\n" for blob in blobs.values()).encode()
        )
        start = 0
        for path in blobs:
            body = contents.index(b"\n", start) + 1
            end = body + int(contents[start:body].split()[-1])
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(contents[body:end])
            start = end + 1
        for path, target in links.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).symlink_to(target)
        # A folder of wheels must not offer the old side those that the branch adds.
        wheels = {path.relative_to(self.root) for path in changed if path.name.endswith(DISTRIBUTION_FILES)}
        for path in wheels:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
        for place in {Path(), *(parent for path in (*blobs, *links, *wheels) for parent in path.parents)}:
            if not (self.root / place).is_dir():
                continue
            for own in (self.root / place).iterdir():
                if place / own.name in wheels:
                    continue
                link = folder / place / own.name
                if not os.path.lexists(link) and (own.is_symlink() or not own.name.endswith(DEPENDENCY_FILES)):
                    link.symlink_to(os.readlink(own) if own.is_symlink() else own)


def _fetch_command(root: Path, ref: str, shallow: bool) -> str:
    remotes = _line(root, "remote").split() or ["origin"]
    remote, _, branch = ref.partition("/")
    if remote not in remotes:
        remote, branch = "origin" if "origin" in remotes else remotes[0], ref
    is_commit = len(ref) >= 7 and all(char in "0123456789abcdef" for char in ref)
    command = ["git", "fetch", "--unshallow", remote] if shallow else ["git", "fetch", remote]
    if is_commit:
        command.append(ref)
    elif "~" not in ref and "^" not in ref:  # a relative ref, such as HEAD~3, cannot be fetched by name
        command.append(f"+{branch}:refs/remotes/{remote}/{branch}")
    return shlex.join(command)


def repository_root(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def _top(folder: Path) -> Path:
    if not (repository_root(folder.absolute()) or os.environ.get("GIT_DIR")):
        raise BadInput(f"{folder} is not in a git repository. Run `pr` in your checkout, or use `compare OLD NEW`.")
    return Path(_line(folder, "rev-parse", "--show-toplevel")).resolve()


def _holds_everything(root: Path, ref: str) -> bool:
    is_merged = find_base(root, ref).commit == _commit(root, "HEAD")
    return is_merged and not _line(root, "status", "--porcelain", "--untracked-files=no")


def _merge_target(root: Path) -> str:
    """origin/HEAD is only the branch that the remote had checked out when it was cloned, which may be this one."""
    own, default = _target(root, "HEAD"), _target(root, "refs/remotes/origin/HEAD")
    names = [default] if default and _commit(root, default) else []
    if names:
        branch = default.removeprefix("origin/")
        if branch in USUAL_BASES or not (branch == own or _holds_everything(root, default)):
            return default
    for usual in reversed(USUAL_BASES):
        names[:0] = (f"origin/{usual}", usual) if usual == own else (usual, f"origin/{usual}")
    if ref := next((name for name in names if _commit(root, name)), ""):
        return ref
    raise BadInput("this repository has no branch main or master. Name the one that this goes into with --base.")


def usual_base(folder: Path) -> str:
    """The branch that pull requests go into. Where that already holds all there is, the commit before this one."""
    root = _top(folder)
    ref = os.environ.get("GITHUB_BASE_REF") or _merge_target(root)
    return "HEAD~1" if _holds_everything(root, ref) and _commit(root, "HEAD~1") else ref


def find_base(folder: Path, ref: str) -> Base:
    root = _top(folder)
    names = (ref, *(f"{remote}/{ref}" for remote in _line(root, "remote").split()))
    tip = next(filter(None, (_commit(root, name) for name in names)), "")
    if base := tip and _line(root, "merge-base", tip, "HEAD", may_deny=True):
        return Base(root, base)
    if _line(root, "rev-parse", "--is-shallow-repository") == "true":
        raise BadInput(
            f"--base: this shallow clone does not reach back to {ref}. Run `{_fetch_command(root, ref, True)}`, "
            "or give actions/checkout `fetch-depth: 0`."
        )
    if tip:
        raise BadInput(f"--base: {ref} and HEAD have no commit in common. Name the branch that this one goes into.")
    hint = suggest(ref, _line(root, "for-each-ref", "--count=30", "--format=%(refname:short)").split())
    fetch = f" If it is on the remote, run `{_fetch_command(root, ref, False)}`." if _line(root, "remote") else ""
    raise BadInput(f"--base: this repository has no '{ref}'. {hint}{fetch}")
