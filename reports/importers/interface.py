"""What an importer is given, and what it must provide."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from .json_text import find_json
from .reading import Reading

MAX_RESULT_BYTES = 256 * 2**20


@dataclass(frozen=True)
class ResultFile:
    text: str
    # None for the output of a command.
    path: Path | None = None
    # From the user: the unit of figures that have none, and a column that is an axis.
    unit: str | None = None
    axis: str | None = None

    @cached_property
    def json(self) -> Any:
        """The JSON in the text, parsed once for all importers. None if there is none."""
        return find_json(self.text)


class Importer(Protocol):
    @property
    def name(self) -> str:
        """What users write as a command's `reader`."""

    def read(self, file: ResultFile) -> Reading | None:
        """The file's results, or None if it has another format."""


@dataclass(frozen=True)
class JsonImporter:
    """An importer that needs only the file's JSON."""

    name: str
    parse: Callable[[Any], Reading | None]

    def read(self, file: ResultFile) -> Reading | None:
        return self.parse(file.json) if file.json else None


@dataclass(frozen=True)
class LogImporter:
    """An importer that needs only the file's text."""

    name: str
    parse: Callable[[str], Reading | None]

    def read(self, file: ResultFile) -> Reading | None:
        return self.parse(file.text)
