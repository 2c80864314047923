"""The history folder: one file for each night, which is written once and whole."""

import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.text import read_text
from bumpbench.study.store.folder import MARKER as RUN_MARKER
from bumpbench.study.store.folder import remove_drafts, write_whole

from .model import Night

FORMAT = 1
MARKER, NIGHTS = "history.json", "nights"
MARKER_TEXT = json.dumps({"history_format": FORMAT})
# What a history or its report writes.
REPORTS = ("report.md", "report.html", "trends")
MAX_NIGHT_BYTES = 2**28
NIGHT = TypeAdapter(Night)


class HistoryFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def exists(self) -> bool:
        return (self.path / MARKER).is_file()

    def _check_format(self) -> None:
        try:
            version = int(json.loads(read_text(self.path / MARKER))["history_format"])
        except (ValueError, KeyError, TypeError, OverflowError):
            raise BadInput(f"{self.path / MARKER} is damaged, or is not ours. It should hold {MARKER_TEXT}.") from None
        if version > FORMAT:
            raise BadInput(f"{self.path} has format {version}, and this bumpbench reads up to {FORMAT}. Upgrade it.")

    def check_writable(self) -> None:
        if self.exists:
            self._check_format()
        elif self.path.is_file():
            raise BadInput(f"--history {self.path} is a file. Name a folder.")
        elif taken := [name for name in (*REPORTS, NIGHTS, RUN_MARKER) if (self.path / name).exists()]:
            raise BadInput(f"--history {self.path} has no {MARKER}, and its {taken[0]} is in the way. Name another.")

    @contextmanager
    def writing(self, say: Callable[[str], None]) -> Iterator[None]:
        """A second writer waits, and then sees what the first has raised."""
        self.check_writable()
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            say(f"Waiting for another run that is writing to {self.path}.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _files(self) -> list[Path]:
        return sorted((self.path / NIGHTS).glob("[0-9]*.json"))

    def nights(self) -> list[Night]:
        if self.exists:
            self._check_format()
        return list(map(_read, self._files()))

    def create(self) -> None:
        remove_drafts(self.path)
        if not self.exists:
            write_whole(self.path / MARKER, MARKER_TEXT + "\n")
        if not (self.path / ".gitignore").exists():
            write_whole(self.path / ".gitignore", ".*\n!.gitignore\n*.draft\n")

    def add(self, night: Night) -> None:
        """The number keeps the order whatever the clocks say. The random part keeps two copies' nights apart."""
        numbers = (path.name.partition("-")[0] for path in self._files())
        number = 1 + max((int(each) for each in numbers if each.isdigit()), default=0)
        text = NIGHT.dump_json(night, exclude_defaults=True).decode()
        write_whole(self.path / NIGHTS / f"{number:06}-{night.day}-{secrets.token_hex(3)}.json", text + "\n")


def _read(path: Path) -> Night:
    try:
        return NIGHT.validate_json(read_text(path, MAX_NIGHT_BYTES))
    except ValidationError:
        raise BadInput(f"{path} is damaged. Restore it, or delete it to keep the other nights.") from None
