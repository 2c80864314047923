"""A copy of the user's files from which no relative path or link leads back to them.

It lies under a root, at the path that the original has, so `../data` and links keep their meaning.
"""

import contextlib
import errno
import hashlib
import math
import os
import shutil
import stat
import tempfile
from typing import Callable, Container, Dict, List, Optional, Set, Tuple

from ..protocol import Refusal

# A cell's smallest files are its own, up to this much. The cells of a run share one copy of the others.
OWN_BYTES = 256 * 2**20
MAX_BYTES = 16 * 2**30
# Lists the entries of its folder that the user wants linked and not copied.
LINKED = ".bumpbench-linked"

File = Tuple[int, str]  # its size and its path


def is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def key(text: str) -> str:
    """Short, because the path of a Unix socket is limited. Of one length, so that no side has longer paths."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


def is_environment(names: Container[str]) -> bool:
    return "pyvenv.cfg" in names or "conda-meta" in names


def is_run_folder(names: Container[str]) -> bool:
    return "run.json" in names and ("samples.jsonl" in names or "locks" in names)


def listed(folder: str) -> List[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _lines(path: str) -> List[str]:
    with contextlib.suppress(OSError), open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        return [line.strip() for line in file if line.strip()]
    return []


def linked_in(folder: str) -> Set[str]:
    lines = _lines(os.path.join(folder, LINKED))
    if "\0" in "".join(lines):
        raise Refusal("{} is not UTF-8 text. Save it as that".format(LINKED))
    paths = (os.path.normpath(os.path.join(folder, os.path.expanduser(line))) for line in lines)
    real = (os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)) for path in paths)
    return {path for path in real if not is_within(folder, path)}


class TooLarge(Exception):
    pass


class Contents:
    """What a copy of `folder` will hold. All paths are the originals' real paths."""

    def __init__(
        self, folder: str, focus: str, scratch: str, max_bytes: float = math.inf, max_entries: float = math.inf
    ) -> None:
        self.max_bytes, self.max_entries = max_bytes, max_entries
        self.folder, self.focus, self.scratch = folder, focus, scratch
        self.folders: List[str] = []
        # Those of them that are copied with all that is in them.
        self.whole: Set[str] = set()
        self.left_out: List[str] = []
        # An overlay shows no file of another device, and lets none be written that has another owner or group.
        self.owner = os.geteuid(), os.getegid()
        self.foreign: Set[str] = set()
        self.devices: Dict[str, int] = {}
        self.files: List[File] = []
        self.links: Dict[str, str] = {}
        self.texts: Dict[str, str] = {}
        self.seen: Set[str] = set()
        self.linked: Set[str] = set()
        self.size = 0

    def add(self, path: str) -> None:
        """With all that is in it, and all that its links lead to."""
        waiting = [path]
        for path in waiting:
            if path not in self.seen and path != self.scratch:
                self.seen.add(path)
                with contextlib.suppress(OSError):  # it has just gone, or cannot be read
                    waiting += self._add(path)
            if self.size > self.max_bytes or max(len(waiting), len(self.seen)) > self.max_entries:
                raise TooLarge

    def _add(self, path: str) -> List[str]:
        """Returns what has to be added with it."""
        status = os.lstat(path)
        if path in self.linked or self._is_safe_to_link(path, status):
            self.links[path] = path
        elif stat.S_ISLNK(status.st_mode):
            return self._add_link(path)
        elif stat.S_ISDIR(status.st_mode):
            return self._add_folder(path)
        elif os.path.basename(path) == ".git":
            return self._add_worktree(path)
        else:
            self.files.append((status.st_size, path))
            self.size += status.st_size
            self.devices[path] = status.st_dev
            if self.owner[0] and (status.st_uid, status.st_gid) != self.owner and os.access(path, os.W_OK):
                self.foreign.add(path)
        return []

    def _is_safe_to_link(self, path: str, status: os.stat_result) -> bool:
        """A socket or a device, or data that nobody here can change."""
        if stat.S_ISREG(status.st_mode):
            return status.st_size > OWN_BYTES and status.st_uid != os.geteuid() and not os.access(path, os.W_OK)
        if stat.S_ISDIR(status.st_mode):
            return not is_within(path, self.folder) and bool(os.statvfs(path).f_flag & os.ST_RDONLY)
        return not stat.S_ISLNK(status.st_mode)

    def _add_link(self, path: str) -> List[str]:
        parent, target = os.path.dirname(path), os.path.realpath(path)
        self.links[path] = os.path.relpath(target, parent)
        if os.path.isdir(os.path.dirname(target)):  # writing to a link that leads nowhere makes its target
            self.folders.append(os.path.dirname(target))
        return [] if is_within(self.folder, target) or not self.linked.isdisjoint(above(target)) else [target]

    def _add_folder(self, path: str) -> List[str]:
        names, own = sorted(os.listdir(path)), os.path.basename(path)
        is_cache = own == "__pycache__" or (own.startswith(".") and "CACHEDIR.TAG" in names)
        is_needed = path == self.folder or is_within(self.focus, path)
        if (is_cache or is_environment(names) or is_run_folder(names)) and not is_needed:
            self.left_out.append(path)
            return []
        self.folders.append(path)
        self.whole.add(path)
        if LINKED in names:
            self.linked |= linked_in(path)
        if ".git" in path.split(os.sep) and {"HEAD", "objects", "refs"} <= set(names):
            # git reads the history from the original, and writes only to the copy.
            self.texts[os.path.join(path, "objects/info/alternates")] = os.path.join(path, "objects")
            names = [name for name in names if name not in ("objects", "lfs")]
        return [os.path.join(path, name) for name in names]

    def _add_worktree(self, path: str) -> List[str]:
        """The file `.git` of a worktree or a submodule is a link too."""
        parent = os.path.dirname(path)
        target = os.path.realpath(os.path.join(parent, "".join(_lines(path)).partition("gitdir: ")[2]))
        self.texts[path] = "gitdir: " + os.path.relpath(target, parent)
        return [os.path.realpath(os.path.join(target, *_lines(os.path.join(target, "commondir"))))]


