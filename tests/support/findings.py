"""Findings that no run made."""

from dataclasses import replace

from bumpbench.study.model import CellState, Comparison, Findings, Result

# Verdict, ratio and interval.
SAME, SLOWER = ("same", 1.0, 0.99, 1.01), ("slower", 1.5, 1.4, 1.6)
OPEN, OPEN_BUT_NOT_SLOWER = ("inconclusive", 1.0, 0.9, 1.1), ("inconclusive", 0.95, 0.9, 1.01)
TOO_FEW_ROUNDS = ("inconclusive", 21.0, None, None)


def made(cells, benchmarks):
    """`cells` has a status for each cell, the baseline first.

    `benchmarks` has, for each name, its status in each cell and its outcome for each candidate.
    """
    states = [CellState(f"v{n}", {"v": str(n)}, s, None if s == "ok" else f"it is {s}") for n, s in enumerate(cells)]
    results, comparisons = [], []
    for name, (statuses, outcomes) in benchmarks.items():
        own = [status if cell.status == "ok" else cell.status for cell, status in zip(states, statuses, strict=True)]
        for cell, status in zip(states, own, strict=True):
            result = Result(cell.id, name, "time", status, f"it is {status}")
            if status == "unreached":
                result = replace(result, status="skipped", unreached=True)
            results.append(replace(result, reason=None, value=1.0) if status == "ok" else result)
        for cell, status, (verdict, ratio, low, high) in zip(states[1:], own[1:], outcomes, strict=True):
            if own[0] == status == "ok":
                figures = ratio, low, high, 6, verdict, "same", 1.0, ratio
                comparisons.append(Comparison(name, "time", "v0", cell.id, *figures, "paired", "turns"))
    groups = (tuple(cell.id for cell in states),)
    return Findings("t", "", "venv", {}, "", ("v",), "v", groups, 0.02, 0.1, states, results, comparisons, 1.0)
