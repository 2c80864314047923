"""The run folder: append-only records, locks and logs. docs/run-folder.md states the format."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from bumpbench.images.cache import digest
from bumpbench.images.lock import Lock, requirements_text
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.secrets import masked, masked_json, masked_message, redacted
from bumpbench.matrix.text import missing

from .ownership import check_earlier_run, check_new_run
from .records import Record, as_json, parse_record

# Of the folder, and of its report.json.
FORMAT, REPORT_FORMAT = 4, 1
MARKER = "run.json"
SAMPLES, PARTS = "samples.jsonl", "samples"
DRAFT_SECONDS = 60


def write_whole(path: Path, text: str, hide: Callable[[str], str] = masked) -> None:
    """A reader, or a crash, finds the old file or the new one and never half of either. No secret is kept."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        draft.write_text(hide(text), encoding="utf-8", errors="backslashreplace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Those that a killed `write_whole` left. A young one may belong to a job that is writing it."""
    for draft in (*folder.glob(".*.draft"), *folder.glob("*/.*.draft")):
        with suppress(OSError):
            if re.fullmatch(r"\..+\.\d+\.draft", draft.name) and time.time() - draft.stat().st_mtime > DRAFT_SECONDS:
                draft.unlink()


def safe_name(text: str) -> str:
    """A file name that no other text shares, and that holds no secret."""
    text = masked(text)
    safe = re.sub(r"[^\w.]+|^\.", "-", text, flags=re.ASCII)[:60]
    return safe if safe == text else f"{safe}{digest(text)[:6]}"


def _line(data: object) -> str:
    return json.dumps(data, separators=(",", ":")) + "\n"


def _masked_line(text: str) -> str:
    return _line(masked_json(json.loads(text))) if "://" in text or masked(text) != text else text


def as_stored(record: Record) -> Record:
    """The record as the folder gives it back, so that a run judges and shows what a later report will."""
    text = _line(as_json(record))
    stored = _masked_line(text)
    return record if stored == text else parse_record(json.loads(stored)) or record


class RunFolder:
    def __init__(self, path: Path, part: str | None = None) -> None:
        """With `part`, the folder as one job sees it: it reads and writes that job's sample file alone."""
        self.path, self.part = path, part
        self.samples = path / PARTS / f"{part}.jsonl" if part else path / SAMPLES

    def parts(self) -> list[Path]:
        return [] if self.part else sorted((self.path / PARTS).glob("*.jsonl"))

    @property
    def exists(self) -> bool:
        return (self.path / MARKER).exists()

    def check_readable(self) -> None:
        if not self.path.exists():
            raise BadInput(missing(self.path))
        if not self.exists:
            raise BadInput(f"{self.path} is not a run folder: it has no {MARKER}.")
        try:
            version = int(json.loads((self.path / MARKER).read_text(encoding="utf-8"))["format"])
        except (ValueError, KeyError, TypeError, OverflowError):
            raise BadInput(f'{self.path / MARKER} is damaged. It should hold {{"format": {FORMAT}}}.') from None
        if version > FORMAT:
            raise BadInput(f"{self.path} has format {version}, and this bumpbench reads up to {FORMAT}. Upgrade it.")

    def check_writable(self) -> None:
        if self.exists:
            self.check_readable()
            check_earlier_run(self.path, self.parts())
        elif self.path.is_file():
            raise BadInput(f"--out {self.path} is a file. Name a folder.")
        else:
            check_new_run(self.path)
        nearest = next(path for path in (self.path.absolute(), *self.path.absolute().parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise BadInput(f"--out {self.path} cannot be written, because of {nearest}. Name another folder.")

    def create(self, afresh: bool = False) -> None:
        """A run that is continued keeps its format, and one that starts `afresh` in an old folder gets today's."""
        if self.exists:
            remove_drafts(self.path)
        if not self.exists or afresh:
            write_whole(self.path / MARKER, json.dumps({"format": FORMAT}) + "\n")

    def read(self) -> Iterator[Record]:
        """The run's own records, and then those of its jobs."""
        for path in (self.samples, *self.parts()):
            if not path.exists():
                continue
            with path.open("rb") as lines:
                for number, line in enumerate(lines, 1):
                    if not line.endswith(b"\n"):  # torn by a crash: that round never finished
                        break
                    try:
                        record = parse_record(dict(json.loads(line)) if line.strip() else {})
                    except (ValueError, TypeError, RecursionError):
                        raise BadInput(
                            f"{path}: line {number} is damaged. Delete that line to keep the rest."
                        ) from None
                    if record:
                        yield record

    def last_record(self) -> Record | None:
        with suppress(OSError, ValueError, TypeError, IndexError), self.samples.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 2**16))
            return parse_record(dict(json.loads(file.read().splitlines()[-1])))
        return None

    def drop_torn_line(self) -> None:
        if self.samples.exists():
            with self.samples.open("r+b") as file:
                file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))

    def append(self, record: Record) -> None:
        line = memoryview(_masked_line(_line(as_json(record))).encode())
        with self.samples.open("ab", buffering=0) as file:
            end = file.tell()
            try:
                while line:
                    line = line[file.write(line) :]
            except BaseException:  # or the next record would follow half of this one
                file.truncate(end)
                raise

    def write_lock(self, cell: str, lock: Lock) -> None:
        """A lock is installed from, so a commit or a hash in it stays even if a variable holds the same."""
        pins = f"# Python {lock.python}\n{requirements_text(lock.packages)}"
        write_whole(self.path / "locks" / f"{cell}.json", json.dumps(lock.as_json(), indent=1) + "\n", redacted)
        write_whole(self.path / "locks" / f"{cell}.txt", pins, redacted)

    def read_lock(self, cell: str) -> Lock | None:
        path = self.path / "locks" / f"{cell}.json"
        try:
            return Lock.from_json(json.loads(path.read_text(encoding="utf-8"))) if path.exists() else None
        except (ValueError, KeyError, TypeError):
            raise BadInput(f"{path} is damaged. Restore it, or start a new run folder.") from None

    def write_log(self, cell: str, topic: str, text: str) -> str | None:
        """Returns the log's path within the folder."""
        if not text.strip():
            return None
        name = f"logs/{cell}.{safe_name(topic)}.log"
        write_whole(self.path / name, text, masked_message)
        return name
