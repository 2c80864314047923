"""Changes along the axes that a run does not compare, between neighbouring values."""

import itertools
import math
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from bumpbench.study.model import FIRST_CALL, MEMORY, Effect, Findings, Metric, Result
from bumpbench.study.stats.unpaired import judge_drifting
from bumpbench.study.store.ledger import Ledger


def in_version_order(values: Sequence[str]) -> list[str]:
    """Versions rise, also within a label such as "cuDNN 7.5.1". Other values stay as they came."""
    try:
        return sorted(values, key=Version)
    except InvalidVersion:
        pass
    if len({re.sub(r"\d+(\.\d+)*", "", value) for value in values}) > 1:
        return list(values)
    return sorted(values, key=lambda value: [float(number) for number in re.findall(r"\d+", value)])


def _cost(result: Result) -> float:
    """For a model, that of one sample, since an axis may change the batch size."""
    assert result.value
    return (1 / result.value if result.higher_is_better else result.value) / (result.items or 1)


def _neighbours(findings: Findings) -> Iterator[tuple[str, Result, Result]]:
    """Each axis, with the results of two cells that differ in that axis alone and have no measured cell between."""
    in_matrix = {cell for group in findings.groups for cell in group}
    axes = {cell.id: cell.axes for cell in findings.cells if cell.id in in_matrix}
    for axis in findings.axes:
        values = list(dict.fromkeys(each[axis] for each in axes.values()))
        if axis == findings.compare_axis or len(values) < 2:
            continue
        ranks = {value: rank for rank, value in enumerate(in_version_order(values))}
        others = {cell: tuple(each[name] for name in findings.axes if name != axis) for cell, each in axes.items()}
        lines: dict[object, dict[int, Result]] = {}
        for each in findings.results:
            if each.value and each.cell in axes and not each.part and each.metric not in (FIRST_CALL.name, *MEMORY):
                key = each.benchmark, each.metric, each.unit, bool(each.items), others[each.cell]
                lines.setdefault(key, {})[ranks[axes[each.cell][axis]]] = each
        for line in lines.values():
            for before, after in itertools.pairwise(sorted(line)):
                yield axis, line[before], line[after]


def plain_effects(findings: Findings) -> tuple[Effect, ...]:
    """Ratios with no interval. Nothing is known about how imported cells were measured."""
    axes = {cell.id: cell.axes for cell in findings.cells}
    return tuple(
        Effect(
            benchmark=new.benchmark,
            metric=new.metric,
            axis=axis,
            before=axes[old.cell][axis],
            after=axes[new.cell][axis],
            cost_ratio=_cost(new) / _cost(old),
            baseline=old.cell,
            candidate=new.cell,
            where={name: value for name, value in axes[new.cell].items() if name != axis},
            threshold=findings.threshold,
        )
        for axis, old, new in _neighbours(findings)
    )


def _rounds(ledger: Ledger, result: Result, metric: Metric) -> tuple[list[float], set[str | None]]:
    """The logarithm of the cost in each round, in order; and the nodes or GPUs that measured them."""
    numbers = [n for n in ledger.samples[result.cell, result.benchmark, metric.name] if ledger.rounds[n].is_ordinary]
    costs = (statistics.median(ledger.costs(result.cell, result.benchmark, metric, number)) for number in numbers)
    return [math.log(cost / (result.items or 1)) for cost in costs], {ledger.rounds[n].place for n in numbers}


def measured_effects(findings: Findings, ledger: Ledger) -> tuple[Effect, ...]:
    """Ratios of the figures that the report shows, with intervals from the rounds."""
    effects = plain_effects(findings)
    results = {(each.cell, each.benchmark, each.metric): each for each in findings.results}
    alpha = ledger.error_budget.for_effect(len(effects))

    def judged(effect: Effect) -> Effect:
        old, new = (results[cell, effect.benchmark, effect.metric] for cell in (effect.baseline, effect.candidate))
        metric = Metric(new.metric, new.unit, new.higher_is_better)
        (before, places), (after, other_places) = (_rounds(ledger, each, metric) for each in (old, new))
        threshold = ledger.threshold(new.cell, new.benchmark, metric)
        effect = replace(effect, threshold=threshold, plain=False)
        if places != other_places:  # rounds cannot tell the axis from a difference between two nodes or GPUs
            return effect
        found = judge_drifting(before, after, effect.cost_ratio, threshold, alpha)
        return replace(effect, low=found.low, high=found.high, verdict=found.verdict)

    return tuple(map(judged, effects))
