"""Other tools' results, recognised by their content. Each format is one file here and one line in IMPORTERS."""

import gzip
import zlib
from pathlib import Path

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.text import decoded, read_bytes

from . import (
    asv,
    caffe,
    chainer_log,
    convnet_chainer,
    convnet_torch,
    google_benchmark,
    mxnet,
    nvbench,
    pyperf,
    pytest_benchmark,
)
from .asv import ASV_COMPANIONS
from .csv_table import CsvImporter
from .interface import MAX_RESULT_BYTES, Importer, JsonImporter, LogImporter, ResultFile
from .markdown_table import MarkdownImporter
from .reading import Reading
from .workbook import read_workbook

__all__ = ["ASV_COMPANIONS", "DOCUMENTS", "IMPORTERS", "LOGS", "MAX_RESULT_BYTES", "READERS", "read", "read_file"]

# Tried in this order. CSV is last, because it takes any text.
IMPORTERS: tuple[Importer, ...] = (
    asv.AsvImporter("asv", asv.parse),
    JsonImporter("pyperf", pyperf.parse),
    JsonImporter("pytest-benchmark", pytest_benchmark.parse),
    JsonImporter("nvbench", nvbench.parse),
    JsonImporter("google-benchmark", google_benchmark.parse),
    JsonImporter("chainer-logreport", chainer_log.parse),
    LogImporter("caffe", caffe.parse),
    LogImporter("convnet-torch", convnet_torch.parse),
    LogImporter("convnet-chainer", convnet_chainer.parse),
    LogImporter("mxnet", mxnet.parse),
    MarkdownImporter(),
    CsvImporter(),
)
READERS = ("auto", *(each.name for each in IMPORTERS))
DOCUMENTS = {each.name: each.parse for each in IMPORTERS if isinstance(each, JsonImporter)}
LOGS = {each.name: each.parse for each in IMPORTERS if isinstance(each, LogImporter)}


def _check_names(found: Reading) -> None:
    names: list[object] = [name for each in found.series for name in (each.benchmark, each.unit)]
    names += [name for name in (found.machine, found.name) if name is not None]
    if not all(isinstance(name, str) for name in names):
        raise TypeError("a name or a unit is no text")


def _read_with(importer: Importer, file: ResultFile) -> Reading | None:
    """Turns a missing or mistyped field into an error for the user, so that importers need not check each one."""
    try:
        found = importer.read(file)
        if found:
            _check_names(found)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        what = f"it has no {error}" if isinstance(error, KeyError) else error
        raise BadInput(f"it looks like {importer.name}'s, but {what}. Save it again with that tool.") from None
    return found


def read(
    text: str, reader: str = "auto", path: Path | None = None, unit: str | None = None, axis: str | None = None
) -> Reading:
    file = ResultFile(text, path, unit, axis)
    for importer in IMPORTERS:
        if reader in ("auto", importer.name):
            found = _read_with(importer, file)
            if found and found.series:
                return found
    if reader != "auto":
        raise BadInput(f"it holds no results in the format '{reader}'.")
    # The CSV importer takes everything else, so this is JSON.
    cause = f"none of {', '.join(DOCUMENTS)}" if file.json else "damaged or cut short"
    raise BadInput(f"this JSON is {cause}. Give a result file that one of these tools wrote, or a run folder.")


def _unpacked(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            data = file.read(MAX_RESULT_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise BadInput("it is damaged or cut short. Save it again.") from None
    if len(data) > MAX_RESULT_BYTES:
        raise BadInput(f"it holds more than {MAX_RESULT_BYTES >> 20} MiB. Is it the right file?")
    return data


def read_file(path: Path, unit: str | None = None, axis: str | None = None) -> Reading:
    data = read_bytes(path, MAX_RESULT_BYTES)
    try:
        if data.startswith(b"PK\x03\x04"):
            return read_workbook(path, unit, axis)
        return read(decoded(_unpacked(path) if data.startswith(b"\x1f\x8b") else data), "auto", path, unit, axis)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
