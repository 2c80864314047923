"""Choices that are made before a cell's main solve, and reach it as constraints."""

import tempfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from packaging.version import Version

from bumpbench.images.errors import CellError
from bumpbench.images.lock import Package
from bumpbench.matrix.index_options import ANY_PACKAGE, LINKS, MAIN_INDEX, NO_INDEX
from bumpbench.matrix.model import Cell
from bumpbench.matrix.requirements import name_of
from bumpbench.matrix.secrets import URL, remember

from .index import file_hashes, indexes, releases
from .pylock import file_on_index, release_files
from .solver_input import SolverInput
from .uv import UvError, listed, overriding, uv


def _lines_of(wanted: SolverInput, names: Sequence[str | None]) -> list[str]:
    """What the cell asks of these packages. An override stands in for a requirement, and so does a lone constraint."""
    forced = [entry for entry in wanted.overrides if name_of(entry) in names]
    free = set(names) - set(map(name_of, forced))
    asked = [entry for entry in wanted.requirements if name_of(entry) in free]
    indirect = free - set(map(name_of, asked))
    return [*forced, *asked, *(entry for entry in wanted.constraints if name_of(entry) in indirect)]


def lend_logins(packages: Iterable[Package], places: Collection[str]) -> None:
    """As with pip, an index's login serves all files on its host. uv and the lock keep a file's URL without it."""
    logins = {(url["host"], url["login"]) for place in places for url in URL.finditer(place) if url["login"]}
    for package, (host, login) in product(packages, logins):
        remember((package.url or "").replace(f"://{host}/", f"://{login}@{host}/"))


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
        if entry.startswith(ANY_PACKAGE):
            continue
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
            lend_logins([package], [index])
            files.append(f"{name}=={package.version}" if _is_mirrored(package) else f"{name} @ {package.url}")
    return replace(wanted, constraints=(*wanted.constraints, *files))


def extra_index_lines(cell: Cell) -> list[str]:
    """The lines with which a requirements file tells uv of the places that are searched for all packages."""
    places = {key: place for key, place in cell.sources.items() if key.startswith(ANY_PACKAGE)}
    return [f"{'--find-links' if key.startswith(LINKS) else '--extra-index-url'} {places[key]}" for key in places]


def _first_indexes(cell: Cell) -> str | None:
    """With an --index-url of its own, a file's indexes come before the user's, in uv's order."""
    main = cell.sources.get(MAIN_INDEX)
    if not main or main == (indexes().default or "").rstrip("/"):
        return None
    keys = [key for key in cell.sources if key.startswith(ANY_PACKAGE) and not key.startswith((LINKS, MAIN_INDEX))]
    return " ".join([*(cell.sources[key] for key in keys), main])


def _tie(cell: Cell, package: Package) -> str | None:
    """The constraint that gives the main solve this file. None if the user's indexes give it unasked."""
    file = f"{package.name} @ {package.url}"
    links = tuple(place for key, place in cell.sources.items() if key.startswith(LINKS))
    if NO_INDEX in cell.options or (package.url or "").startswith(links):
        return file
    if _first_indexes(cell):
        return f"{package.name}=={package.version}" if _is_mirrored(package) else file
    return None if Version(package.version) in {release.version for release in releases(package.name)} else file


def with_extra_indexes(cell: Cell, wanted: SolverInput, options: Sequence[str], excluded: Iterable[str]) -> SolverInput:
    """Solve with a file's own indexes and links, and tie the releases that come from there to their files."""
    lines = extra_index_lines(cell)
    if not (lines and wanted.requirements):
        return wanted
    with tempfile.TemporaryDirectory(prefix="bumpbench-") as name:
        folder = Path(name)
        arguments = [
            listed("requirements", [*lines, *wanted.requirements], folder)[1],
            *listed("--constraints", wanted.constraints, folder),
            *overriding(wanted.overrides, folder),
            *listed("--excludes", excluded, folder),
            *options,
        ]
        if cell.as_of:
            arguments.append(f"--exclude-newer={cell.as_of}T23:59:59Z")
            arguments += [f"--exclude-newer-package={each}=false" for each in sorted(wanted.undated)]
        first = _first_indexes(cell)
        strategy = [] if first else ["--index-strategy=unsafe-best-match"]
        solved = uv("pip", "compile", *arguments, *strategy, "--format=pylock.toml", index=first)
    lend_logins(release_files(solved), cell.sources.values())
    files = {package.name: tie for package in release_files(solved) if (tie := _tie(cell, package))}
    # An override stands in for every other requirement, so the file has to be named there.
    overrides = tuple(files.get(name_of(entry) or "", entry) for entry in wanted.overrides)
    return replace(wanted, constraints=(*wanted.constraints, *files.values()), overrides=overrides)


def with_minimums(cell: Cell, wanted: SolverInput, options: Sequence[str]) -> SolverInput:
    """Hold `Cell.lowest` to the oldest releases that work together, and that have wheels if any release has."""
    asked = _lines_of(wanted, [name for name in cell.lowest if name not in wanted.named])
    if not asked:
        return wanted
    with tempfile.TemporaryDirectory(prefix="bumpbench-") as folder:
        lines = [*extra_index_lines(cell), *asked]
        command = ["pip", "compile", listed("requirements", lines, Path(folder))[1], *options]
        command += [*listed("--constraints", wanted.constraints, Path(folder)), "--resolution=lowest-direct"]
        command += ["--no-header", "--no-annotate"]
        try:
            solved = uv(*command, *(f"--only-binary={name}" for name in cell.lowest), index=_first_indexes(cell))
        except UvError:
            solved = uv(*command, index=_first_indexes(cell))
    minimums = [line for line in solved.splitlines() if name_of(line) in cell.lowest]
    return replace(wanted, constraints=(*wanted.constraints, *minimums), pinned=wanted.pinned | set(cell.lowest))
