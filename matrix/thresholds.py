"""Rules for single benchmarks: their own thresholds, and slowdowns that are known and accepted."""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from .text import parse_threshold

Value = TypeVar("Value")
ANY = 1e300  # a cost ratio that no slowdown exceeds


def rule_for(benchmark: str, rules: Mapping[str, Value]) -> Value | None:
    """The last rule whose name or glob fits, with or without the benchmark's module, class and parameters."""
    bare = benchmark.partition("(")[0]
    names = benchmark, bare, bare.rpartition(".")[2]
    fitting = (rule for rule in reversed(list(rules)) if any(n == rule or fnmatch.fnmatchcase(n, rule) for n in names))
    return next((rules[rule] for rule in fitting), None)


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
    split = (re.fullmatch(r"(.*?)(?:=([^=()]*))?", word, re.DOTALL) for word in words)
    return {found[1]: ANY if found[2] is None else parse_limit(found[2]) for found in split if found}


def parse_thresholds(words: Sequence[str]) -> tuple[float | None, dict[str, float]]:
    """`2%` for all benchmarks, and `NAME=5%` for some."""
    rules = {word.rpartition("=")[0]: parse_threshold(word.rpartition("=")[2]) for word in words}
    return rules.pop("", None), rules
