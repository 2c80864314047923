"""What a reader should know before attributing a difference, or the lack of one, to the axis."""

import math
import re
import statistics
from collections.abc import Iterator, Sequence

from bumpbench.matrix.identity import BESIDE_PACKAGES
from bumpbench.matrix.requirements import name_of
from bumpbench.study.judge.verdicts import Judge
from bumpbench.study.model import TIME, differing
from bumpbench.study.stats.error_budget import MIN_ROUNDS
from bumpbench.study.stats.growth import find_growth
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.store.records import CellRecord, Trial

# The sides are drifting apart if their log-ratio moves by this much between the two halves of a round.
DRIFT = 0.1
SLOW_SETUP_SECONDS = 0.05
# Mapped files are mentioned from this size on. Python and NumPy alone map less.
NOTABLE_MAPPED = 100 * 2**20


def caveats(judge: Judge, old: str, new: str, benchmark: str) -> Iterator[str]:
    ledger = judge.ledger
    trials = list(ledger.trials((old, new), benchmark).values())
    cells = [ledger.cells[cell] for cell in (old, new)]
    before, after = ((trial.effective or {}) | trial.settings for trial in trials)
    varied = differing(*(cell.definition["params"] for cell in cells))
    for key in differing(before, after):
        if key in before and key in after and key not in varied and not (varied and key == "command"):
            yield f"The sides ran with different settings: {key} is {before[key]}, then {after[key]}."
    if before == after and varied and not trials[1].items:
        names = " or ".join(varied)
        yield f"This benchmark has no parameter {names}. Unless it reads BUMPBENCH_PARAM_*, both sides did the same."
    elif before == after and varied:
        yield f"Both sides ran with the same settings: {' and '.join(varied)} had no effect here."
    if set(BESIDE_PACKAGES).isdisjoint(differing(*(cell.definition for cell in cells))):
        judgement = judge.judgement(old, new, benchmark)
        ran = judge.exposure(old, new, benchmark)
        yield from _unused_change(cells, trials, bool((judgement and judgement.is_change) or (ran and ran.packages)))
    if (why := trials[0].why_no_overlap or trials[1].why_no_overlap) and not trials[0].why_exclusive:
        yield f"The sides' calls were kept from overlapping, because {why}."
    command = str(trials[1].settings.get("command", ""))
    if re.search(r"[^|]\|[^|]", command) and "pipefail" not in command:
        yield "A pipeline fails only if its last command does. To see the others fail, use bash -o pipefail -c '…'."
    if all(trial.repeats_setup and trial.setup_seconds > max(SLOW_SETUP_SECONDS, trial.seconds) for trial in trials):
        yield 'Its `setup` runs before every call and takes most of the time. If once is enough, set setup = "once".'
    courses = ledger.courses[old, benchmark], ledger.courses[new, benchmark]
    if _drifts(ledger, old, new, benchmark) and not find_growth(*courses):  # no warm-up would end a growth
        yield "The ratio moved the same way within every round, so a side may still be warming up. Set `warmup`."


def mapped_files(ledger: Ledger, old: str, new: str, benchmark: str) -> Iterator[str]:
    before, after = (trial.mapped_memory for trial in ledger.trials((old, new), benchmark).values())
    if max(before, after) > NOTABLE_MAPPED:
        yield (
            "Mapped files, such as libraries and a model's weights, are not counted: "
            f"{after / 2**20:,.0f} MiB more on the new side, and {before / 2**20:,.0f} MiB on the old."
        )


def _unused_change(cells: Sequence[CellRecord], trials: Sequence[Trial], moved: bool) -> Iterator[str]:
    if cells[0].packages and cells[0].lock == cells[1].lock:
        yield "Both sides resolved to the very same packages."
        return
    # We see only what the benchmark's own process loads. One that times itself, as `timeraw_` does, starts another;
    # and one whose speed moved may have.
    if moved or any(trial.used is None or trial.cost for trial in trials):
        return
    changed = differing(cells[0].loaded, cells[1].loaded)
    named = {name for cell in cells for name in (*cell.definition["pins"], *map(name_of, cell.definition["packages"]))}
    used = {"python", *(name for trial in trials for name in trial.used or ())}
    # A package that was never imported may still bring a native library that is used. So this is a note, not a verdict.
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
