"""Rules for single benchmarks: their own thresholds, slowdowns that are known and accepted, and which to skip."""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

from .secrets import masked
from .text import parse_threshold

Value = TypeVar("Value")
ANY = 1e300  # a cost ratio that no slowdown exceeds


def without_parameters(benchmark: str) -> str:
    return re.split(r"[(\[]", benchmark, maxsplit=1)[0]


def is_skipped(benchmark: str, patterns: Sequence[str]) -> bool:
    """A pattern must fit the whole name, so that `time_a` does not hide `Suite.time_a`."""
    globs = (masked(pattern).replace("[", "[[]") for pattern in patterns)
    return any(fnmatch.fnmatchcase(name, glob) for glob in globs for name in (benchmark, without_parameters(benchmark)))


@lru_cache(maxsize=4096)
def _spellings(benchmark: str) -> tuple[str, ...]:
    """Its name with and without each module or class in front, and with and without its parameters."""
    bare = without_parameters(benchmark)
    starts = [0, *(found.end() for found in re.finditer(r"(?<!\d)\.|\.(?!\d)|::", bare))]
    return tuple(name[start:] for name in (benchmark, bare) for start in starts)


def _fits(benchmark: str, pattern: str) -> bool:
    globs = pattern, pattern.replace("[", "[[]")  # brackets may be those of a test's parameters
    return any(fnmatch.fnmatchcase(name, glob) for name in _spellings(benchmark) for glob in globs)


def rule_for(benchmark: str, rules: Mapping[str, Value], metric: str = "time", is_main: bool = True) -> Value | None:
    """The last rule that fits. `NAME:METRIC` is for that metric, and a bare name or glob for the main ones.

    Memory is a main metric only of a benchmark that measures nothing else.
    """
    for rule in reversed(list(rules)):
        pattern = masked(rule)  # as a run folder holds the rule and the name
        patterns = [pattern] if is_main else []
        patterns += [pattern.removesuffix(f":{metric}")] if pattern.endswith(f":{metric}") else []
        if any(_fits(masked(benchmark), each) for each in patterns):
            return rules[rule]
    return None


def parse_limit(text: str) -> float:
    """`20%`, `3x` or `any`, as a cost ratio."""
    if text.strip().lower() in ("any", "true"):
        return ANY
    if found := re.fullmatch(r"\s*([1-9]\d*\.?\d*)\s*[x×]\s*", text):
        return float(found[1])
    if not text.strip().endswith("%"):
        raise ValueError(f'\'{text}\' is not a slowdown. Write it like "20%", "3x" or "any".')
    return 1 + parse_threshold(text)


def parse_accepted(words: Sequence[str]) -> dict[str, float]:
    """`NAME=LIMIT`, or a bare name for any slowdown. An `=` within its parameters is part of a name."""
    split = (re.fullmatch(r"(.*?)(?:=([^=()\]]*))?", word, re.DOTALL) for word in words)
    return {found[1]: ANY if found[2] is None else parse_limit(found[2]) for found in split if found}


def parse_thresholds(words: Sequence[str]) -> tuple[float | None, dict[str, float]]:
    """`2%` for all benchmarks, and `NAME=5%` for some."""
    rules = {word.rpartition("=")[0]: parse_threshold(word.rpartition("=")[2]) for word in words}
    return rules.pop("", None), rules
