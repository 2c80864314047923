"""Which tests are worth timing, in which order, and what each will cost. Pure functions."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest

from bumpbench.study.judge.code import Exposure, exposure
from bumpbench.study.stats.error_budget import SURE_ROUNDS

from .survey import Surveyed

# One run of a test is noisy, so its time makes it a suspect only if it rose by this factor and these seconds.
LONGER, LONGER_SECONDS = 2, 0.002
# Noise seldom adds this much besides.
GLARING_SECONDS = 0.5
# A shorter call is mostly the cost of cold caches after its fixtures.
SHORT_SECONDS = 0.001
# What timing a test costs: its trial and its control, and for each round its start and these runs on each side.
FIXED_SECONDS, START_SECONDS, RUNS = 2.0, 0.1, 5


def exposed(found: Surveyed, changed: frozenset[str] | None) -> Exposure:
    """Where no trace can tell, all that changed may have run."""
    if found.old.trace and found.new.trace and changed:
        return exposure(found.old.trace, found.new.trace, changed)
    return Exposure(changed or frozenset(), share=1.0)


def needs_fixtures(found: Surveyed, changed: frozenset[str] | None) -> bool:
    """Whether it can be timed only together with its fixtures: they run the change, or replace what timing needs."""
    ran = exposed(found, changed).packages
    in_fixtures = (changed or frozenset()) & {*found.old.setup, *found.new.setup}
    return bool(in_fixtures - ran) or (not found.new.can_be_timed and bool(ran or not changed))


def is_glaring(found: Surveyed, changed: frozenset[str] | None) -> bool:
    """Whether one run shows so much more work that the gate must not pass without timing it."""
    is_longer = found.new.seconds > LONGER * found.old.seconds + GLARING_SECONDS
    is_longer &= not found.new.imports  # a traced import is slow, and its time varies much
    return found.old.passed and (is_longer or (found.passed and _rise(found, changed) >= LONGER))


def cost(found: Surveyed, earlier: float = 0.0) -> float:
    """`earlier` is what the tests take that must run before it, on both sides."""
    each_round = earlier + RUNS * (found.old.total_seconds + found.new.total_seconds)
    return FIXED_SECONDS + SURE_ROUNDS * (START_SECONDS + each_round)


def _varied(ranked: Iterable[Surveyed]) -> list[Surveyed]:
    """The cases of one function are alike, so each function's best comes before any second one."""
    seen, placed = Counter[tuple[str, str]](), []
    for each in ranked:
        key = each.test.file, each.test.function
        placed.append((seen[key], each))
        seen[key] += 1
    return [each for _, each in sorted(placed, key=lambda pair: pair[0])]


def _best(tests: Iterable[Surveyed], worth: Callable[[Surveyed], float]) -> list[Surveyed]:
    return _varied(sorted(tests, key=worth, reverse=True))


def _in_turn(queues: Iterable[Iterable[Surveyed]]) -> Iterator[Surveyed]:
    return (each for row in zip_longest(*queues) for each in row if each)


def _by_file(ranked: Iterable[Surveyed]) -> Iterator[Surveyed]:
    files: dict[str, list[Surveyed]] = {}
    for each in ranked:
        files.setdefault(each.test.file, []).append(each)
    return _in_turn(files.values())


def _handiness(found: Surveyed) -> float:
    """Near one for a call that is long enough to time well, and whose rounds are still cheap."""
    return found.new.seconds / (found.new.seconds + SHORT_SECONDS) * FIXED_SECONDS / cost(found)


def _running(tests: Sequence[Surveyed], package: str, changed: frozenset[str]) -> Iterator[Surveyed]:
    """Those that spend most of their time in the package first, from as many files as can be."""

    def worth(found: Surveyed) -> float:
        trace = found.new.trace
        if not (trace and trace.of(package).calls):
            return 0.0
        own = trace.of(package).seconds / (sum(each.seconds for each in trace.packages.values()) or 1)
        return (own + exposed(found, frozenset([package])).share) * _handiness(found)

    return _by_file(_best((each for each in tests if package in exposed(each, changed).packages), worth))


def ranked(tests: Sequence[Surveyed], changed: frozenset[str] | None) -> list[Surveyed]:
    """Suspects come first. They alternate with each package's best tests, so that false ones cannot crowd those out."""

    def longer(found: Surveyed) -> float:
        return found.new.seconds / (found.old.seconds + LONGER_SECONDS / LONGER)

    busier = _best((t for t in tests if exposed(t, changed).calls_rose), lambda t: _rise(t, changed))
    slower = _best((each for each in tests if longer(each) > LONGER), longer)
    if changed:
        others = _in_turn(_running(tests, package, changed) for package in sorted(changed))
    else:
        others = _by_file(_best(tests, _handiness))
    return list({each.test.name: each for each in _in_turn([busier, slower, others])}.values())


def _rise(found: Surveyed, changed: frozenset[str] | None) -> float:
    """Calls that rose in an import mostly do so only once."""
    return exposed(found, changed).calls_ratio ** (0.1 if found.new.imports else 1)
