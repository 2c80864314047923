"""Going on with an earlier run, which is sound only while it measures the same things on the same machine."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from bumpbench.images.cache import digest, file_sha256
from bumpbench.images.errors import CellError
from bumpbench.images.lock import Lock
from bumpbench.images.resolve.local_projects import snapshot
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Cell, Matrix
from bumpbench.matrix.requirements import split_extras
from bumpbench.study.measure.tasks import files_of, fingerprint, source_name
from bumpbench.study.model import Record

from .folder import RunFolder
from .ledger import Ledger


def definition(cell: Cell, matrix: Matrix) -> Record:
    """What makes a cell the cell that it is. Variables may hold secrets, so only a hash of them is kept."""
    files = [Path(benchmark.target) for benchmark in matrix.benchmarks if benchmark.kind == "file"]

    def content(entry: str) -> str:
        if not entry.startswith("/"):
            return digest(entry) if "://" in entry else entry
        path = Path(split_extras(entry)[0])
        return file_sha256(path)[:16] if path.is_file() else snapshot(entry, files).rsplit("/", 1)[1]

    fields = {
        key: value for key, value in asdict(cell).items() if key not in ("status", "reason", "notes", "allow", "held")
    }
    fields |= {"env": digest(cell.env), "packages": list(map(content, cell.packages))}
    fields["archives"] = [archive.sha256 for archive in cell.archives]
    return dict(json.loads(json.dumps(fields)))


def fingerprints(matrix: Matrix) -> dict[str, str]:
    found: dict[str, str] = {}
    for benchmark in matrix.benchmarks:  # two files may have one name
        found[source_name(benchmark)] = found.get(source_name(benchmark), "") + fingerprint(benchmark)
    return found


class Changed(Exception):
    """A benchmark was edited while it was being measured."""


class Watch:
    """Every round imports the benchmarks anew, so an edit would change what is measured."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.stamps, self.fingerprints = self._stamps(), fingerprints(matrix)

    def _stamps(self) -> list[int]:
        return [file.stat().st_mtime_ns for benchmark in self.matrix.benchmarks for file in files_of(benchmark)]

    def check(self) -> None:
        try:
            stamps = self._stamps()
            now = self.fingerprints if stamps == self.stamps else fingerprints(self.matrix)
        except FileNotFoundError as error:
            raise Changed(f"{error.filename} is gone") from None
        for name in (name for name, value in now.items() if value != self.fingerprints[name]):
            raise Changed(f"the benchmark {name} was edited")
        self.stamps = stamps


def _changes(ledger: Ledger, session: Record, definitions: dict[str, Record]) -> Iterator[str]:
    before = ledger.session
    if before.get("executor") != session["executor"]:
        names = {None: "one after another", "gpus": "side by side on the GPUs", "slurm": "on Slurm"}
        yield f"its groups ran {names.get(before.get('executor'))}, and these would run {names[session['executor']]}"
    # On a cluster this is a login node, and each job checks its own.
    for key, value in session["machine"].items() if session["executor"] != "slurm" else ():
        if before["machine"].get(key, value) != value:
            yield f"the machine's {key} was {before['machine'][key]} and is {value}"
    if before["backend"] != session["backend"]:
        yield f"the backend was {before['backend']} and is {session['backend']}"
    if before["fingerprints"].keys() - session["fingerprints"].keys():
        yield f"the benchmarks were {', '.join(before['fingerprints'])}"
    for name, value in session["fingerprints"].items():
        if before["fingerprints"].get(name, value) != value:
            yield f"the benchmark {name} has changed"
    for cell, new in definitions.items():
        old = ledger.cells.get(cell, {}).get("definition", new)
        if changed := [key for key in new if old.get(key, new[key]) != new[key]]:
            yield f"the cell {cell} has other {', '.join(changed)}"


def check_continues(ledger: Ledger, session: Record, definitions: dict[str, Record], folder: Path) -> None:
    if changes := list(_changes(ledger, session, definitions)):
        raise refusal(folder, "; ".join(changes[:5]))


def refusal(folder: Path, change: str) -> BadInput:
    return BadInput(f"{folder} holds a run that this one cannot continue: {change}. Give another --out.")


def own_locks(folder: RunFolder, ledger: Ledger, matrix: Matrix) -> dict[str, Lock]:
    """The locks that the folder's rounds were measured with."""
    kept = {}
    for cell in matrix.cells:
        if key := ledger.cells.get(cell.id, {}).get("lock"):
            lock = folder.read_lock(cell.id)
            if lock is None or lock.key != key:
                raise refusal(folder.path, f"the lock of the cell {cell.id} has changed")
            kept[cell.id] = lock
    return kept


def locks_of_run(folder: RunFolder, matrix: Matrix) -> dict[str, Lock | CellError]:
    """Another run's locks for these cells, and its reason for each that could not exist."""
    folder.check_readable()
    records = Ledger(folder.records()).cells
    kept: dict[str, Lock | CellError] = {}
    for cell in (cell for cell in matrix.cells if cell.status == "ok"):
        record, now = records.get(cell.id, {}), definition(cell, matrix)
        # Variables and parameters are no part of a lock.
        if any(record.get("definition", {}).get(key) != now[key] for key in now if key not in ("env", "params")):
            raise BadInput(
                f"--locks: {folder.path} has no lock for the cell {cell.id} as it is now. Leave the option out."
            )
        kept[cell.id] = folder.read_lock(cell.id) or CellError(
            record["status"], f"in {folder.path}: {record['reason']}"
        )
    return kept
