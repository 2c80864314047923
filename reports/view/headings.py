"""The names of the two sides, which head a table's columns: "cuDNN 7.5.1, NCCL 2.4.2"."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bumpbench.matrix.sides import AXIS as SIDE
from bumpbench.study.model import CellState, Findings

from .exercised import by_importance

SPELLINGS = {name.lower(): name for name in ("CUDA", "cuDNN", "NCCL", "CuPy", "Python")}
PACKAGES_NAMED = 2
# A value such as "cuDNN 7.5.1" or "cudnn=8.9" needs no axis name in front.
NAMES_ITSELF = re.compile(r"[A-Za-z][\w.-]*( v?\d|=.)")
BUNDLED = re.compile(r"(?:^| )([\w.-]+)=(?=[^=])")

Pair = tuple[CellState, CellState]


class Sides(NamedTuple):
    old: str
    new: str


UNNAMED = Sides("old", "new")


def _named(name: str, version: str) -> str:
    return f"{SPELLINGS.get(name, name)} {version}"


def _axis_value(axis: str, value: str) -> str:
    if not NAMES_ITSELF.match(value):
        return _named(axis, value)
    before, *parts = BUNDLED.split(value)
    return value if before else ", ".join(map(_named, parts[::2], parts[1::2]))


def _moves(old: CellState, new: CellState) -> set[tuple[str, str, str]]:
    """Each package that differs, with its two versions. An absent one has none."""
    before, after = ({"python": cell.loaded.get("python", ""), **(cell.packages or cell.loaded)} for cell in (old, new))
    if not (before["python"] and after["python"]):  # a side did not start, so its Python is unknown
        del before["python"], after["python"]
    versions = ((name, before.get(name, ""), after.get(name, "")) for name in before | after if before and after)
    return {(name, was, now) for name, was, now in versions if was != now}


def _by_packages(findings: Findings, pairs: Sequence[Pair]) -> Sides:
    """By the packages that move alike in every row. Those that only came or went are named last."""
    moves = [_moves(*pair) for pair in pairs]
    common = {name: (was, now) for name, was, now in set.intersection(*moves)}
    names = sorted(by_importance(findings, common), key=lambda name: (name != "python", not all(common[name])))
    if not (names := names[:PACKAGES_NAMED]):
        return UNNAMED
    more = len({name for some in moves for name, _, _ in some}) - len(names)

    def heading(side: int) -> str:
        words = []
        for name in names:
            plain = [version.partition(" (")[0] for version in common[name]]  # without a file's hash or a commit
            version = (plain if plain[0] != plain[1] else common[name])[side]
            words.append(_named(name, version) if version else f"no {name}")
        return ", ".join(words) + (f" and {more} more" if more else "")

    return Sides(heading(0), heading(1))


def sides(findings: Findings, pairs: Sequence[Pair]) -> Sides:
    """`pairs` has each row's baseline and candidate. A side that changes from row to row is given in the row."""
    axis = findings.compare_axis
    if axis is None or not pairs:
        return UNNAMED
    olds, news = ({pair[side].axes[axis] for pair in pairs} for side in (0, 1))
    if axis == SIDE and (olds, news) == ({"old"}, {"new"}):
        return _by_packages(findings, pairs)
    return Sides(
        _axis_value(axis, min(olds)) if len(olds) == 1 else "baseline",
        _axis_value(axis, min(news)) if len(olds | news) == 2 else f"this row's {SPELLINGS.get(axis, axis)}",
    )
