"""What a matrix file means, once read: cells, benchmarks and how to compare them."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Status = Literal["ok", "excluded", "skipped", "failed", "mismatch"]
BasisChoice = Literal["clock", "any"]
Param = bool | int | float | str

RUNNING_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
DEFAULT_BASE = "python:{python}-slim"
LIBRARIES = ("cuda", "cudnn", "nccl")
EVERY_PACKAGE = "*"  # in `Cell.held`
STACK = (*LIBRARIES, "cupy")


@dataclass(frozen=True)
class Archive:
    """A CUDA library that comes as a tarball."""

    library: str
    version: str
    location: str
    sha256: str
    cuda: str | None = None


@dataclass(frozen=True)
class Dockerfile:
    """The user's own build."""

    path: str
    text: str
    context: str
    target: str | None = None
    args: tuple[tuple[str, str], ...] = ()
    # On the old side of a branch: files of the context, each with the path of the base's copy, or None if it had none.
    replaced: tuple[tuple[str, str | None], ...] = ()
    # In a mix of `blame`: the id of another image, and the Python packages that are taken from it.
    donor: str | None = None
    taken: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cell:
    """One value of each axis, with everything needed to build its environment."""

    id: str
    axes: Mapping[str, str]
    python: str = RUNNING_PYTHON
    # Versions as written, under `cuda`, `cudnn`, `nccl`, `cupy` or a normalised PyPI name. `pins.pins_of` parses them.
    pins: Mapping[str, str] = field(default_factory=dict)
    packages: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    force: tuple[str, ...] = ()
    build_constraints: tuple[str, ...] = ()
    as_of: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    params: Mapping[str, Param] = field(default_factory=dict)
    base: str = DEFAULT_BASE
    apt: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    # An existing image or interpreter is used as it is: its versions are checked, not installed.
    image: str | None = None
    interpreter: str | None = None
    # Where the CUDA libraries come from: `auto`, `wheels`, `conda` or `image`.
    source: str = "auto"
    archives: tuple[Archive, ...] = ()
    allow: tuple[str, ...] = ()
    # Packages that keep the version of this cell's own solve, although another cell has a lower one.
    held: tuple[str, ...] = ()
    status: Status = "ok"
    reason: str | None = None
    notes: tuple[str, ...] = ()
    # Match specs, or the URLs of locked packages. With any, the cell is a conda environment under its `packages`.
    conda: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()  # none means conda-forge
    # Built as it is written, and then used like an existing image.
    dockerfile: Dockerfile | None = None
    # Options for the solver, in uv's spelling: what pip's --pre, --no-binary and --config-settings ask for.
    options: tuple[str, ...] = ()
    # A package, or one release of it -> the index that it must come from, as a URL or NAME=URL.
    # A key that starts with `*` is for an extra index, which is searched for every package.
    sources: Mapping[str, str] = field(default_factory=dict)
    # Packages that take the oldest release that is allowed, in place of the newest.
    lowest: tuple[str, ...] = ()

    @property
    def is_existing(self) -> bool:
        """Whether its environment is the user's own, so that its versions are checked and not installed."""
        return bool(self.image or self.interpreter or self.dockerfile)

    @property
    def minor_python(self) -> str:
        return ".".join(self.python.removesuffix("t").split(".")[:2])

    @property
    def free_threaded(self) -> bool:
        return self.python.endswith("t")

    @property
    def build_options(self) -> tuple[str, ...]:
        """The options that change what a source archive is built into."""
        return tuple(option for option in self.options if option.startswith("--config-setting"))


@dataclass(frozen=True)
class Pattern:
    """A metric that a regex reads from a command's output."""

    regex: str
    unit: str
    higher_is_better: bool
    skip: int = 0
    # `stdout`, `stderr` or a file; by default the benchmark's `source`.
    source: str | None = None


