"""Going on with an earlier run, which is sound only while it measures the same things on the same machine."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from bumpbench.images.cache import digest, file_sha256
from bumpbench.images.errors import CellError
from bumpbench.images.lock import Lock
from bumpbench.images.resolve.local_projects import snapshot
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.identity import DEFINING, RUN_TIME
from bumpbench.matrix.model import Cell, Matrix
from bumpbench.matrix.pins import LocalPath, Url, requirement_pin
from bumpbench.matrix.salt import salted
from bumpbench.matrix.secrets import masked_json, masked_message, redacted
from bumpbench.matrix.variables import given, is_credential
from bumpbench.study.model import differing

from .fingerprints import entry_name, files_of, fingerprint
from .folder import RunFolder
from .ledger import Ledger, open_ledger
from .records import Definition, Session, parse_as

# How an earlier release described a lazy result that it had not finished.
LAZY = re.compile(r'"type": "(\w*(generator|iterator|coroutine)|map|filter|zip|chain|islice|enumerate)", "opaque"')


def _unguessable(variables: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    def is_secret(name: str, value: str) -> bool:
        return name in given() or is_credential(name, value) or masked_message(value) != value

    return [(name, salted(value) if is_secret(name, value) else value) for name, value in variables]


def definition(cell: Cell, matrix: Matrix) -> Definition:
    """What makes a cell the cell that it is. Variables may hold secrets, so only a hash of them is kept."""
    files = [Path(benchmark.target) for benchmark in matrix.benchmarks if benchmark.is_apart]

    def content(entry: str) -> str:
        pin = requirement_pin(entry)
        if isinstance(pin, LocalPath):
            return file_sha256(pin.path)[:16] if pin.path.is_file() else snapshot(entry, files).rsplit("/", 1)[1]
        return digest(redacted(entry)) if isinstance(pin, Url) else entry

    fields = {name: value for name, value in asdict(cell).items() if name in DEFINING}
    fields |= {"env": digest(dict(_unguessable(cell.env.items()))), "packages": list(map(content, cell.packages))}
    fields["sources"] = {name: digest(redacted(index)) for name, index in cell.sources.items()}
    # A rebuilt wheel has the same path.
    fields["pins"] = {name: content(pin) if pin.startswith("/") else pin for name, pin in cell.pins.items()}
    fields["archives"] = [archive.sha256 for archive in cell.archives]
    if file := cell.dockerfile:  # the lock has the image's id, which stands for the files that it copies
        fields["dockerfile"] = digest(file.text, file.target, _unguessable(file.args), file.donor, file.taken)
    fields["conda"], fields["channels"] = list(map(redacted, cell.conda)), list(map(redacted, cell.channels))
    return parse_as(Definition, masked_json(json.loads(redacted(json.dumps(fields)))))


def fingerprints(matrix: Matrix) -> dict[str, str]:
    found: dict[str, str] = {}
    for benchmark in matrix.benchmarks:  # two files may have one name
        found[entry_name(benchmark)] = found.get(entry_name(benchmark), "") + fingerprint(benchmark)
    return found


class Changed(Exception):
    """A benchmark was edited while it was being measured."""


class Watch:
    """Every round imports the benchmarks anew, so an edit would change what is measured."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.files = [file for benchmark in matrix.benchmarks for file in files_of(benchmark)]
        self.stamps, self.fingerprints = self._stamps(), fingerprints(matrix)

    def _stamps(self) -> list[int]:
        return [file.stat().st_mtime_ns for file in self.files]

    def check(self) -> None:
        try:
            stamps = self._stamps()
            now = self.fingerprints if stamps == self.stamps else fingerprints(self.matrix)
        except FileNotFoundError as error:
            raise Changed(f"{error.filename} is gone") from None
        if edited := differing(self.fingerprints, now):
            raise Changed(f"the benchmark {edited[0]} was edited")
        self.stamps = stamps


