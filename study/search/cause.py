"""From two call trees to the function that accounts for their difference. Pure functions.

The search goes down the calls for as long as one function keeps most of the difference. It stops at the first that is
new, or is called many more times. Otherwise the last one got slower. Only functions in changed packages count, so a
leaf such as `sum` is never named in place of the package that calls it.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from bumpbench.study.explanations import WAITING, Cause, Function, Site, Starts

from .call_trees import Stacks, Trees
from .profiles import Profile, names_of

# A function is followed while it keeps this share of what the outermost one gained.
MOST = 0.5
# Below this share of the measured difference, the profile does not explain it.
LEAST_SHARE = 0.3
# A gain must be this many standard errors of the sampling.
SIGNIFICANT = 3
MANY_MORE = 1.5
STARTERS: dict[Literal["thread", "process"], tuple[str, ...]] = {
    "thread": ("threading: Thread.start",),
    "process": ("subprocess: Popen._execute_child", "multiprocessing: BaseProcess.start"),
}

# For some functions, a unified diff of each whose source differs between the sides.
Differ = Callable[[Sequence[Site]], Mapping[str, str]]


def _totals(stacks: Stacks) -> defaultdict[str, float]:
    totals: defaultdict[str, float] = defaultdict(float)
    for stack, own in stacks.items():
        for name in set(stack):
            totals[name] += own
    return totals


@dataclass
class _Search:
    trees: Trees
    difference: float
    calls: Mapping[str, tuple[float, float]]

    def __post_init__(self) -> None:
        self.old, self.new = _totals(self.trees.old), _totals(self.trees.new)

    def is_new(self, name: str) -> bool:
        return not self.old[name] and not self.calls.get(name, (0, 0))[0]

    def _is_earlier_work(self, name: str) -> bool:
        site = self.trees.sites[name]
        return name != WAITING and site.package not in ("python", "libc") and not self.is_new(name)

    def gain(self, name: str) -> float:
        """A new wrapper is not charged for the function that it wraps."""
        if not self.is_new(name):
            return self.new[name] - self.old[name]
        return sum(
            own
            for stack, own in self.trees.new.items()
            if name in stack and not any(map(self._is_earlier_work, stack[stack.index(name) :]))
        )

    def _under(self, stacks: Stacks, *names: str) -> float:
        return sum(own for stack, own in stacks.items() if all(name in stack for name in names))

    def _depth(self, name: str) -> float:
        return sum(stack.index(name) * own for stack, own in self.trees.new.items() if name in stack) / self.new[name]

    def path(self, counts: Callable[[Site], bool]) -> list[Site]:
        """The functions that keep most of the difference, outermost first."""
        least, gains = MOST * LEAST_SHARE * self.difference, {}
        for name, total in list(self.new.items()):
            if total > least and counts(self.trees.sites[name]):
                gain = self.gain(name)
                if gain > SIGNIFICANT * self.trees.noise(self.old[name], total):
                    gains[name] = gain
        top = min(max(gains.values(), default=0.0), self.difference)
        path: list[str] = []
        for name in sorted(gains, key=self._depth):
            is_below = not path or self._under(self.trees.new, path[-1], name) >= MOST * self.new[name]
            if is_below and gains[name] >= max(MOST * top, LEAST_SHARE * self.difference):
                path.append(name)
        return [self.trees.sites[name] for name in path]

    def how(self, site: Site) -> Literal["new", "called_more", "slower"]:
        old, new = self.calls.get(site.name, (0, 0))
        # Samples may miss a fast function on the old side. Only counted calls show that it never ran.
        if self.is_new(site.name) and (new or site.native):
            return "new"
        slowdown = self.new[site.name] / self.old[site.name] if self.old[site.name] else 1
        return "called_more" if old and new / old >= max(MANY_MORE, math.sqrt(slowdown)) else "slower"

    def _way_to(self, name: str) -> tuple[str, ...]:
        """From the user's code on, and through any package: an import may have installed it in another one."""
        stack = max((each for each in self.trees.new if name in each), key=self.trees.new.__getitem__)
        way = [self.trees.sites[each] for each in stack[: stack.index(name)] if not self.trees.sites[each].native]
        start = max((depth for depth, site in enumerate(way) if not site.package and site.line), default=0)
        return tuple(site.name for site in way[start:] if not site.file.startswith("<frozen"))

    def _repeated(self, cause: Site) -> tuple[Site, float, float] | None:
        own = (site for site in self.path(lambda site: not site.package) if self.how(site) == "called_more")
        site = next((each for each in own if self._depth(each.name) > self._depth(cause.name)), None)
        return (site, *self.calls[site.name]) if site else None

    def cause(self, path: Sequence[Site], differ: Differ, changed: bool) -> Cause:
        diffs = differ([site for site in path if not site.native]) if changed else {}
        end = next((place for place, site in enumerate(path) if self.how(site) != "slower"), None)
        if end is None:  # a function with the same source, called as often, is slower because of its caller
            end = max((n for n, site in enumerate(path) if site.native or site.name in diffs), default=len(path) - 1)
        site, gain = path[end], self.gain(path[end].name)
        waited = self._under(self.trees.new, site.name, WAITING) - self._under(self.trees.old, site.name, WAITING)
        edited_callers = [each.name for each in path[:end] if each.name in diffs]
        return Cause(
            site=site,
            how=self.how(site),
            share=min(1.0, gain / self.difference),
            changed=changed,
            callers=tuple(path[:end]),
            calls=self.calls.get(site.name),
            waits=waited > MOST * gain,
            diffs={name: diffs[name] for name in (site.name, *edited_callers[-1:]) if name in diffs},
            path=self._way_to(site.name) if self.how(site) == "new" else (),
            repeats=self._repeated(site),
        )


