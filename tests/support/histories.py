"""A made-up history of commits."""

import itertools


def _line(start, names):
    return {name: (parent,) for parent, name in itertools.pairwise([start, *names])}


def _main(first, last):
    return [f"m{number:02}" for number in range(first, last + 1)]


# Each commit's parents, oldest first. Twelve commits branch off at m14, and m31 merges them.
SIXTY = {
    "m00": (),
    **_line("m00", _main(1, 30)),
    **_line("m14", [f"b{number:02}" for number in range(12)]),
    "m31": ("m30", "b11"),
    **_line("m31", _main(32, 47)),
}
# These do not import.
BROKEN = _main(20, 25)


def ancestors(commit, graph=SIXTY):
    """With the commit itself."""
    return {commit}.union(*(ancestors(parent, graph) for parent in graph[commit]))