def has_work_to_keep(ledger: Ledger) -> bool:
    """Whether the folder has rounds, or jobs that may be measuring. If not, a run may start afresh in it."""
    has_timed_tests = any(side.passed for passes in ledger.passes.values() for each in passes for side in each.sides)
    return (
        bool(ledger.rounds)
        or has_timed_tests
        or (ledger.has_session and ledger.session.executor == "slurm" and not ledger.end)
    )


def _changed_keys(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    """A key that the earlier run did not record is no change."""
    return [key for key in differing(old, new) if key in old and key in new]


def edited_code(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return [f"the code in {name} has changed" for name in _changed_keys(old, new)]


def _changes(ledger: Ledger, session: Session, definitions: Mapping[str, Definition]) -> Iterator[str]:
    before = ledger.session
    if ledger.suites:
        yield "an earlier release timed its tests in another way"
    if before.executor != session.executor:
        names = {None: "one after another", "gpus": "side by side on the GPUs", "slurm": "on Slurm"}
        yield f"its groups ran {names[before.executor]}, and these would run {names[session.executor]}"
    if session.executor != "slurm":  # there this is a login node, and each job checks its own machine
        for key in _changed_keys(before.machine, session.machine):
            yield f"the machine's {key} was {before.machine.get(key)} and is {session.machine.get(key)}"
    if before.backend != session.backend:
        yield f"the backend was {before.backend} and is {session.backend}"
    if before.fingerprints.keys() - session.fingerprints.keys():
        yield f"the benchmarks were {', '.join(before.fingerprints)}"
    benchmarks = _changed_keys(before.fingerprints, session.fingerprints)
    yield from (f"the benchmark {name} has changed" for name in benchmarks)
    if not benchmarks:
        yield from edited_code(before.code, session.code)
    for name, checks in ledger.checks.items() if before.method < 3 else ():
        if any(LAZY.search(json.dumps(trial.outputs)) for trial in ledger.trials(checks, name).values()):
            yield f"{name} returns an iterator, which its rounds so far did not run to its end, and new ones would"
    for cell, new in definitions.items():
        if cell in ledger.cells and (changed := _changed_keys(ledger.cells[cell].definition, new)):
            yield f"the cell {cell} has other {', '.join(changed)}"


def check_continues(ledger: Ledger, session: Session, definitions: Mapping[str, Definition], folder: Path) -> None:
    if changes := list(_changes(ledger, session, definitions)):
        raise refusal(folder, "; ".join(changes[:5]))


def refusal(folder: Path, change: str) -> BadInput:
    return BadInput(f"{folder} holds a run that this one cannot continue: {change}. Give another --out.")


def own_locks(folder: RunFolder, ledger: Ledger, matrix: Matrix) -> dict[str, Lock]:
    """The locks that the folder's rounds were measured with."""
    kept = {}
    for cell in matrix.cells:
        if cell.id in ledger.cells and (key := ledger.cells[cell.id].lock):
            lock = folder.read_lock(cell.id)
            if lock is None or lock.key != key:
                raise refusal(folder.path, f"the lock of the cell {cell.id} has changed")
            kept[cell.id] = lock
    return kept


def locks_of_run(folder: RunFolder, matrix: Matrix) -> dict[str, Lock | CellError]:
    """Another run's locks for these cells, and its reason for each that could not exist."""
    folder.check_readable()
    records = open_ledger(folder).cells
    kept: dict[str, Lock | CellError] = {}
    for cell in (cell for cell in matrix.cells if cell.status == "ok"):
        record = records.get(cell.id)
        if record is None or set(_changed_keys(record.definition, definition(cell, matrix))) - set(RUN_TIME):
            raise BadInput(
                f"--locks: {folder.path} has no lock for the cell {cell.id} as it is now. Leave the option out."
            )
        kept[cell.id] = folder.read_lock(cell.id) or CellError(record.status, f"in {folder.path}: {record.reason}")
    return kept
