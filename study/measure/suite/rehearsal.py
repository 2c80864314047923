"""The rehearsal: a test runs a few times apart from the others, which shows how it can be timed."""

from dataclasses import dataclass

from .choice import cost, exposed
from .survey import Sides, Surveyed


@dataclass(frozen=True)
class Rehearsed:
    found: Surveyed
    # It needs a new process for each call, and the earlier tests of its file.
    once: bool
    in_order: bool
    seconds: float


def _does_the_same(first: Surveyed, later: Surveyed, changed: frozenset[str] | None) -> bool:
    """A cache may spare later calls the changed code. An import is no such work: it has a comparison of its own."""
    before, after = exposed(first, changed), exposed(later, changed)
    if first.new.imports and after.packages:
        return True
    return before.packages <= after.packages and (after.calls_rose or not before.calls_rose)


def rehearse(sides: Sides, found: Surveyed, changed: frozenset[str] | None, limit: float) -> Rehearsed | None:
    """None if it cannot be timed."""
    test = found.test
    for in_order in (False, True):
        sides.forget()
        first = sides.run(test, limit, in_order=in_order)
        if first.passed:
            break
    else:
        return None
    second = sides.run(test, limit, traced=True)
    if second.passed and _does_the_same(found, second, changed) and (third := sides.run(test, limit)).passed:
        return Rehearsed(found, False, in_order, cost(third, first.old.before_seconds + first.new.before_seconds))
    if all(runner.can_fork for runner in sides.runners):
        return Rehearsed(found, True, in_order, cost(first, first.old.before_seconds + first.new.before_seconds))
    return None
