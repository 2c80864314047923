"""The newest releases, whether or not they can be installed. A solver would fall back on an older one in silence."""

from collections.abc import Collection
from pathlib import Path

from bumpbench.images.errors import CellError
from bumpbench.images.lock import Target
from bumpbench.images.scratch import Scratch
from bumpbench.matrix.model import Cell
from bumpbench.matrix.requirements import exact_version, name_of

from .solver import target_options
from .uv import UvError, listed, uv


def _compiled(lines: Collection[str], cell: Cell, target: Target, *options: str) -> str:
    dated = [f"--exclude-newer={cell.as_of}T23:59:59Z"] if cell.as_of else []
    with Scratch() as scratch:
        arguments = [listed("requirements", lines, Path(scratch))[1], *target_options(target), *cell.options, *dated]
        return uv("pip", "compile", *arguments, "--no-header", "--no-annotate", *options)


def newest_releases(names: Collection[str], cell: Cell, target: Target) -> dict[str, str]:
    """For the cell's Python and platform, past any cache. Raises CellError if the index does not answer."""
    try:
        lines = _compiled(names, cell, target, "--no-deps", "--refresh").splitlines() if names else []
    except UvError as error:
        if error.index_problem or error.is_network:
            raise CellError("failed", error.reason, error.log) from None
        if len(names) == 1:  # it has no release here at all
            return {}
        return {name: found for each in names for name, found in newest_releases([each], cell, target).items()}
    return {name: version for line in lines if (name := name_of(line)) and (version := exact_version(line))}


def fault_of(package: str, release: str, cell: Cell, target: Target) -> str | None:
    """Why that release cannot be installed even by itself."""
    try:
        _compiled([f"{package}=={release}"], cell, target)
    except UvError as error:
        return error.reason
    return None
