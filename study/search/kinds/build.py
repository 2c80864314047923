"""The two builds of the native library that gained the time."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from bumpbench.study.explanations import Build, Builds, Explanation
from bumpbench.study.search.call_trees import Trees
from bumpbench.study.search.cause import MOST, innermost_gains
from bumpbench.study.store.records import parse_as

from .interface import Inquiry

# Code looks unoptimised with this many loads from the stack in a byte, and this many times the other build's.
MANY_RELOADS, MORE_RELOADS = 0.015, 3


def _stem(file: str) -> str:
    """Without its folder, its ABI tag, and the hash that a wheel's builder adds to a bundled library."""
    return re.split(r"\.|-[0-9a-f]{8}", file.rpartition("/")[2])[0]


def _lost_optimisation(old: Build, new: Build) -> bool:
    """Where only some files of the library have -O0, those need not be the ones that take the time."""
    if old.levels and new.levels and "-O0" not in new.levels:
        return False
    if old.levels and set(new.levels) == {"-O0"}:
        return "-O0" not in old.levels
    return bool(old.reloads is not None and (new.reloads or 0) >= max(MANY_RELOADS, MORE_RELOADS * old.reloads))


def side_by_side(package: str, old: Sequence[Build], new: Sequence[Build], files: Collection[str]) -> Builds | None:
    """Of the library among `files`. Debugging information gives source files in its place, and then it may be any."""
    before, after = ({_stem(each.file): each for each in side} for side in (old, new))
    shared = before.keys() & after.keys()
    gone, added = (tuple(sorted(side.keys() - shared)) for side in (before, after))
    pairs = [
        Builds(package, before[stem], after[stem], _lost_optimisation(before[stem], after[stem]), gone, added)
        for stem in sorted(shared & set(map(_stem, files)) or shared)
    ]
    return max(pairs, key=lambda pair: (pair.unoptimised, pair.new.code_bytes), default=None)


def _native_gains(trees: Trees, changed: Collection[str]) -> dict[str, dict[str, float]]:
    """By package and file."""
    gains: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for site, gain in innermost_gains(trees, changed).items():
        if site.native:
            gains[site.package][site.file] += gain
    return {package: dict(files) for package, files in gains.items()}


def ask(inquiry: Inquiry, answer: Explanation) -> Explanation:
    if not (inquiry.slowdown and inquiry.clocks):
        return answer
    for package, files in _native_gains(inquiry.time_trees[1], inquiry.changed - {"python"}).items():
        if sum(files.values()) >= MOST * inquiry.slowdown:
            old, new = (
                [parse_as(Build, each) for each in libraries] for libraries in inquiry.profilers.libraries(package)
            )
            return replace(answer, builds=side_by_side(package, old, new, [max(files, key=files.__getitem__)]))
    return answer
