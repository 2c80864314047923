"""Two builds of one Python release can differ by a third in speed, so a run takes all Pythons from one builder."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from bumpbench.images.errors import CellError
from bumpbench.images.lock import Lock, Target
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Cell

from . import conda
from .interpreters import host_platform, managed_python, version_of

Targets = dict[str, Target | CellError]


def _from_conda(cell: Cell, target: Target) -> Target:
    return Target(cell.python, platform=target.platform or host_platform(), needs_python=True)


def _conda_lacks(pythons: Collection[str]) -> str | None:
    """Why conda-forge cannot bring all of these, if it cannot."""
    try:
        for python in sorted(pythons):
            conda.solve(Cell("", {}, python=python))
    except (CellError, BadInput) as error:
        return str(error)
    return None


def _builder(target: Target) -> object:
    """Interpreters that one tool installed lie side by side: pyenv's, or uv's."""
    return Path(target.interpreter).resolve().parents[2] if target.interpreter else target.needs_python


def from_one_builder(cells: Sequence[Cell], targets: Mapping[str, Target], beside: Collection[Lock]) -> Targets:
    """The targets by cell id, changed where the cells would compare builders and not only versions."""
    built = [cell for cell in cells if cell.id in targets and not targets[cell.id].existing]
    own = [targets[cell.id] for cell in built]
    from_conda: Targets = {**targets, **{cell.id: _from_conda(cell, targets[cell.id]) for cell in built}}
    if beside and all(any(package.name == "python" for package in lock.conda) for lock in beside):
        return from_conda
    pythons = {cell.python for cell in built}
    # Base images bring their own Pythons, and conda-forge those that are missing.
    if len(pythons) < 2 or not (any(each.interpreter for each in own) or len(set(map(_builder, own))) > 1):
        return dict(targets)
    problem = _conda_lacks(pythons)
    if problem is None:
        return from_conda
    if all(each.interpreter for each in own):
        managed = {python: path for python in pythons if (path := managed_python(python))}
        if managed.keys() == pythons:
            paths = {cell.id: managed[cell.python] for cell in built}
            return {**targets, **{cell: Target(version_of(path), path) for cell, path in paths.items()}}
    if len(set(map(_builder, own))) == 1:
        return dict(targets)
    if any(each.needs_python for each in own):
        return from_conda
    error = CellError(
        "skipped",
        f"Python {' and '.join(sorted(pythons))} come from different builders here, which can differ by a third in "
        f"speed. Install them all with one tool, or name them on the axis `interpreter`. conda-forge: {problem}",
    )
    return {**targets, **dict.fromkeys((cell.id for cell in built), error)}
