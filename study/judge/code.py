"""What the traces of two sides say: which changed packages ran, and whether both ran the same code.

A trace may clear a comparison and point at a suspect. Only the clock may accuse.
"""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bumpbench.matrix.identity import BESIDE_PACKAGES
from bumpbench.study.model import differing
from bumpbench.study.stats.error_budget import FIRST_LOOK
from bumpbench.study.stats.sequential import LOOSE, Evidence, critical
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.store.records import Trial
from bumpbench.study.store.traces import OWN, Trace

# Calls have risen, or the collector has more to walk, beyond this factor.
RISE = 1.1
# The clock's check of a trace errs with this probability.
DOUBT = 0.05


@dataclass(frozen=True)
class Exposure:
    """How much a change touches one benchmark."""

    # The changed packages whose code ran. Where some work could not be followed, all of them.
    packages: frozenset[str] = frozenset()
    calls_ratio: float = 1.0
    # Of the time, in packages whose code differs between the sides.
    share: float = 0.0

    @property
    def calls_rose(self) -> bool:
        return self.calls_ratio > RISE


def changed_packages(ledger: Ledger, old: str, new: str) -> frozenset[str] | None:
    """None where the cells differ in more than their Python packages, which a trace cannot speak for."""
    before, after = ledger.cells[old], ledger.cells[new]
    changed = differing(before.packages, after.packages)
    # What is not a Python package has its kind after its name, as in `libc6 (deb)`.
    if any(name == "python" or name.endswith(")") for name in changed):
        return None
    if before.loaded.get("python") != after.loaded.get("python"):
        return None
    return None if {*differing(before.definition, after.definition)} & {*BESIDE_PACKAGES} else frozenset(changed)


def _ran(old: Trace, new: Trace, package: str) -> bool:
    before, after = old.of(package), new.of(package)
    has_other_values = (before.constants, before.objects) != (after.constants, after.objects)
    is_only_read = has_other_values and not (before.setup or after.setup)
    return bool(before.calls or after.calls or is_only_read or old.unseen or new.unseen)


def exposure(old: Trace, new: Trace, changed: frozenset[str]) -> Exposure:
    ran = frozenset(package for package in changed if _ran(old, new, package))
    calls = [sum(each.calls for each in trace.packages.values()) for trace in (old, new)]
    unlike = [name for name in ran if old.of(name).code != new.of(name).code or _differences(old, new, name, changed)]
    seconds = sum(each.seconds for each in new.packages.values())
    # A native library's time counts for its caller, so any part of the whole may be the library's.
    is_unknown = old.unseen or new.unseen or any(new.of(name).native for name in unlike)
    share = 1.0 if ran and is_unknown else sum(new.of(name).seconds for name in unlike) / (seconds or 1)
    return Exposure(ran, (1 + calls[1]) / (1 + calls[0]), share)


def _differences(old: Trace, new: Trace, package: str, changed: frozenset[str]) -> list[str]:
    """The caches and counters of a package that is the same on both sides may differ by chance."""
    kinds = ["code", "constants", *(["setup", "objects", "data"] if package in changed or package == OWN else [])]
    return [kind for kind in kinds if getattr(old.of(package), kind) != getattr(new.of(package), kind)]


def doubts(old: Trial, new: Trial, changed: frozenset[str]) -> Iterator[str]:
    """Why the two may differ in speed. Nothing, if they run the same code on the same values in like processes."""
    if not (old.trace and new.trace and old.trace.state and new.trace.state):
        yield "no trace"
        return
    for trial, trace in (old, old.trace), (new, new.trace):
        facts = {"GPU": trial.gpu, "waits": trial.waits, "children": trace.children, "unseen": trace.unseen}
        yield from (name for name, holds in facts.items() if holds)
    yield from differing(old.trace.state, new.trace.state)
    if new.trace.objects > RISE * old.trace.objects > 0:
        yield "objects"
    for package in {**old.trace.packages, **new.trace.packages}:
        yield from (f"{kind} of {package}" for kind in _differences(old.trace, new.trace, package, changed))


def clock_agrees(rounds: Sequence[Evidence], threshold: float, method: int) -> bool:
    """Whether the first rounds rule out the loose bound, and show no change that the trace would have missed."""
    if len(rounds) < FIRST_LOOK:
        return False
    changes, cut = [each.paired for each in rounds], math.log1p(threshold)
    centre, total = statistics.fmean(changes), statistics.fmean(each.mean for each in rounds)
    reach = critical(len(rounds) - 1, 2 * DOUBT) * statistics.stdev(changes) / math.sqrt(len(rounds))
    if method < 4:
        return abs(centre) < cut and max(centre + reach, total) < 2 * cut
    return abs(centre) < max(cut, reach) and max(centre + reach, total) < math.log1p(LOOSE * threshold)
