"""Ordering an image's layers so that cells share the most bytes."""

from collections.abc import Hashable, Mapping
from typing import TypeVar

Part = TypeVar("Part", bound=Hashable)


def plan_layers(cells: Mapping[str, frozenset[Part]], size: Mapping[Part, int]) -> dict[str, list[frozenset[Part]]]:
    """Each cell's parts as a list of layers. A layer is shared only with cells whose earlier layers are the same.

    So what all have in common comes first, then whichever variant saves the most, and the smallest comes last.
    """
    layers: dict[str, list[frozenset[Part]]] = {cell: [] for cell in cells}
    pending = [dict(cells)] if cells else []
    while pending:
        left = pending.pop()
        common = frozenset.intersection(*left.values())
        owners: dict[Part, list[str]] = {}
        for cell, parts in left.items():
            if common:
                layers[cell].append(common)
            left[cell] = parts - common
            for part in left[cell]:
                owners.setdefault(part, []).append(cell)
        saved: dict[tuple[str, ...], int] = {}
        for part, sharing in owners.items():
            saved[tuple(sharing)] = saved.get(tuple(sharing), 0) + size[part] * (len(sharing) - 1)
        if saved:
            best = max(sorted(saved), key=saved.__getitem__)
            pending.append({cell: left.pop(cell) for cell in best})
            pending.append(left)
    return layers
