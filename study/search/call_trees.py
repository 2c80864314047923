"""Two sides' profiles as call trees in which a function has one name. Pure functions."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NotRequired, TypedDict

from bumpbench.study.explanations import WAITING, Site

from .profiles import Frame, Profile, names_of, paired_stacks

NO_SYMBOL = "(no symbol)"
# Of the whole. Thinner stacks are stored as their caller's own.
THINNEST = 0.002

# A stack's names, outermost first -> its own seconds or bytes.
Stacks = Mapping[tuple[str, ...], float]


class Recording(TypedDict):
    """One process under a profiler that gives whole stacks."""

    frames: Sequence[Frame]
    stacks: Sequence[tuple[Sequence[int], float]]
    samples: NotRequired[int]


@dataclass(frozen=True)
class Trees:
    old: Stacks
    new: Stacks
    sites: Mapping[str, Site]
    # What one sample weighs on each side. Zero where nothing is sampled.
    quantum: tuple[float, float] = (0.0, 0.0)

    def noise(self, old: float, new: float) -> float:
        """The standard error that sampling gives to the gain of a function with these totals."""
        variance = 0.0
        for part, stacks, quantum in zip((old, new), (self.old, self.new), self.quantum, strict=True):
            whole = sum(stacks.values()) or 1
            variance += quantum * (part * max(0.0, 1 - part / whole) + quantum)
        return math.sqrt(variance)

    def without_waiting(self) -> "Trees":
        old, new = ({key: own for key, own in side.items() if WAITING not in key} for side in (self.old, self.new))
        return replace(self, old=old, new=new)

    def stored(self, root: Sequence[str] = ()) -> dict[str, tuple[float, float]]:
        """As `Explanation.stacks` holds them."""
        both = [(stack, side, own) for side, tree in enumerate((self.old, self.new)) for stack, own in tree.items()]
        totals: defaultdict[tuple[str, ...], float] = defaultdict(float)
        for stack, _, own in both:
            for depth in range(1, len(stack) + 1):
                totals[stack[:depth]] += own
        least = THINNEST * sum(own for _, _, own in both)
        joined: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for stack, side, own in both:
            while len(stack) > 1 and totals[stack] < least:
                stack = stack[:-1]
            joined[";".join((*root, *stack))][side] += own
        return {stack: (old, new) for stack, (old, new) in sorted(joined.items())}


def short_symbol(symbol: str) -> str:
    """Without what differs between two builds of one function: Rust's hash, a compiler's suffix, and types."""
    if re.fullmatch(r"0x[0-9a-f]+|[\[<]unknown[\]>]|", symbol):
        return NO_SYMBOL
    name = re.sub(r"::h[0-9a-f]{16}|\.(llvm|isra|part|constprop|cold|lto_priv)\b.*| \[clone .*", "", symbol)
    name = name.replace("(anonymous namespace)::", "").replace(";", ",")
    while (shorter := re.sub(r"(?<=[\w>])(<[^<>]*>|\([^()]*\)( const)?)", "", name)) != name:
        name = shorter
    return name


def _placed(recording: Recording) -> Iterator[tuple[list[Frame], float]]:
    """Each stack, with a package and a place for its native frames. One whose file does not tell has its caller's."""
    for numbers, weight in recording["stacks"]:
        stack: list[Frame] = []
        for frame in (recording["frames"][number] for number in numbers):
            if frame["place"][2] == WAITING:
                frame = frame | {"package": ""}
            elif frame["native"]:
                package = frame["package"] or (stack[-1]["package"] if stack else "") or "native"
                name = f"{short_symbol(frame['place'][2])} (native)"
                frame = frame | {"package": package, "place": (package, name, name)}
            if not stack or stack[-1]["place"] != frame["place"]:
                stack.append(frame)
        if stack:
            yield stack, weight


def _site(name: str, frame: Frame) -> Site:
    return Site(name, frame["package"] or "", frame["file"], frame["line"], frame["native"])


def sampled_trees(sides: Sequence[Sequence[Recording]], scales: Sequence[float], counted: Sequence[Profile]) -> Trees:
    """Each side's weights are multiplied by its scale. Functions are named as in its profile in `counted`."""
    placed = [[each for recording in side for each in _placed(recording)] for side in sides]
    names = names_of([[profile, *(stack for stack, _ in side)] for profile, side in zip(counted, placed, strict=True)])
    names["", WAITING, WAITING] = WAITING
    trees: list[defaultdict[tuple[str, ...], float]] = [defaultdict(float), defaultdict(float)]
    sites, quanta = dict[str, Site](), []
    for tree, side, recordings, scale in zip(trees, placed, sides, scales, strict=True):
        for stack, weight in side:
            named = tuple(names[tuple(frame["place"])] for frame in stack)
            tree[named] += weight * scale
            sites |= {name: _site(name, frame) for name, frame in zip(named, stack, strict=True)}
        samples = sum(each.get("samples", 0) for each in recordings)
        quanta.append(sum(tree.values()) / samples if samples else 0.0)
    return Trees(trees[0], trees[1], sites, (quanta[0], quanta[1]))


def counted_sites(sides: Sequence[Sequence[Profile]]) -> dict[str, Site]:
    """The functions of cProfile's profiles. A C function belongs to the package whose module it is in."""
    names, entries = names_of(sides), [entry for side in sides for profile in side for entry in profile]
    owners = {entry["place"][0].split(".")[0]: entry["package"] for entry in entries if not entry["native"]}
    sites = {}
    for entry in entries:
        name = names[tuple(entry["place"])]
        owner = owners.get(re.split(r"[.:]", name)[0]) or "python"
        sites[name] = _site(name, entry | {"package": owner} if entry["native"] else entry)
    return sites


def counted_trees(sides: Sequence[Sequence[Profile]], seconds: Sequence[float]) -> Trees:
    """cProfile's profiles, scaled to the `seconds` that a call takes on each side without it."""
    stacks = paired_stacks(sides)
    trees = []
    for side, level in enumerate(seconds):
        whole = sum(both[side] for both in stacks.values()) or 1
        trees.append({tuple(key.split(";")): both[side] * level / whole for key, both in stacks.items() if both[side]})
    return Trees(trees[0], trees[1], counted_sites(sides))