def find_cause(
    trees: Trees, difference: float, changed: Collection[str], functions: Sequence[Function], differ: Differ
) -> Cause | None:
    """`difference` is what was measured without a profiler, and `functions` have the counts of calls.

    Where no changed package accounts for it, a function of another package is given as a lead.
    """
    if difference <= 0:
        return None
    search = _Search(trees, difference, {each.name: each.calls for each in functions})
    if path := search.path(lambda site: site.package in changed):
        cause = search.cause(path, differ, changed=True)
        if cause.waits:  # perhaps for another thread or process, whose work is the cause
            inner = find_cause(trees.without_waiting(), difference, changed, functions, differ)
            return behind(cause, inner) if inner and inner.changed else cause
        return cause
    path = search.path(lambda site: site.package not in ("", "python", "libc", "native"))
    return search.cause(path, differ, changed=False) if path else None


def innermost_gains(trees: Trees, changed: Collection[str]) -> dict[Site, float]:
    """Each stack is charged to its innermost function of a changed package."""
    gains: defaultdict[Site, float] = defaultdict(float)
    for sign, stacks in ((-1, trees.old), (1, trees.new)):
        for stack, own in stacks.items():
            if sites := [trees.sites[name] for name in stack if trees.sites[name].package in changed]:
                gains[sites[-1]] += sign * own
    return gains


def behind(waiting: Cause, inner: Cause) -> Cause:
    """`inner` is in the thread or process that `waiting` waits for."""
    callers = [each for each in (*waiting.callers, waiting.site) if not each.native and each != inner.site]
    return replace(inner, callers=tuple(dict.fromkeys((*callers, *inner.callers))))


def by_entry(nameless: Cause, sides: Sequence[Sequence[Profile]], difference: float) -> Cause:
    """A stripped library has no names. But cProfile, which made `sides`, knows what Python called in it."""
    names, callers = names_of(sides), tuple(each for each in nameless.callers if not each.native)
    gains: defaultdict[str, float] = defaultdict(float)
    for sign, side in zip((-1, 1), sides, strict=True):
        for profile in side:
            for entry in (each for each in profile if callers and names[tuple(each["place"])] == callers[-1].name):
                for number, seconds in entry["callees"]:
                    if profile[number]["native"]:
                        gains[names[tuple(profile[number]["place"])]] += sign * seconds / len(side)
    name = max(gains, key=gains.__getitem__, default=None)
    if name is None or gains[name] < LEAST_SHARE * difference:
        return nameless
    site = replace(nameless.site, name=f"{nameless.site.package}: {name.rpartition(': ')[2]}")
    return replace(nameless, site=site, callers=callers)


def entries(sides: Sequence[Sequence[Profile]], sites: Mapping[str, Site], changed: Collection[str]) -> tuple[str, ...]:
    """The functions of changed packages that other code calls on the new side, most called first."""
    names, profile = names_of(sides), sides[1][0]
    named = [names[tuple(entry["place"])] for entry in profile]
    # A package that is one extension module has no Python file by which to know its functions.
    inside = [sites[name].package in changed or name.partition(":")[0] in changed for name in named]
    called = {
        n for entry, own in zip(profile, inside, strict=True) if not own for n, _ in entry["callees"] if inside[n]
    }
    return tuple(named[number] for number in sorted(called, key=lambda number: -profile[number]["calls"]))


def more_starts(
    sides: Sequence[Sequence[Profile]],
    functions: Sequence[Function],
    sites: Mapping[str, Site],
    changed: Collection[str],
) -> Iterator[Starts]:
    """The threads and processes that only the new side starts."""
    for what, starters in STARTERS.items():
        old, new = (sum(each.calls[side] for each in functions if each.name in starters) for side in (0, 1))
        if new >= old + 1:
            yield Starts(what, (old, new), *nearest_changed(starters, sides, sites, changed))


def nearest_changed(
    names: Sequence[str], sides: Sequence[Sequence[Profile]], sites: Mapping[str, Site], changed: Collection[str]
) -> tuple[Site | None, str | None]:
    """On the new side: the nearest caller of these functions in a changed package, and what it calls for that."""
    named, profile, calls = names_of(sides), sides[1][0], []
    for entry in profile:
        calls += [(seconds, profile[number]["place"], entry["place"]) for number, seconds in entry["callees"]]
    callers = defaultdict(list)
    for _, callee, by in sorted(calls, key=lambda call: -call[0]):
        callers[named[tuple(callee)]].append(named[tuple(by)])
    waiting = list(names)
    for name in waiting:
        for caller in callers.get(name, ()):
            if sites[caller].package in changed and sites[caller].package != "python":
                return sites[caller], name
            if caller not in waiting:
                waiting.append(caller)
    return None, None
