"""A few milliseconds of pure Python, which any cell can run."""

from typing import Any, Dict

from ..workload import Workload


def _count() -> int:
    counts: Dict[int, int] = {}
    for number in range(40000):
        counts[number % 17] = counts.get(number % 17, 0) + number * number
    return counts[0]


def build(name: str, params: Dict[str, Any]) -> Workload:
    return Workload(_count, {})