@dataclass(frozen=True)
class Usual:
    """What `pr` knows of how a project's tests usually run. It is only advised, when they fail."""

    # Of the project's own workflow: its variables with their values, and its command before the tests.
    variables: tuple[tuple[str, str], ...] = ()
    prepare: str = ""
    # Whether the old side runs code that the branch has changed.
    has_new_code: bool = False


@dataclass(frozen=True)
class Benchmark:
    """A built-in, a command, or a file or folder that holds any number of benchmarks."""

    kind: Literal["builtin", "file", "command"]
    # The built-in's name, an absolute path, or the command line.
    target: str
    name: str
    params: Mapping[str, Param] = field(default_factory=dict)
    folder: str | None = None
    metrics: Mapping[str, Pattern] = field(default_factory=dict)
    tolerance: float | None = None
    timeout: float | None = None
    warmup: float | None = None
    flush_l2: bool = False
    # For a command: where its results are (by default in both its streams), their format, and a regex for its output.
    source: str | None = None
    reader: str | None = None
    output: str | None = None
    threshold: float | None = None
    # For a file: a folder whose modules it can import without their being installed.
    imports: str | None = None
    # For a file: an asv benchmark's `setup` runs once in a process, and not before every call.
    setup_once: bool = False
    # For a file: it holds a project's ordinary tests.
    tests: bool = False
    # For tests: the line for the shell that runs them, where it is not the usual one, and a line to run before them.
    test_command: str | None = None
    prepare: str | None = None
    usual: Usual = Usual()

    @property
    def is_apart(self) -> bool:
        """Whether it is a path with none of the project's own code. Tests may lie among that."""
        return self.kind == "file" and not self.tests


@dataclass(frozen=True)
class Access:
    """What a cell may reach beyond its own environment."""

    gpus: tuple[str, ...] | None = None  # None: all of them
    cdi: bool = False
    shm_size: str = "1g"
    data: Mapping[str, str] = field(default_factory=dict)  # name -> folder on the host
    # Whether groups may run side by side, each on one of the GPUs.
    parallel: bool = True


@dataclass(frozen=True)
class Slurm:
    """What each job asks of a cluster."""

    partition: str | None = None
    account: str | None = None
    gpus: str | None = None  # a count, or a type and a count
    cpus: int | None = None
    memory: str | None = None
    seconds: float = 3600
    options: Mapping[str, Param] = field(default_factory=dict)  # any other of sbatch's


@dataclass(frozen=True)
class Matrix:
    """Cells, benchmarks and the rules of their comparison."""

    title: str
    origin: str  # the file's name, for messages
    axes: Mapping[str, tuple[str, ...]]
    cells: tuple[Cell, ...]
    benchmarks: tuple[Benchmark, ...]
    compare_axis: str | None
    threshold: float = 0.02
    memory_threshold: float = 0.10
    budget: float | None = None
    tolerance: float | None = None
    schedule: str = "auto"
    access: Access = field(default_factory=Access)
    notes: tuple[str, ...] = ()
    # By a benchmark's name or a glob: its own threshold, and the cost ratio up to which --check lets it be slower.
    thresholds: Mapping[str, float] = field(default_factory=dict)
    accept: Mapping[str, float] = field(default_factory=dict)
    slurm: Slurm = field(default_factory=Slurm)
    # What may clear a comparison. None is `any`, but `clock` under --strict.
    basis: BasisChoice | None = None
    # Names or globs of the benchmarks that are left out.
    skip: tuple[str, ...] = ()
    # Whether the file sets `threshold` itself.
    has_threshold: bool = False

    def groups(self) -> list[tuple[str, ...]]:
        """Ids of the cells that differ only in the compared axis, the baseline first."""
        rows: dict[tuple[str, ...], list[str]] = {}
        for cell in self.cells:
            row = tuple(value for axis, value in cell.axes.items() if axis != self.compare_axis)
            rows.setdefault(row, []).append(cell.id)
        return [tuple(ids) for ids in rows.values()]
