"""Two sides' profiles as one ranking. Pure functions."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

from bumpbench.study.explanations import Function

# A function's module, qualified name and plain name.
Place = tuple[str, ...]


class Frame(TypedDict):
    """A function, as `harness/profilers/frames.py` describes it."""

    place: Sequence[str]
    package: str | None
    file: str
    line: int
    native: bool


class ProfileEntry(Frame):
    """A function under cProfile."""

    calls: float
    own: float
    total: float
    # Pairs of another entry's number and the seconds spent in calling it.
    callees: Sequence[tuple[int, float]]


Profile = Sequence[ProfileEntry]

# Of the whole time. Thinner stacks count as their caller's own.
THINNEST, DEEPEST = 0.002, 60


def _parts(place: Place, qualified: bool) -> tuple[str, str]:
    """A function's module and name."""
    module, name = place[0], re.sub(r" at 0x\w+", "", place[1] if qualified else place[2])
    if module:
        return module, name.replace("<locals>.", "")
    if method := re.fullmatch(r"<method '(.+)' of '(.+)' objects>", name):
        owner, _, kind = method[2].rpartition(".")
        return owner, f"{kind}.{method[1]} (C)"
    owner, _, function = re.sub(r"^<(built-in (method|function) )?|>$", "", name).rpartition(".")
    return ("" if owner == "builtins" else owner), f"{function} (C)"


def _renamed(places: Sequence[set[Place]], parts: Mapping[Place, tuple[str, str]]) -> Iterator[tuple[Place, Place]]:
    """A method that left one class of a module, and the one of its name that appeared in another."""
    names = [{parts[place] for place in side} for side in places]
    lone: defaultdict[tuple[str, str], list[tuple[int, Place]]] = defaultdict(list)
    for number, side in enumerate(places):
        for place in side:
            if place[0] and place[1] != place[2] and parts[place] not in names[1 - number]:
                lone[place[0], place[2]].append((number, place))
    for found in lone.values():
        if [number for number, _ in found] == [0, 1]:
            yield found[0][1], found[1][1]


def names_of(sides: Sequence[Sequence[Sequence[Frame]]]) -> dict[Place, str]:
    """One name for a function on both sides: its package and its own name, since modules are moved and renamed.

    The module stays in the name only where one side has two such functions.
    """
    places = [{tuple(entry["place"]) for profile in side for entry in profile} for side in sides]
    # Python gives qualified names from 3.11 on, and both sides must be named alike.
    qualified = all(any(place[1] != place[2] for place in side) for side in places)
    parts = {place: _parts(place, qualified) for side in places for place in side}
    parts |= {old: parts[new] for old, new in _renamed(places, parts)}
    ambiguous = set()
    for side in places:
        modules = defaultdict(set)
        for module, name in (parts[place] for place in side):
            modules[module.split(".")[0], name].add(module)
        ambiguous |= {key for key, found in modules.items() if len(found) > 1}

    def named(module: str, name: str) -> str:
        package = module.split(".")[0]
        public = ".".join([package, *(part.lstrip("_") for part in module.split(".")[1:])])
        return f"{public if (package, name) in ambiguous else package}: {name}".removeprefix(": ")

    return {place: named(*each) for place, each in parts.items()}


def ranked(sides: Sequence[Sequence[Profile]]) -> list[Function]:
    """Each side has several profiles, and a function's figures are their medians."""
    names = names_of(sides)
    sums: defaultdict[tuple[str, str, int, int], float] = defaultdict(float)
    for side, profiles in enumerate(sides):
        for number, profile in enumerate(profiles):
            for entry in profile:
                for key in ("own", "total", "calls"):
                    sums[names[tuple(entry["place"])], key, side, number] += entry[key]

    def figures(name: str, key: str) -> tuple[float, float]:
        old, new = (statistics.median(sums[name, key, s, n] for n in range(len(sides[s]))) for s in (0, 1))
        return old, new

    functions = [
        Function(name, figures(name, "own"), figures(name, "total"), figures(name, "calls"))
        for name in sorted(set(names.values()))
    ]
    return sorted(functions, key=lambda function: -function.gain)


def _stacks(profile: Profile, names: Mapping[Place, str]) -> dict[str, float]:
    """The profiler knows only who called whom, so a function's time is spread alike under all its callers."""
    called = {number for entry in profile for number, _ in entry["callees"]}
    roots = [number for number in range(len(profile)) if number not in called]
    whole = sum(entry["own"] for entry in profile)
    stacks: defaultdict[str, float] = defaultdict(float)

    def descend(path: list[int], seconds: float) -> None:
        entry = profile[path[-1]]
        # A call back into the stack is left to the frame that makes it.
        callees = [(number, spent) for number, spent in entry["callees"] if number not in path]
        total = max(entry["total"], entry["own"] + sum(spent for _, spent in callees)) or 1
        own = seconds
        for number, spent in callees if len(path) < DEEPEST else ():
            if (part := seconds * spent / total) >= THINNEST * whole:
                descend([*path, number], part)
                own -= part
        stacks[";".join(names[tuple(profile[each]["place"])] for each in path)] += max(own, 0)

    for root in roots:
        descend([root], profile[root]["total"])
    return stacks


def paired_stacks(sides: Sequence[Sequence[Profile]]) -> dict[str, tuple[float, float]]:
    """From each side's middling profile."""
    names = names_of(sides)
    middling = (sorted(side, key=lambda profile: sum(e["own"] for e in profile))[len(side) // 2] for side in sides)
    old, new = (_stacks(profile, names) for profile in middling)
    return {stack: (old.get(stack, 0.0), new.get(stack, 0.0)) for stack in sorted(old | new)}
