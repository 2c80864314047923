"""The record of one pass over a project's tests. A test goes by its file, `::`, and its name in that file."""
# ruff: noqa: RUF009  # `stored` is a `field`

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, StrictBool, StrictInt, StrictStr

from .stored import Stored, stored

Seconds = Annotated[float, Field(ge=0, lt=1e100)]
Positive = Annotated[float, Field(gt=1e-100, lt=1e100)]
Count = Annotated[int, Field(strict=True, ge=0, lt=10**18)]
Texts = dict[StrictStr, StrictStr]
# sample  tests chosen at random, or all. Only these passes count for the whole suite
# open    the files of tests that are still open
# check   tests that failed beside the other side, now with each side alone
# repeat  a few tests again and again, to see whether memory or time grows
# quick   it steers a search, and counts for no verdict
Purpose = Literal["sample", "open", "check", "repeat", "quick"]
Ending = Literal["crashed", "late", "blocked", "budget"]


class Timing(NamedTuple):
    """One run of a test that passed."""

    seconds: Positive
    # Seconds that count only for the whole suite, such as the collector's.
    shared: Seconds
    queries: Count
    connections: Count
    # The bytes that the process gained.
    grown: StrictInt
    # Whether this side ran it first.
    led: StrictBool = False


class Rise(NamedTuple):
    """Of one test's statements or connections, the one whose count rose most."""

    metric: StrictStr
    what: StrictStr
    sender: StrictStr
    old: Count
    new: Count


@dataclass(frozen=True, kw_only=True)
class PassSide(Stored):
    """One cell's part of a pass."""

    # Until the first test, and the imports during the tests. None if it never got that far; `stopped` says why.
    startup: Positive | None = None
    stopped: StrictStr | None = stored(None, optional=True)
    passed: dict[StrictStr, Timing] = stored({})
    # For those of them that imported something, the seconds of that. They are part of `startup`.
    imports: dict[StrictStr, Seconds] = stored({}, optional=True)
    failed: Texts = stored({}, optional=True)
    skipped: Texts = stored({}, optional=True)
    # For those two kinds, the seconds of their fixtures.
    fixtures: dict[StrictStr, Seconds] = stored({}, optional=True)
    unfinished: dict[StrictStr, tuple[Ending, StrictStr]] = stored({}, optional=True)
    # For a test that was repeated: after each batch the calls so far, the seconds of one, and the bytes held.
    repeated: dict[StrictStr, tuple[tuple[Count, Seconds, Count], ...]] = stored({}, optional=True)
    peak_memory: Count | None = None
    # What the tests left behind: Python's blocks of memory, and resident bytes.
    retained: tuple[StrictInt, StrictInt] | None = None
    # The packages that were loaded. None if other programs ran too, or the process ended before it could say.
    used: tuple[StrictStr, ...] | None = None
    gpu: StrictBool = stored(False, optional=True)


@dataclass(frozen=True, kw_only=True)
class SuitePass(Stored):
    """The project's test command, run once in a baseline and once in a candidate. A lone cell is both."""

    kind = "pass"
    # The name of its [[benchmark]] entry, and what goes before the names of its comparisons.
    entry: StrictStr
    prefix: StrictStr = stored("", optional=True)
    old: StrictStr
    new: StrictStr
    purpose: Purpose
    # Why the sides ran one after the other, if they did.
    why_apart: StrictStr | None = stored(None, optional=True)
    # The test that ran twice, and was timed the second time.
    warmed: StrictStr = stored("", optional=True)
    elapsed: Seconds
    sides: tuple[PassSide, PassSide]
    # All the tests, in their order, where they are not those of the pass before; and the path that their names omit.
    listed: tuple[StrictStr, ...] | None = stored(None, optional=True)
    base: StrictStr = stored("", optional=True)
    # The files that do not load with the old versions, and why; and about how many tests they hold.
    unloaded: Texts = stored({}, optional=True)
    unloaded_tests: Count = stored(0, optional=True)
    # Where something failed on the old side: what would mend that, if it is known.
    mend: StrictStr = stored("", optional=True)
    rises: dict[StrictStr, tuple[Rise, ...]] = stored({}, optional=True)
