"""Units as people write them: what each measures, how large it is, and which way is better."""

import re
from dataclasses import dataclass
from functools import cache

SECONDS = {
    **dict.fromkeys(("ns", "nsec", "nanosecond"), 1e-9),
    **dict.fromkeys(("us", "μs", "usec", "μsec", "microsecond"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
}
POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4, "p": 5}
# Rates that are written without a slash.
RATES = {"hz": "cycle", "fps": "frame", "qps": "query", "rps": "request", "ops": "op", "flops": "flop", "iops": "io"}


@dataclass(frozen=True)
class Unit:
    # Units of one kind convert into each other: `s`, `B`, or a rate such as `sample/s`.
    kind: str
    size: float
    higher_is_better: bool


def _seconds(word: str) -> float | None:
    word = word.casefold().removesuffix(".")  # which also makes one letter of the two µ
    return SECONDS.get(word) or (SECONDS.get(word.removesuffix("s")) if len(word) > 3 else None)


def _amount(word: str) -> tuple[str, float]:
    """What is counted, and how many of them: `GB` is 10⁹ bytes, and `k samples` a thousand samples."""
    if found := re.fullmatch(r"([kmgtp]?)(i?)(b|bytes?|bits?)", word, re.IGNORECASE):
        bits = found[3].lower().startswith("bit") or (found[3] == "b" and found[1].isupper())
        return "B", (1024 if found[2] else 1000) ** POWERS[found[1].lower()] / (8 if bits else 1)
    found = re.fullmatch(r"([kKMGT]) (\w+)|([kMGT])([a-z]{2,}(?<=ops|ems)|op|elem)|(?i:([kmgtp])(flop)s?)", word)
    prefix, noun = filter(None, found.groups()) if found else ("", word)
    return noun.casefold().removesuffix("s"), 1000.0 ** POWERS[prefix.lower()]


@cache
def known_unit(written: str) -> Unit | None:
    top, slash, bottom = (part.strip() for part in re.sub(r"(?i)\s+per\s+", "/", written).partition("/"))
    if (seconds := _seconds(top)) and not _seconds(bottom):
        return Unit(f"s/{_amount(bottom)[0]}" if slash else "s", seconds, False)
    noun, count = _amount(top)
    if slash:
        per = _seconds(bottom)
        return Unit(f"{noun}/s", count / per, True) if per and noun and not seconds else None
    if rate := re.fullmatch(rf"([kmgtp]?)({'|'.join(RATES)})", top.lower()):
        return Unit(f"{RATES[rate[2]]}/s", 1000.0 ** POWERS[rate[1]], True)
    return Unit("B", count, False) if noun == "B" else None
