"""A lock: everything that goes into one environment, to the byte."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from bumpbench.matrix.model import Archive

from .cache import digest


@dataclass(frozen=True)
class Target:
    """What a cell is resolved for."""

    python: str
    # An interpreter on the host, or else uv's name for the platform.
    interpreter: str | None = None
    platform: str | None = None
    # The machine or base image has no such Python, so conda-forge brings it.
    needs_python: bool = False
    # Nothing is installed: the environment is there already.
    existing: bool = False


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    hashes: tuple[str, ...] = ()
    size: int = 0  # of its download
    source_only: bool = False
    url: str | None = None  # only for one that does not come from an index

    @property
    def line(self) -> str:
        requirement = f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"
        return " \\\n    ".join([requirement, *(f"--hash=sha256:{value}" for value in self.hashes)])

    @property
    def key(self) -> str:
        return digest(self.name, self.version, self.hashes or self.url)


@dataclass(frozen=True)
class CondaPackage:
    name: str
    version: str
    url: str
    sha256: str
    size: int
    # The channel's entry for it, from which it installs without a new solve.
    record: Mapping[str, Any] = field(compare=False)


@dataclass(frozen=True)
class Lock:
    python: str
    packages: tuple[Package, ...] = ()
    conda: tuple[CondaPackage, ...] = ()
    archives: tuple[Archive, ...] = ()
    build_constraints: tuple[str, ...] = ()
    # The version that each CUDA library must report; an empty one means any copy installed for this cell.
    libraries: Mapping[str, str] = field(default_factory=dict)
    # Folders under site-packages whose `lib` the loader must search.
    wheel_folders: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        built = self.build_constraints if any(package.source_only for package in self.packages) else ()
        others = [item.sha256 for item in self.conda] + [item.sha256 for item in self.archives]
        return digest(self.python, [package.key for package in self.packages], others, built, self.wheel_folders)

    @property
    def versions(self) -> dict[str, str]:
        return {package.name: package.version for package in self.packages}

    @property
    def all_versions(self) -> dict[str, str]:
        return (
            self.versions
            | {f"{package.name} (conda)": package.version for package in self.conda}
            | {f"{archive.library} (archive)": archive.version for archive in self.archives}
        )

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(
            python=data["python"],
            packages=tuple(Package(**entry | {"hashes": tuple(entry["hashes"])}) for entry in data["packages"]),
            conda=tuple(CondaPackage(**entry) for entry in data["conda"]),
            archives=tuple(Archive(**entry) for entry in data["archives"]),
            build_constraints=tuple(data["build_constraints"]),
            libraries=data["libraries"],
            wheel_folders=tuple(data["wheel_folders"]),
        )


def requirements_text(packages: Iterable[Package]) -> str:
    return "".join(f"{package.line}\n" for package in packages)


def loader_variables(lock: Lock, site: str, other_folders: Iterable[str]) -> dict[str, str]:
    """What makes a process find the cell's CUDA libraries ahead of the machine's."""
    folders = [*other_folders, *(f"{site}/{folder}/lib" for folder in lock.wheel_folders)]
    if not folders or not lock.libraries:
        return {}
    variables = {"BUMPBENCH_LIBRARIES": ":".join(folders)}
    if "cuda-toolkit" in lock.versions:
        # CuPy before 13.3 finds the runtime's headers only here, and the host's own toolkit must not stand in.
        variables["CUDA_PATH"] = f"{site}/{lock.wheel_folders[0]}"
    return variables
