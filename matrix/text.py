"""Text as people write it: file encodings, percentages and durations."""

import itertools
import json
import re
from pathlib import Path

from .errors import BadInput, suggest

MAX_FILE_BYTES = 16 * 2**20
SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


def missing(path: Path) -> str:
    """Say that a path is absent, with its nearest neighbour."""
    names = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = suggest(path.name, names)
    return f"{path} does not exist. {hint if hint.startswith('Did') else 'Check the path.'}"


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = b"".join(itertools.islice(iter(lambda: file.read(2**20), b""), (limit >> 20) + 1))
    except FileNotFoundError:
        raise BadInput(missing(path)) from None
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise BadInput(f"{path} is larger than {limit >> 20} MiB. Is it the right file?")
    return data


def decoded(data: bytes) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark, as text with Unix line ends."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"line {line} cannot be decoded as {error.encoding.upper()}. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    data = read_bytes(path, limit)
    try:
        return decoded(data)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def any_text(path: Path) -> str:
    """For searching a file that need not exist, or be text."""
    data = path.read_bytes() if path.is_file() else b""
    return data.decode(json.detect_encoding(data), errors="replace")


def parse_threshold(text: str) -> float:
    """``2%`` or ``0.02`` as a fraction."""
    match = re.fullmatch(r"\s*(\d*[.,]?\d+)\s*(%?)\s*", text)
    if not match or not float(match[1].replace(",", ".")):
        raise ValueError(f"'{text}' is not a threshold. Write a percentage above zero, such as \"2%\".")
    number = float(match[1].replace(",", "."))
    if not match[2] and number >= 1:
        raise ValueError(f"'{text}' is ambiguous. Write \"{match[1]}%\" for a percentage.")
    return number / 100 if match[2] else number


def parse_duration(text: str) -> float:
    """``90s``, ``10m`` or ``1h30m`` in seconds. A bare number is seconds."""
    compact = text.lower().replace(" ", "")
    parts = re.findall(r"(\d*\.?\d+)([a-z]*)", compact)
    if "".join(map("".join, parts)) == compact and all((unit or "s") in SECONDS for _, unit in parts):
        seconds = sum(float(number) * SECONDS[unit or "s"] for number, unit in parts)
        if seconds > 0:
            return seconds
    raise ValueError(f'\'{text}\' is not a duration. Write it like "90s", "10m" or "1h30m".')
