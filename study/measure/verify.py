"""Is a cell what its label says? Compares what a process reported with the lock."""

from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from bumpbench.images.backends.interface import Backend
from bumpbench.images.errors import CellError
from bumpbench.images.lock import Lock
from bumpbench.matrix.cuda.stack import agree, family
from bumpbench.matrix.model import DEFAULT_BASE, LIBRARIES, Cell
from bumpbench.matrix.pins import pins_of
from bumpbench.matrix.requirements import name_of
from bumpbench.study.store.records import parse_as

from .workers import BuiltCell, workers


@dataclass(frozen=True)
class Library:
    """A native library that a process has mapped."""

    name: str
    version: str | None
    path: str
    # Whether it lies in a folder that was installed for the cell.
    own: bool
    # An installed wheel's copy, in whose place the loader took this one.
    shadows: str | None = None


@dataclass(frozen=True)
class Survey:
    """What a process reported about itself."""

    python: str
    packages: dict[str, str]
    imported: tuple[str, ...]
    # The file of each package that was imported from somewhere other than its installation.
    shadowed: dict[str, str]
    libraries: tuple[Library, ...]
    # The loader's message for each library that did not load.
    errors: dict[str, str] = field(default_factory=dict)
    gpus: int = 0
    changelogs: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Verified:
    """The versions that a process in a cell finds, what is wrong with them, and where their changelogs are."""

    loaded: dict[str, str] = field(default_factory=dict)
    error: CellError | None = None
    changelogs: dict[str, str] = field(default_factory=dict)


def loaded_versions(seen: Survey, lock: Lock) -> dict[str, str]:
    versions = {"python": seen.python, **seen.packages}
    versions |= {family(name)[0]: version for name, version in seen.packages.items()}
    libraries: dict[str, dict[str, None]] = {}
    for library in seen.libraries:
        # A library that cannot report its version has that of the package which installed it.
        packaged = lock.libraries.get(library.name) if library.own else None
        libraries.setdefault(library.name, {})[library.version or packaged or "unknown"] = None
    return versions | {name: ", ".join(found) for name, found in libraries.items()}


def used_names(seen: Survey) -> list[str]:
    """What was imported or mapped, as opposed to merely installed."""
    return sorted({*(family(name)[0] for name in seen.imported), *(library.name for library in seen.libraries)})


def _satisfies(version: str, wanted: SpecifierSet) -> bool:
    try:
        return wanted.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def _asked_of_existing(cell: Cell) -> dict[str, SpecifierSet]:
    wanted = {}
    for entry in cell.packages:
        try:
            requirement = Requirement(entry)
        except InvalidRequirement:
            continue
        if not requirement.marker:
            wanted[name_of(entry) or ""] = requirement.specifier
    pins = {name: pin for name, pin in pins_of(cell).items() if name not in LIBRARIES}
    return wanted | {name: SpecifierSet(pin.specifier(name)) for name, pin in pins.items()}


def _chooses_libraries(cell: Cell) -> bool:
    """Whether the cell itself asks for libraries from outside its packages."""
    return cell.base != DEFAULT_BASE or not {"LD_LIBRARY_PATH", "LD_PRELOAD"}.isdisjoint(cell.env)


def mismatches(cell: Cell, lock: Lock, seen: Survey, existing: bool) -> list[str]:
    """Each way in which the process is not what the cell says. `existing`: nothing was installed for it."""
    found = []
    python_is_label = not existing or any(axis == "python" or "python=" in value for axis, value in cell.axes.items())
    python = lock.python if lock.on_conda else cell.python  # a conda environment may leave the choice to its solver
    is_right_python = agree(python, seen.python) and python.endswith("t") == seen.python.endswith("t")
    if python_is_label and not is_right_python:
        found.append(f"python is {seen.python}, not {python}")
    for axis in cell.axes:
        if axis.startswith("conda.") and (name := name_of(axis.removeprefix("conda."))) in lock.versions:
            found.append(f"pip's {name} hides the conda package that the axis names")
    versions = loaded_versions(seen, lock)
    locked = {name: SpecifierSet(f"=={version}" if version else "") for name, version in lock.versions.items()}
    for name, wanted in (_asked_of_existing(cell) if existing else locked).items():
        label = str(wanted).removeprefix("==")
        version = seen.packages.get(name) or versions.get(name)
        if version is None:
            found.append(f"{name} is not installed")
        elif name in seen.shadowed:
            found.append(f"{name} {version} was imported from {seen.shadowed[name]} in place of the installed {label}")
        elif not _satisfies(version, wanted):
            found.append(f"{name} is {version}, not {label}")
    for library in seen.libraries:
        name, version = library.name, library.version
        expected = lock.libraries.get(name)
        if expected and version and not agree(expected, version):
            found.append(f"{name} is {version}, not {expected} ({library.path})")
        elif expected is not None and not (expected and version) and not library.own:
            found.append(f"{name} was loaded from {library.path}, whose version cannot be verified")
        elif library.shadows and expected is None and not (existing or _chooses_libraries(cell)):
            mend = "Take its folder out of LD_LIBRARY_PATH"
            found.append(f"{name} {version} was loaded from {library.path} in place of the installed one. {mend}")
    return found + [f"{name} does not load: {error}" for name, error in seen.errors.items()]


def verify(built: BuiltCell, backend: Backend) -> Verified:
    present = built.lock.image.libraries if built.lock.image else {}
    try:
        with workers([built]) as (worker,):
            seen = parse_as(Survey, worker.ask("probe", libraries=[*built.lock.libraries, *present]))
    except CellError as error:
        return Verified(error=error)
    loaded = loaded_versions(seen, built.lock)
    if wrong := mismatches(built.cell, built.lock, seen, built.existing):
        return Verified(loaded, CellError("mismatch", "; ".join(wrong)))
    if backend.missing_gpu_advice and backend.gpus() and not seen.gpus:
        reason = f"the container was promised a GPU and has none. {backend.missing_gpu_advice}"
        return Verified(loaded, CellError("failed", reason))
    return Verified(loaded, None, seen.changelogs)
