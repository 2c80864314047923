"""Numbers as spreadsheets write them."""

import math
import re
from collections.abc import Iterable

from bumpbench.matrix.units import known_unit

WITH_UNIT = re.compile(r"([\d.,]+)\s*([^\d\s.,].*)")
SPACES = re.compile(r"(?<=\d)[\s'’](?=\d{3}\b)")
FAILURES = {"failed", "fail", "error", "oom", "out of memory", "timeout", "timed out", "crash", "crashed"}
ABSENT = {"", "-", "–", "—", "na", "n/a", "#n/a", "null", "none", "#div/0!", "#value!", "skipped", *FAILURES}
# For each decimal mark, the numbers that make sense only with that mark, such as 1.25 or 1,234,567.
SHOWS = {
    mark: re.compile(
        rf"[-+]?(\d*\{mark}(\d{{1,2}}|\d{{4,}}|\d+[eE].*)|(0|\d{{4,}}|[\d\s]+\{other}[\d{other}]+)\{mark}\d+|\d+(\{other}\d{{3}}){{2,}})"
    )
    for mark, other in (".,", ",.")
}


def decimal_mark(texts: Iterable[str], delimiter: str) -> str | None:
    """The file's decimal mark, or None if its commas could mean either decimals or thousands."""
    distinct = {SPACES.sub("", text) for text in texts}
    if not any("," in text for text in distinct):
        return "."
    shown = [mark for mark, pattern in SHOWS.items() if any(map(pattern.fullmatch, distinct))]
    if len(shown) == 1:
        return shown[0]
    return "," if delimiter == ";" and not shown and not any("." in text for text in distinct) else None


def number(text: str, mark: str | None) -> float:
    """An absent number is NaN. The ValueError for a bad one says how to correct it."""
    plain = SPACES.sub("", text).replace("−", "-")
    if plain.lower() in ABSENT:
        return math.nan
    if "," in plain and mark is None:
        if SHOWS[","].fullmatch(plain) or SHOWS["."].fullmatch(plain):
            return number(plain, "," if SHOWS[","].fullmatch(plain) else ".")
        readings = f"{plain.replace(',', '')} or {plain.replace(',', '.')}"
        raise ValueError(f"'{text}' may be {readings}. Write it with a decimal point and no other mark")
    other = "." if mark == "," else ","
    try:
        if other in plain and not re.fullmatch(rf"[-+]?\d{{1,3}}(\{other}\d{{3}})+(\{mark}\d*)?", plain):
            raise ValueError
        return float(plain.replace(other, "").replace(",", "."))
    except ValueError:
        raise ValueError(f"'{text}' is not a number. Correct it, or leave it empty") from None


def unit_beside(text: str) -> str | None:
    """The unit in a text such as "12.5 ms"."""
    found = WITH_UNIT.fullmatch(text)
    return found[2] if found and known_unit(found[2]) else None


def number_in(unit: str | None, text: str, mark: str | None) -> float:
    """As `number`, for a text that may have a unit of its own."""
    written = unit_beside(text)
    own, wanted = known_unit(written or ""), known_unit(unit or "")
    if not (written and own and wanted and own.kind == wanted.kind):
        return number(text, mark)
    return number(text.removesuffix(written).strip(), mark) * own.size / wanted.size


def is_number(text: str) -> bool:
    return text.lower() in ABSENT or bool(re.fullmatch(r"(?i)[-+−]?[.,]?\d[\d.,\s'’]*(e[-+]?\d+)?|nan|inf", text))
