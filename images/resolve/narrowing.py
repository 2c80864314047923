"""Choices that are made before a cell's main solve, and reach it as constraints."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bumpbench.images.errors import CellError
from bumpbench.images.lock import Package
from bumpbench.matrix.model import Cell
from bumpbench.matrix.requirements import name_of

from .index import file_hashes, indexes, releases
from .pylock import file_on_index
from .solver_input import SolverInput
from .uv import UvError, listed, uv


def _lines_of(wanted: SolverInput, names: Sequence[str | None]) -> list[str]:
    """What the cell asks of these packages. An override stands in for a requirement, and so does a lone constraint."""
    forced = [entry for entry in wanted.overrides if name_of(entry) in names]
    free = set(names) - set(map(name_of, forced))
    asked = [entry for entry in wanted.requirements if name_of(entry) in free]
    indirect = free - set(map(name_of, asked))
    return [*forced, *asked, *(entry for entry in wanted.constraints if name_of(entry) in indirect)]


def _is_mirrored(package: Package) -> bool:
    """Whether the user's own indexes give that very file. Then it stays a release, which `blame` can narrow down."""
    try:
        has_builds = any(release.version.local for release in releases(package.name))
        return not has_builds and not file_hashes(package.name).isdisjoint(package.hashes)
    except CellError:
        return False


def with_sources(cell: Cell, wanted: SolverInput, options: Sequence[str]) -> SolverInput:
    """Tie each package that has an index of its own to its file there. `options` tell uv the target."""
    files = []
    for entry, index in cell.sources.items():
        name = name_of(entry)
        is_default = index.rstrip("/").endswith((indexes().default or "no default").rstrip("/"))
        asked = _lines_of(wanted, [name])
        if "==" in entry:  # a source that names a release is for that release only
            asked = [each for each in (*asked, *wanted.constraints) if each.split(";")[0].strip() == entry]
        has_url = any("://" in each for each in _lines_of(wanted, [name]))
        if is_default or has_url or name in wanted.named or not asked:
            continue
        with tempfile.TemporaryDirectory(prefix="bumpbench-") as folder:
            bounds = listed("--constraints", wanted.constraints, Path(folder))
            package = file_on_index([listed("requirements", asked, Path(folder))[1], *bounds, *options], index)
        if package:
            files.append(f"{name}=={package.version}" if _is_mirrored(package) else f"{name} @ {package.url}")
    return replace(wanted, constraints=(*wanted.constraints, *files))


def with_minimums(cell: Cell, wanted: SolverInput, options: Sequence[str]) -> SolverInput:
    """Hold `Cell.lowest` to the oldest releases that work together, and that have wheels if any release has."""
    asked = _lines_of(wanted, [name for name in cell.lowest if name not in wanted.named])
    if not asked:
        return wanted
    with tempfile.TemporaryDirectory(prefix="bumpbench-") as folder:
        command = ["pip", "compile", listed("requirements", asked, Path(folder))[1], *options]
        command += [*listed("--constraints", wanted.constraints, Path(folder)), "--resolution=lowest-direct"]
        command += ["--no-header", "--no-annotate"]
        try:
            solved = uv(*command, *(f"--only-binary={name}" for name in cell.lowest))
        except UvError:
            solved = uv(*command)
    minimums = [line for line in solved.splitlines() if name_of(line) in cell.lowest]
    return replace(wanted, constraints=(*wanted.constraints, *minimums), pinned=wanted.pinned | set(cell.lowest))
