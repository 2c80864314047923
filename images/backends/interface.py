"""The one interface behind which Docker, virtualenvs and the running interpreter sit."""

from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from bumpbench.images.errors import CellError
from bumpbench.images.gpus import Gpu
from bumpbench.images.lock import Lock, Target
from bumpbench.images.sizes import Needs
from bumpbench.matrix.model import Cell

Built = Callable[[Cell], None]


def harness_folder() -> Path:
    """Located, not imported: to a backend the harness is a folder of files."""
    spec = find_spec("bumpbench.harness")
    assert spec and spec.origin
    return Path(spec.origin).resolve().parent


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


class Backend(Protocol):
    name: str

    def target(self, cell: Cell) -> Target:
        """What to resolve the cell for. Raises CellError when this backend cannot hold it."""

    def is_built(self, cell: Cell, lock: Lock) -> bool: ...

    def needs(self, cells: Sequence[tuple[Cell, Lock]]) -> Needs:
        """What building those that are not yet built would take."""

    def build(self, cells: Sequence[tuple[Cell, Lock]], built: Built) -> dict[str, Environment | CellError]: ...

    def gpus(self) -> Sequence[Gpu]:
        """The GPUs that its processes are promised."""

    def close(self) -> None: ...
