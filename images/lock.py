"""A lock: everything that goes into one environment, to the byte."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from bumpbench.matrix.model import Archive
from bumpbench.matrix.secrets import remember
from bumpbench.matrix.variables import is_credential

from .cache import digest
from .errors import redacted


@dataclass(frozen=True)
class Image:
    """What was found in the image of the user's own Dockerfile."""

    id: str
    user: str
    uid: int
    python: str  # the path of the one that is measured
    path: str  # the PATH, with that Python's folder first
    site_path: str
    packages: Mapping[str, str]
    # The packages whose files are listed, so that they can be moved to another image, and those that fit any Python.
    listed: tuple[str, ...]
    pure: tuple[str, ...]
    # All else, with its kind after its name: `libc6 (deb)`, `OMP_NUM_THREADS (env)`.
    system: Mapping[str, str]
    libraries: Mapping[str, str]  # of CUDA

    @classmethod
    def described(cls, identity: str, user: str, variables: Mapping[str, str], facts: Mapping[str, Any]) -> Self:
        """`facts` is what harness/probes/image.py printed."""
        packages = facts["packages"]
        settings = {
            f"{name} (env)": "(hidden)" if is_credential(name, value) else redacted(value) or '""'
            for name, value in variables.items()
        }
        return cls(
            id=identity,
            user=user,
            uid=facts["uid"],
            python=facts["executable"],
            path=f"{os.path.dirname(facts['executable'])}:{variables.get('PATH', '/usr/local/bin:/usr/bin:/bin')}",
            site_path=facts["site_path"],
            packages={name: each["version"] for name, each in packages.items()},
            listed=tuple(name for name, each in packages.items() if each["listed"]),
            pure=tuple(name for name, each in packages.items() if each["pure"]),
            system=facts["system"] | settings,
            libraries=facts["libraries"],
        )

    @property
    def beside_packages(self) -> dict[str, str]:
        return {f"{name} (library)": version for name, version in self.libraries.items()} | dict(self.system)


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
    image: Image | None = None


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    hashes: tuple[str, ...] = ()
    size: int = 0  # of its download
    source_only: bool = False
    url: str | None = None  # only for one that does not come from an index

    def __post_init__(self) -> None:
        if self.url:  # a lock holds no secret; `restored` puts it back for the download
            remember(self.url, overrule=False)
            object.__setattr__(self, "url", redacted(self.url))

    @property
    def line(self) -> str:
        requirement = f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"
        return " \\\n    ".join([requirement, *(f"--hash=sha256:{value}" for value in self.hashes)])

    @property
    def label(self) -> str:
        """The version, and what tells it from another commit, file or folder of that version."""
        if not self.url or ("+" in self.version and self.hashes):
            return self.version
        if self.url.startswith("git+"):
            origin = f"commit {self.url.partition('#')[0].rpartition('@')[2][:10]}"
        else:
            origin = f"sha256 {self.hashes[0][:10]}" if self.hashes else f"code {digest(self.url)[:10]}"
        return f"{self.version} ({origin})" if self.version else origin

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

    @property
    def label(self) -> str:
        """Two builds of one version can differ in speed, so the build string is a part of it."""
        return f"{self.version} {self.record.get('build', '')}".strip()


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
    # uv's options for building source archives.
    build_options: tuple[str, ...] = ()
    # Whether the conda packages are an environment that `packages` add to, and not just a Python and libraries.
    on_conda: bool = False
    image: Image | None = None

    @property
    def key(self) -> str:
        compiles = any(package.source_only for package in self.packages)
        built = (*self.build_constraints, *self.build_options) if compiles else ()
        others = [item.sha256 for item in self.conda] + [item.sha256 for item in self.archives]
        if self.on_conda:
            others.append("on conda")
        if self.image:
            others.append(self.image.id)
        return digest(self.python, [package.key for package in self.packages], others, built, self.wheel_folders)

    @property
    def versions(self) -> dict[str, str]:
        return {package.name: package.version for package in self.packages}

    @property
    def all_versions(self) -> dict[str, str]:
        if self.image:
            return {"python": self.python, **self.image.packages, **self.image.beside_packages}
        return (
            {package.name: package.label for package in self.packages}
            | {f"{package.name} (conda)": package.label for package in self.conda}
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
            build_options=tuple(data.get("build_options", ())),
            on_conda=data.get("on_conda", False),
            image=_image(data["image"]) if data.get("image") else None,
        )


def _image(data: Mapping[str, Any]) -> Image:
    return Image(**{**data, "listed": tuple(data["listed"]), "pure": tuple(data["pure"])})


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
