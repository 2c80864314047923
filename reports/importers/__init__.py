"""Other tools' results, recognised by their content. A reader returns None for what is not its format."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.text import read_text

from . import documents, logs
from .reading import Reading
from .tables import table

MAX_RESULT_BYTES = 256 * 2**20

DOCUMENTS: dict[str, Callable[[Any], Reading | None]] = {
    "asv": documents.asv,
    "pyperf": documents.pyperf,
    "pytest-benchmark": documents.pytest_benchmark,
    "nvbench": documents.nvbench,
    "google-benchmark": documents.google_benchmark,
    "chainer-logreport": documents.chainer_log,
}
LOGS: dict[str, Callable[[str], Reading | None]] = {
    "caffe": logs.caffe,
    "convnet-torch": logs.convnet_torch,
    "convnet-chainer": logs.convnet_chainer,
    "mxnet": logs.speedometer,
}
READERS = ("auto", *DOCUMENTS, *LOGS, "csv")
# Beside asv's results. They hold none themselves.
ASV_COMPANIONS = ("benchmarks.json", "machine.json")


def _document(text: str) -> Any:
    """The JSON that starts the text, or one of its lines, since a command may print more around it."""
    starts = [text.find(mark) + 1 for mark in ("\n{", "\n[\n") if mark in text]
    for start in (len(text) - len(text.lstrip()), *starts):
        try:
            found = json.JSONDecoder().raw_decode(text, start)[0]
        except (ValueError, RecursionError):
            continue
        if isinstance(found, dict | list) and any(isinstance(each, dict | str) for each in found):
            return found
    return None


def _beside_asv(document: Any, path: Path | None) -> Any:
    for folder in path.absolute().parents[:2] if path and "result_columns" in document else ():
        if (folder / ASV_COMPANIONS[0]).is_file() and isinstance(document, dict):
            return document | {"benchmarks": _document(read_text(folder / ASV_COMPANIONS[0], MAX_RESULT_BYTES)) or {}}
    return document


def _check_names(found: Reading) -> None:
    names: list[object] = [name for each in found.series for name in (each.benchmark, each.unit)]
    names += [name for name in (found.machine, found.name) if name is not None]
    if not all(isinstance(name, str) for name in names):
        raise TypeError("a name or a unit is no text")


def read(
    text: str, reader: str = "auto", path: Path | None = None, unit: str | None = None, axis: str | None = None
) -> Reading:
    document = _document(text) if reader == "auto" or reader in DOCUMENTS else None
    subjects = {
        **dict.fromkeys(DOCUMENTS if document else (), _beside_asv(document or {}, path)),
        **dict.fromkeys(LOGS, text),
    }
    for name, subject in subjects.items():
        try:
            found = (DOCUMENTS | LOGS)[name](subject) if reader in ("auto", name) else None
            if found:
                _check_names(found)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            what = f"it has no {error}" if isinstance(error, KeyError) else error
            raise BadInput(f"it looks like {name}'s, but {what}. Save it again with that tool.") from None
        if found and found.series:
            return found
    if reader not in ("auto", "csv"):
        raise BadInput(f"it holds no results in the format '{reader}'.")
    if text.lstrip().startswith(("{", "[\n", "[{")):
        cause = f"none of {', '.join(DOCUMENTS)}" if document else "damaged or cut short"
        raise BadInput(f"this JSON is {cause}. Give a result file that one of these tools wrote, or a run folder.")
    return table(text, unit, axis)


def read_file(path: Path, unit: str | None = None, axis: str | None = None) -> Reading:
    text = read_text(path, MAX_RESULT_BYTES)
    try:
        if text.startswith("PK\x03\x04"):
            raise BadInput("it is a workbook or an archive. Save the table as CSV.")
        return read(text, "auto", path, unit, axis)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
