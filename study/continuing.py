"""Going on with an earlier run, which is sound only while it measures the same things on the same machine."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from bumpbench.images.cache import digest, file_sha256
from bumpbench.images.projects import snapshot
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Cell, Matrix
from bumpbench.matrix.requirements import split_extras

from .ledger import Ledger
from .records import Record
from .tasks import fingerprint


def definition(cell: Cell, matrix: Matrix) -> Record:
    """What makes a cell the cell that it is. Variables may hold secrets, so only a hash of them is kept."""
    files = [Path(benchmark.target) for benchmark in matrix.benchmarks if benchmark.kind == "file"]

    def content(entry: str) -> str:
        if not entry.startswith("/"):
            return digest(entry) if "://" in entry else entry
        path = Path(split_extras(entry)[0])
        return file_sha256(path)[:16] if path.is_file() else snapshot(entry, files).rsplit("/", 1)[1]

    fields = {key: value for key, value in asdict(cell).items() if key not in ("status", "reason", "notes", "allow")}
    fields |= {"env": digest(cell.env), "packages": list(map(content, cell.packages))}
    fields["archives"] = [archive.sha256 for archive in cell.archives]
    return dict(json.loads(json.dumps(fields)))


def fingerprints(matrix: Matrix) -> dict[str, str]:
    return {each.name or Path(each.target).name: fingerprint(each) for each in matrix.benchmarks}


def _changes(ledger: Ledger, session: Record, definitions: dict[str, Record]) -> Iterator[str]:
    before = ledger.session
    for key, value in session["machine"].items():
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
