"""What a cell asks of the package index, as the solver's input, and whether such releases exist at all."""

import re
from bisect import bisect_left
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bumpbench.images.errors import CellError
from bumpbench.matrix.cuda import stack
from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.matrix.model import LIBRARIES, STACK, Cell
from bumpbench.matrix.pins import LocalPath, Range, Url, parse_pin, pins_of, requirement_pin
from bumpbench.matrix.requirements import exact_version, name_of

from .index import releases
from .local_projects import snapshot

# Offered when a name is not on the index: most misspelt axes are one of these.
COMMON_NAMES = (*STACK, "python", "numpy", "scipy", "pandas", "chainer", "torch", "mxnet", "tensorflow", "jax")


@dataclass(frozen=True)
class SolverInput:
    requirements: tuple[str, ...]
    constraints: tuple[str, ...]
    overrides: tuple[str, ...]
    # Index name -> the key under which the user named it.
    named: Mapping[str, str]
    # Named with a version or by an axis, so alignment leaves them alone.
    pinned: frozenset[str]
    # Requirements that are locked without the solver, because it would have to run their setup.py on the host.
    apart: tuple[str, ...] = ()
    # `as_of` does not apply to these, since they name a release. It does apply to a range.
    undated: frozenset[str] = frozenset()


def specifier(name: str, version: str) -> str:
    """The versions of a package that satisfy a pin as it is written."""
    return parse_pin(version).specifier(name)


def solver_input(cell: Cell, benchmarks: Collection[Path] = (), widened: Collection[str] = ()) -> SolverInput:
    """`widened` names the pins whose three-part version turned out to be the start of a longer one."""
    wheels = stack.libraries_from(cell, "wheels")
    named = {stack.package_name(key, cell): key for key in cell.pins if key not in LIBRARIES or key in wheels}
    extras = {name: set[str]() for name in named}
    requirements, constraints = [], list(cell.constraints)
    for entry in cell.packages:
        name = name_of(entry)
        if name in named:  # the axis decides its version
            extras[name] |= Requirement(entry).extras
        elif isinstance(requirement_pin(entry), LocalPath):
            requirements.append(snapshot(entry, benchmarks))
        else:
            requirements.append(entry)
    components: dict[str, str] = {}
    if "cuda" in wheels:
        cuda = cell.pins["cuda"]
        components = stack.toolkit_wheels(cuda)
        extras["cuda-toolkit"] |= {stack.TOOLKIT[library][1] for library in components}
        extras["cuda-toolkit"].add("cupti")  # `explain` names kernels with it
        if "nvjitlink" in components:  # later toolkits let this one float to the newest of their major version
            constraints.append("{}=={}.{}.*".format(components["nvjitlink"], *stack.release(cuda)[:2]))
    overrides = [entry for entry in cell.force if name_of(entry) not in (*named, *named.values())]
    pins = pins_of(cell) | {key: Range(f"=={cell.pins[key]}.*") for key in widened}
    for name, key in named.items():
        with_extras = f"{name}[{','.join(sorted(extras[name]))}]" if extras[name] else name
        pin = pins[key]
        if isinstance(pin, LocalPath) and pin.path.is_dir():
            pin = Url(snapshot(str(pin.path), benchmarks))
        requirements.append(pin.solver_requirement(with_extras))
        if {name, key} & set(map(name_of, cell.force)):  # forced, at the axis's version
            overrides.append(requirements[-1])
    apart = [entry for entry in requirements if name_of(entry) == "cupy" and "cupy" in named]
    if apart:
        requirements = [*(entry for entry in requirements if entry not in apart), *stack.OLD_CUPY_NEEDS]
    constraints = [entry for entry in constraints if name_of(entry) not in named]
    exact = {name_of(entry) or "" for entry in (*cell.packages, *cell.force) if exact_version(entry.split(";")[0])}
    locked = {name_of(entry) or "" for entry in constraints if exact_version(entry.split(";")[0])}
    releases_named = {name for name, key in named.items() if pins[key].exact}
    return SolverInput(
        tuple(requirements),
        tuple(constraints),
        tuple(overrides),
        named,
        frozenset({*named, *exact, *components.values()} - {""}),
        tuple(apart),
        frozenset({*releases_named, *((exact | locked) - named.keys()), *components.values()} - {""}),
    )


def longer_releases(cell: Cell) -> list[str]:
    """The pins that match a release only as the start of its version: CuPy 1.0.0 was released as 1.0.0.1."""
    found = []
    for key, version in cell.pins.items():
        if key not in LIBRARIES and re.fullmatch(r"\d+(\.\d+){2,}", version):
            known = [release.version for release in releases(stack.package_name(key, cell))]
            if Version(version) not in known and any(each in SpecifierSet(f"=={version}.*") for each in known):
                found.append(key)
    return found


def check_releases(cell: Cell, wanted: SolverInput) -> None:
    """After a failed solve: raise if the cause is a package or release that does not exist."""
    elsewhere = set(map(name_of, cell.sources))
    for entry in (*wanted.requirements, *wanted.overrides, *wanted.apart):
        try:
            requirement = Requirement(entry)
        except InvalidRequirement:
            continue
        name = name_of(entry) or ""
        if requirement.url or requirement.marker or name in elsewhere or _exists(name, requirement.specifier):
            continue
        key = wanted.named.get(name, name)
        asked = cell.pins.get(key) or exact_version(entry) or str(requirement.specifier)
        family = _family(key, cell) or [name]
        if any(_exists(other, requirement.specifier) for other in family):
            raise CellError("excluded", f"{key} {asked} has no wheel for CUDA {cell.pins['cuda']} ({name})")
        known = sorted({release.version for other in family for release in releases(other)})
        where = _key_in_file(cell, key)
        if not known:
            raise BadInput(where + no_such_package(key))
        raise BadInput(f"{where}{key} has no release {asked}. {nearest(asked, known)}")


def no_such_package(name: str) -> str:
    hint = suggest(name, set(COMMON_NAMES) - {name})
    hint = hint if hint.startswith("Did") else "Check its spelling and your index settings."
    return f"no package '{name}' is on the index. {hint}"


def _exists(name: str, wanted: SpecifierSet) -> bool:
    return any(wanted.contains(release.version, prereleases=True) for release in releases(name))


def _family(key: str, cell: Cell) -> list[str]:
    """The same library's packages for every CUDA release."""
    if key in ("cudnn", "nccl"):
        return [f"nvidia-{key}-cu{major}" for major in (11, 12, 13)]
    return [key] if key in ("cupy", "mxnet") and "cuda" in cell.pins else []


def _key_in_file(cell: Cell, key: str) -> str:
    for axis, value in cell.axes.items():
        if name_of(axis) == key or f"{key}=" in value.lower():
            return f"matrix.{axis}: "
    return "" if set(cell.axes) == {"side"} else "packages: "


def nearest(asked: str, known: list[Version]) -> str:
    number = re.search(r"\d+(\.\d+)*", asked)
    finals = [version for version in known if not version.is_prerelease] or known
    index = bisect_left(finals, Version(number[0])) if number else len(finals)
    near = finals[max(0, index - 1) : index + 1]
    return f"The nearest {'are' if len(near) > 1 else 'is'} {' and '.join(map(str, near))}."
