"""What a reader should know before putting a difference, or the lack of one, down to the axis."""

import math
import statistics
from collections.abc import Iterator, Sequence

from bumpbench.matrix.requirements import name_of
from bumpbench.study.model import Record
from bumpbench.study.stats.sequential import MIN_ROUNDS
from bumpbench.study.store.ledger import TIME, Ledger

# A round's first half against its second, as a log-ratio, from which the sides count as drifting apart.
DRIFT = 0.1


def caveats(ledger: Ledger, old: str, new: str, benchmark: str) -> Iterator[str]:
    checks = [ledger.check(cell, benchmark) for cell in (old, new)]
    cells = [ledger.cells[cell] for cell in (old, new)]
    before, after = ((check.get("effective") or {}) | check["settings"] for check in checks)
    varied = _differing(*(cell["definition"]["params"] for cell in cells))
    for key in _differing(before, after):
        if key in before and key in after and key not in varied and not (varied and key == "command"):
            yield f"The sides ran with different settings: {key} is {before[key]}, then {after[key]}."
    if before == after and varied and not ledger.check(new, benchmark).get("items"):
        names = " or ".join(varied)
        yield f"This benchmark has no parameter {names}. Unless it reads BUMPBENCH_PARAM_*, both sides did the same."
    elif before == after and varied:
        yield f"Both sides ran with the same settings: {' and '.join(varied)} had no effect here."
    if not {"env", "params", "base", "image", "interpreter", "steps", "apt"} & set(
        _differing(*(cell["definition"] for cell in cells))
    ):
        yield from _idle_change(cells, checks)
    if _drifts(ledger, old, new, benchmark):
        yield "The ratio moved the same way within every round, so a side may still be warming up. Set `warmup`."


def _differing(old: Record, new: Record) -> list[str]:
    return [key for key in old | new if old.get(key) != new.get(key)]


def _idle_change(cells: Sequence[Record], checks: Sequence[Record]) -> Iterator[str]:
    if cells[0]["packages"] and cells[0]["lock"] == cells[1]["lock"]:
        yield "Both sides resolved to the very same packages."
        return
    if not all("used" in check for check in checks):
        return
    changed = _differing(cells[0]["loaded"], cells[1]["loaded"])
    named = {
        name for cell in cells for name in (*cell["definition"]["pins"], *map(name_of, cell["definition"]["packages"]))
    }
    used = {"python", *checks[0]["used"], *checks[1]["used"]}
    # A library that no probe knows may lie behind a package that was never imported, so this is a fact and no verdict.
    if used.isdisjoint(changed) and (unused := [name for name in changed if name in named]):
        yield f"This benchmark never loaded {' or '.join(unused)}, which is what the sides differ in."


def _drifts(ledger: Ledger, old: str, new: str, benchmark: str) -> bool:
    drifts = []
    for number in ledger.shared_rounds(old, new, benchmark)[:MIN_ROUNDS]:
        sides = (ledger.costs(cell, benchmark, TIME, number) for cell in (old, new))
        ratios = [math.log(after / before) for before, after in zip(*sides, strict=True)]
        if half := len(ratios) // 2:
            drifts.append(statistics.median(ratios[:half]) - statistics.median(ratios[half:]))
    return len(drifts) == MIN_ROUNDS and (min(drifts) > DRIFT or max(drifts) < -DRIFT)
