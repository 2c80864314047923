"""How the native libraries that a package has loaded were built, as far as their files show it."""

import mmap
import os
import re
import struct
from typing import Any, Dict, Optional, Tuple

from ..probes import packages
from .interface import Profiler, Recording

X86_64 = b"\x3e\x00"
# Of a section, no more than this is searched for patterns.
MOST_BYTES = 8 << 20
# Byte patterns, without decoding the instructions. Unoptimised code fetches every variable from the stack into rax.
RELOAD = rb"\x8b(?:\x45[\x80-\xff]|\x85.[\xf0-\xff]\xff\xff|\x44\x24)"
VECTORS = {
    "AVX": rb"\xc5[\xfc-\xfe][\x10\x11\x28\x29\x58\x59\x6f\x7f]",
    "AVX-512": rb"\x62\xf1[\x7c\x7d\x7e\xfd\xfe]\x48[\x10\x11\x28\x29\x58\x59\x6f\x7f]",
}
# Such a pattern turns up by chance less than once in this many bytes.
CHANCE = 100_000


def _sections(image: mmap.mmap) -> Dict[bytes, Tuple[int, int]]:
    """The offset and size of each section of a 64-bit, little-endian ELF file."""
    table, size, count, names = struct.unpack_from("<Q10xHHH", image, 0x28)
    headers = [struct.unpack_from("<I20xQQ", image, table + number * size) for number in range(count)]
    starts = [headers[names][1] + header[0] for header in headers]
    return {image[start : image.find(b"\0", start)]: (each[1], each[2]) for start, each in zip(starts, headers)}


def describe(path: str) -> Optional[Dict[str, Any]]:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
        sections = _sections(image) if image[:6] == b"\x7fELF\x02\x01" else {}
        if b".text" not in sections:
            return None
        parts = [sections.get(name, (0, 0)) for name in (b".text", b".comment", b".dynstr", b".debug_str")]
        code, comment, symbols, debug = (image[start : start + min(size, MOST_BYTES)] for start, size in parts)
        is_x86 = image[18:20] == X86_64
    compilers = re.findall(r"(GCC|clang|rustc)\D*?(?:\(.*?\) )?(\d+\.[\d.]+)", comment.decode(errors="replace"))
    # GCC records its options with the debugging information. Of several -O, the last one holds.
    options = [re.findall(rb" (-O\w*)", each) or [b"-O0"] for each in re.findall(rb"GNU C[^\0]* -[^\0]*", debug)]
    vectors = [name for name, pattern in VECTORS.items() if len(re.findall(pattern, code)) > len(code) / CHANCE]
    return {
        "file": os.path.basename(path),
        "compilers": sorted({" ".join(each) for each in compilers}),
        "levels": sorted({each[-1].decode() for each in options}),
        "assertions": b"__assert_fail\0" in symbols,
        "code_bytes": parts[0][1],
        "reloads": len(re.findall(RELOAD, code, re.S)) / len(code) if is_x86 and code else None,
        "vectors": vectors if is_x86 else [],
    }


class Builds(Profiler):
    """`tool` is the package."""

    def stop(self, seconds: float) -> Recording:
        with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
            paths = sorted(set(re.findall(r" (/.*\.so[.\d]*)$", maps.read(), re.M)))
        found = [describe(path) for path in paths if packages.owners().get(path) == self.tool]
        return {"libraries": [each for each in found if each]}
