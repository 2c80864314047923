"""The nearest combination that works, for a cell that cannot exist.

Every rule depends on CuPy, CUDA or a framework. Frameworks are left as they are, so once CuPy and CUDA are chosen each
other key can be mended on its own.
"""

import itertools
from functools import cache

from . import rules, stack
from .rules import Versions

# The keys that the rules depend on, and those that can then be chosen one at a time.
HUBS = ("cupy", "cuda")
LEAVES = ("python", "numpy", "cudnn", "nccl")
DOUBLE_CHANGES_TRIED = 6
# Another CuPy or CUDA is a bigger step than another cuDNN or Python.
HUB_WEIGHT = 5

Changes = tuple[tuple[str, str], ...]


@cache
def _binding_rules() -> int:
    return sum(1 << index for index, row in enumerate(rules.rows()) if row.needs)


@cache
def _hubs(cupy: str | None, cuda: str | None, source: str | None, applies: int) -> list[tuple[int, Changes, int]]:
    """Pairs that go together: their distance, what they change, and the rules that then bind the other keys.

    Without a source, it follows the CUDA release.
    """
    given = dict(zip(HUBS, (cupy, cuda), strict=True))
    options = [((0, version), *(rules.alternatives(key, version) if version else ())) for key, version in given.items()]
    found = []
    for choice in itertools.product(*options):
        chosen = {key: version for key, (_, version) in zip(HUBS, choice, strict=True)}
        own = [rules.masks(key, version) for key, version in chosen.items()]
        chosen_source = source or (stack.default_source(chosen["cuda"]) if chosen["cuda"] else "wheels")
        own.append(rules.masks("source", chosen_source))
        active = applies & own[0].applies & own[1].applies & own[2].applies
        if not active & (own[0].breaks | own[1].breaks | own[2].breaks):
            changes = tuple((key, version) for key, version in chosen.items() if version and version != given[key])
            found.append((HUB_WEIGHT * sum(distance for distance, _ in choice), changes, active))
    found.sort(key=lambda pair: (len(pair[1]), pair[0]))
    return found[: sum(len(changes) < 2 for _, changes, _ in found) + DOUBLE_CHANGES_TRIED]


@cache
def _mended(key: str, version: str, active: int) -> tuple[int, Changes] | None:
    if not active & rules.masks(key, version).breaks:
        return 0, ()
    fitting = (option for option in rules.alternatives(key, version) if not active & rules.masks(key, option[1]).breaks)
    return next(((distance, ((key, other),)) for distance, other in fitting), None)


def nearest(versions: Versions, source: str | None, allowed: int) -> Changes | None:
    """The fewest changes, and of those the smallest."""
    applies = _binding_rules() & ~allowed
    for key in rules.all_keys():
        if key not in (*HUBS, "source"):
            applies &= rules.masks(key, versions.get(key)).applies
    leaves = [(key, versions[key]) for key in LEAVES if versions.get(key)]
    best: tuple[int, int, Changes] | None = None
    for distance, changes, active in _hubs(versions.get("cupy"), versions.get("cuda"), source, applies):
        if best and (len(changes), distance) >= best[:2]:
            break
        for key, version in leaves:
            step = _mended(key, version, active)
            if step is None:
                break
            distance, changes = distance + step[0], changes + step[1]
        else:
            best = min(best or (len(changes), distance, changes), (len(changes), distance, changes))
    return best[2] if best else None
