"""The interface that every backend implements."""

from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from bumpbench.images.errors import CellError
from bumpbench.images.gpus import Gpu
from bumpbench.images.lock import Lock, Target
from bumpbench.images.sizes import Needs
from bumpbench.matrix.model import Cell, Matrix

Built = Callable[[Cell], None]


def harness_folder() -> Path:
    """The harness's folder, found without importing it. Backends only copy or mount its files."""
    spec = find_spec("bumpbench.harness")
    assert spec and spec.origin
    return Path(spec.origin).resolve().parent


def benchmark_folders(matrix: Matrix) -> list[str]:
    """The folders on the host that the benchmarks need to see. None lies inside another."""
    folders = {Path(folder) for each in matrix.benchmarks for folder in (each.folder, each.imports) if folder}
    return sorted(str(folder) for folder in folders if folders.isdisjoint(folder.parents))


class Process(Protocol):
    """A running harness, as two pipes of lines."""

    def send(self, line: bytes) -> None: ...

    def receive(self) -> bytes:
        """The next line, or nothing once the process has ended."""

    def close(self) -> str:
        """Wait for the end, and return what the process wrote to its standard error."""


class Environment(Protocol):
    @property
    def name(self) -> str:
        """An image's tag or a folder."""

    def start(self, variables: Mapping[str, str]) -> Process: ...

    def path(self, host: str) -> str:
        """Where a benchmark's file is, as seen from inside."""

    def tool(self, host: Path) -> str:
        """Make a profiler's program or folder available inside. Returns its path there."""


class Backend(Protocol):
    name: str

    @property
    def missing_gpu_advice(self) -> str | None:
        """What to tell the user when a process sees none of `gpus()`. None if this backend cannot lose a GPU."""

    def target(self, cell: Cell) -> Target:
        """What to resolve the cell for. Raises CellError when this backend cannot hold it."""

    def is_built(self, cell: Cell, lock: Lock) -> bool: ...

    def needs(self, cells: Sequence[tuple[Cell, Lock]]) -> Needs:
        """The download and the disk space for the cells that are not built yet."""

    def build(self, cells: Sequence[tuple[Cell, Lock]], built: Built) -> dict[str, Environment | CellError]: ...

    def gpus(self) -> Sequence[Gpu]:
        """The GPUs that its processes should see."""

    def close(self) -> None: ...