class Copy:
    def __init__(self, contents: Contents, root: str) -> None:
        self.contents, self.root = contents, root

    def write(self, overlay: Optional[Callable[[str, str], bool]]) -> None:
        """`overlay` tries to let an original folder show through its copy."""
        files = self._lay_out()
        try:
            self._fill(self._not_shown(files, overlay) if overlay else files)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise self._refusal(files, "the temporary folder (TMPDIR) has no room for it") from None

    def _lay_out(self) -> List[File]:
        """Make the folders and links. Returns the files that belong in them."""
        contents, links = self.contents, self.contents.links
        paths = (*(path for _, path in contents.files), *links, *contents.texts)
        # Nothing may be made below a link, since that would be in the original.
        folders = {*contents.folders, *map(os.path.dirname, paths)}
        folders = {path for path in folders if links.keys().isdisjoint((path, *above(path)))}
        for path in folders:
            os.makedirs(self.root + path, exist_ok=True)
        for path in (path for path in links if os.path.dirname(path) in folders):
            os.symlink(links[path], self.root + path)
        for path in (path for path in contents.texts if os.path.dirname(path) in folders):
            with open(self.root + path, "wb") as file:
                file.write(os.fsencode(contents.texts[path] + "\n"))
        return [(size, path) for size, path in contents.files if os.path.dirname(path) in folders]

    def _not_shown(self, files: List[File], overlay: Callable[[str, str], bool]) -> List[File]:
        contents, whole = self.contents, self.contents.whole
        tops = {path: [each for each in (path, *above(path)) if each in whole][-1] for path in whole}
        groups: Dict[str, List[File]] = {}
        for file in files:
            groups.setdefault(tops.get(os.path.dirname(file[1]), ""), []).append(file)
        left = groups.pop("", [])
        for top, group in groups.items():
            device = os.stat(top).st_dev
            odd = [each for each in group if each[1] in contents.foreign or contents.devices[each[1]] != device]
            is_worth_it = len(group) > 100 or sum(size for size, _ in group) > 2**23
            if is_worth_it:  # first, since the overlay would hold the original's file under the same name
                self._fill(odd)
                group = [] if self._mount(top, overlay) else sorted(set(group) - set(odd))
            left += group
        return left

    def _mount(self, top: str, overlay: Callable[[str, str], bool]) -> bool:
        """What is left out must not show through: the user's bytecode would suit one side only."""
        hidden = [self.root + path for path in self.contents.left_out if is_within(path, top)]
        hidden = [path for path in hidden if not os.path.lexists(path)]
        with contextlib.suppress(PermissionError):
            for path in hidden:
                os.mknod(path, stat.S_IFCHR)  # an overlay takes this for a deleted entry
            if overlay(top, self.root + top):
                return True
        for path in filter(os.path.lexists, hidden):
            os.unlink(path)
        return False

    def _fill(self, files: List[File]) -> None:
        if sum(size for size, _ in files) > MAX_BYTES:
            raise self._refusal(files, "they take more than {} GiB".format(MAX_BYTES >> 30))
        total, own = 0, []
        for size, path in sorted(files):
            total += size
            if total <= OWN_BYTES:
                own.append(path)
            else:
                self._share(path)
        for path in sorted(own):
            _copy(path, self.root + path)

    def _share(self, path: str) -> None:
        kept = os.path.join(self.contents.scratch, "large" + path)
        if not os.path.exists(kept):
            os.makedirs(os.path.dirname(kept), exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.contents.scratch) as draft:
                if not _copy(path, os.path.join(draft, "file")):
                    return
                os.rename(os.path.join(draft, "file"), kept)
        os.link(kept, self.root + path)

    def _refusal(self, files: List[File], problem: str) -> Refusal:
        sizes: Dict[str, int] = {}
        for size, path in files:
            parts = os.path.relpath(path, self.contents.folder).split(os.sep)
            top = os.path.join(*parts[: parts.count("..") + 1])
            sizes[top] = sizes.get(top, 0) + size
        return Refusal(
            "benchmarks run in a copy of your files, and {}. The largest part is {}. If nothing writes to it, put "
            "that path in a file {} in the benchmarks' folder, and it will be linked".format(
                problem, max(sizes, key=lambda top: sizes[top], default="."), LINKED
            )
        )


def above(path: str) -> List[str]:
    parent = os.path.dirname(path)
    return [] if parent == path else [parent, *above(parent)]


def _copy(path: str, copy: str) -> bool:
    """With its mode and its time. It makes half as many system calls as `shutil.copy2`."""
    try:
        source = open(path, "rb", buffering=0)  # noqa: SIM115
    except (FileNotFoundError, PermissionError):
        return False
    with source, open(copy, "xb") as target:
        status = os.fstat(source.fileno())
        shutil.copyfileobj(source, target, min(status.st_size + 1, 2**20))
        target.flush()
        os.chmod(target.fileno(), status.st_mode & 0o777)
        os.utime(target.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
    return True
