"""What lies above and beside a folder is the whole disk. Its copy gets what is small, or named in the code."""

import contextlib
import os
import re
from typing import List, Optional, Set

from ..protocol import Refusal
from .copying import Contents, TooLarge, above, is_within, linked_in, listed

# For one entry that nothing names, and for all of them.
SMALL_BYTES, SMALL_ENTRIES = 8 * 2**20, 500
ALL_SMALL_BYTES, ALL_SMALL_ENTRIES = 32 * 2**20, 2000
SOURCES, MAX_SOURCES, MAX_SOURCE_BYTES = (".py", ".sh", ".toml", ".cfg", ".ini", ".yml", ".yaml"), 2000, 2**18
NAME = re.compile(r"""(?:["'/]|import |from )([\w.-]+)""")
CLIMBS = re.compile(r"""\.\./|["']\.\.["']|pardir|\.parent|dirname\(""")


class Names:
    """The files and modules that the copied sources mention."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.read: Set[str] = set()
        self.anywhere: Set[str] = set()
        # Those on a line that goes up to a parent folder.
        self.upwards: Set[str] = set()
        # Those that follow `../`.
        self.certain: Set[str] = set()

    def update(self) -> None:
        sources = (path for size, path in self.contents.files if size <= MAX_SOURCE_BYTES and path.endswith(SOURCES))
        new = sorted((path for path in sources if path not in self.read), key=self._distance)
        self.read.update(new)
        for path in new[:MAX_SOURCES]:
            with contextlib.suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
                text = file.read()
                found = NAME.findall(text)
                self.anywhere.update(found, (name.partition(".")[0] for name in found))
                for line in filter(CLIMBS.search, text.splitlines()):
                    self.upwards.update(NAME.findall(line))
                    self.certain.update(re.findall(r"(?<=\.\./)[\w.-]+", line))

    def _distance(self, path: str) -> int:
        return 0 if is_within(path, self.contents.focus) else path.count(os.sep)


def _is_shared(folder: str) -> bool:
    """Such a folder is no project. All in it but the benchmark counts as a neighbour."""
    return folder in (os.path.realpath(os.path.expanduser("~")), os.sep, "/tmp", "/var/tmp")


def _project(folder: str, imports: Optional[str]) -> str:
    """The repository that the folder is in, or else the folder from which it imports."""
    for each in (folder, *above(folder)):
        if os.path.exists(os.path.join(each, ".git")) and not _is_shared(each):
            folder = each
            break
    return imports if imports and is_within(folder, imports) else folder


def _add_small(contents: Contents, paths: List[str]) -> None:
    end, entries_left = contents.size + ALL_SMALL_BYTES, ALL_SMALL_ENTRIES
    for path in paths:
        room = min(SMALL_BYTES, end - contents.size), min(SMALL_ENTRIES, entries_left)
        trial = Contents(contents.folder, contents.focus, contents.scratch, *room)
        try:
            trial.add(path)
        except (TooLarge, Refusal):
            pass
        else:
            contents.add(path)
        entries_left -= len(trial.seen)
        if entries_left <= 0:
            return


def contents_of(folder: str, focus: str, imports: Optional[str], scratch: str, *limits: int) -> Contents:
    """All of the folder, and its neighbours. Raises TooLarge beyond the `limits` of `Contents`."""
    contents = Contents(folder, focus, scratch, *limits)
    contents.linked.update(*map(linked_in, (folder, *above(folder))))
    contents.folders.append(folder)
    if not _is_shared(folder):
        contents.add(folder)
    elif focus != folder:
        contents.add(focus)
    _add_neighbours(contents, imports)
    return contents


def _add_neighbours(contents: Contents, imports: Optional[str]) -> None:
    folder, project = contents.folder, _project(contents.folder, imports)
    if imports and not is_within(folder, imports):
        contents.add(imports)
    entries = [os.path.join(each, name) for each in [folder, *above(folder)[:-1]] for name in listed(each)]
    entries = [path for path in entries if not is_within(folder, path) and path not in contents.seen]
    inside = [path for path in entries if is_within(path, project)]
    outside = [path for path in entries if not is_within(path, project)]
    for path in sorted(contents.linked):
        contents.add(path)
    beside = [path for path in outside if os.path.dirname(path) == os.path.dirname(project)]
    shown = [path for path in beside if not os.path.basename(path).startswith(".")]
    near = inside
    if _is_shared(folder):
        near, shown = [path for path in inside if not os.path.basename(path).startswith(".")], []
    _add_small(contents, [*sorted(near, key=os.path.isdir), *sorted(shown, key=os.path.isdir)])
    names, count = Names(contents), 0
    while count != len(contents.seen) and not contents.seen.issuperset(entries):
        count = len(contents.seen)
        names.update()
        for path in inside:
            if not names.anywhere.isdisjoint((os.path.basename(path), os.path.basename(path).partition(".")[0])):
                contents.add(path)
    # `Path(__file__).parent / "data"` does not mean ~/data if the project has one.
    wanted = names.upwards - {os.path.basename(path) for path in contents.seen if is_within(path, project)}
    wanted |= names.certain - set(map(os.path.basename, inside))
    for path in outside:
        if os.path.basename(path) in wanted:
            wanted.remove(os.path.basename(path))
            contents.add(path)
