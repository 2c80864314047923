"""Which native libraries of installed packages run. Unlike a profiler, this sees operators and all threads.

The kernel is told to drop their executable pages, which it then maps again as they are used.
"""

import functools
import mmap
import sys
from typing import List, NamedTuple, Set

from ..activity import read
from ..owners import INSTALLED

# In the top byte of a page's entry in /proc/self/pagemap.
PRESENT, SWAPPED, OF_A_FILE = 0x80, 0x40, 0x20
MADV_DONTNEED = 4


class Mapping(NamedTuple):
    start: int
    size: int
    path: str


@functools.lru_cache(maxsize=1)
def _mappings(modules: int) -> List[Mapping]:
    """They are listed again only when the number of modules has changed."""
    found = []
    for line in read("/proc/self/maps").decode("utf-8", "replace").splitlines():
        fields = line.split(None, 5)
        if len(fields) == 6 and fields[1] == "r-xp" and INSTALLED.search(fields[5]):
            start, end = (int(address, 16) for address in fields[0].split("-"))
            found.append(Mapping(start, end - start, fields[5]))
    return found


def _page_kinds(mapping: Mapping) -> Set[int]:
    """Where the kernel does not tell, every page counts as present and as changed."""
    try:
        with open("/proc/self/pagemap", "rb", buffering=0) as table:
            table.seek(mapping.start // mmap.PAGESIZE * 8)
            entries = table.read(mapping.size // mmap.PAGESIZE * 8)
    except OSError:
        return {PRESENT}
    return set(entries[7 if sys.byteorder == "little" else 0 :: 8]) or {PRESENT}


def forget() -> None:
    for mapping in _mappings(len(sys.modules)):
        kinds = [kind for kind in _page_kinds(mapping) if kind & (PRESENT | SWAPPED)]
        # A page that was changed in memory, by a relocation or a patch, could not be read from the file again.
        if kinds and all(kind & OF_A_FILE for kind in kinds):
            import ctypes

            ctypes.CDLL(None).madvise(ctypes.c_void_p(mapping.start), ctypes.c_size_t(mapping.size), MADV_DONTNEED)


def used() -> List[str]:
    """The libraries that have run since `forget`."""
    mappings = _mappings(len(sys.modules))
    return sorted({each.path for each in mappings if any(kind & PRESENT for kind in _page_kinds(each))})
