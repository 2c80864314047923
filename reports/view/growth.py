"""Growth from call to call, and with a benchmark's size, in words."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from bumpbench.study.model import Comparison, Scope
from bumpbench.study.stats.growth import Growth

from .figures import times, with_unit


def growth_words(growth: Growth, scope: Scope = "benchmark") -> str:
    """To follow a benchmark's name."""
    if growth.metric == "memory":
        return f"leaks about {with_unit(growth.rate, 'B', 2)} a {'call' if scope == 'benchmark' else 'test'}"
    return f"keeps slowing down: each call is slower than the last, by about {with_unit(growth.rate, 's', 2)}"


def _sizes(comparisons: Iterable[Comparison]) -> Iterable[tuple[str, list[tuple[float, Comparison]]]]:
    """Comparisons of time that differ only in one numeric parameter, by its value. A dot marks it in their name."""
    lines: dict[tuple[str, str, str], list[tuple[float, Comparison]]] = {}
    for each in comparisons:
        for value in re.finditer(r"(?:(?<=[(\[=-])|(?<=, ))\d+(\.\d+)?(?=[-,)\]])", each.benchmark):
            name = f"{each.benchmark[: value.start()]}·{each.benchmark[value.end() :]}"
            if each.metric == "time" and each.scope == "benchmark":  # a test's number need not be a size
                lines.setdefault((name, each.baseline, each.candidate), []).append((float(value[0]), each))
    return [(name, sorted(line, key=lambda item: item[0])) for (name, _, _), line in lines.items()]


def size_sentences(comparisons: Iterable[Comparison]) -> Iterator[str]:
    """For each benchmark whose ratio rises with its size parameter, by more than the intervals allow."""
    for name, line in _sizes(comparisons):
        (least, small), (most, large) = line[0], line[-1]
        never_falls = all((b.high or math.inf) >= (a.low or 0) for (_, a), (_, b) in pairwise(line))
        if never_falls and large.verdict == "slower" and (large.low or 0) > (small.high or math.inf):
            yield (
                f"The slowdown of {name} rises with its parameter: {times(small.cost_ratio)} the cost at "
                f"{least:,.10g}, and {times(large.cost_ratio)} at {most:,.10g}."
            )
