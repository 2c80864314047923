"""The searches of bisect and blame, on simulated noisy histories."""

import itertools
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bumpbench.study.search.culprits import CulpritSearch
from bumpbench.study.search.sampler import quick_change
from bumpbench.study.search.steps import StepSearch
from bumpbench.study.stats.method2 import judge
from bumpbench.study.stats.sequential import Evidence

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
CUT = math.log(1.1)


class Noisy:
    """Rounds scatter by 2%, and one in thirty is off by a fifth."""

    def __init__(self, seed):
        self.chance, self.built, self.rounds = random.Random(seed), set(), {}

    def draw(self, truth):
        return truth + self.chance.gauss(0, 0.02) + self.chance.choice([0.2, -0.2, *[0] * 58])

    def gauged(self, key, truth, cut):
        known = self.rounds.setdefault(key, [])

        def sample(rounds):
            known.extend(self.draw(truth) for _ in range(rounds - len(known)))
            return known

        return quick_change(sample, cut)

    def judged(self, truth, threshold):
        return judge([Evidence(each, each) for each in (self.draw(truth) for _ in range(20))], threshold, 0.004)


class Releases(Noisy):
    def __init__(self, levels, holes, seed):
        super().__init__(seed)
        self.levels, self.holes = levels, holes

    def working(self, places):
        self.built.update(places)
        return [place for place in places if place not in self.holes]

    def measure_together(self, places):
        assert self.holes.isdisjoint(places)

    def change(self, old, new):
        return self.gauged((old, new), self.levels[new] - self.levels[old], CUT)

    def confirm(self, old, new):
        found = self.judged(self.levels[new] - self.levels[old], 0.1)
        return math.log(found.ratio) if found.verdict in ("slower", "faster") else None


def searched(count, factors, seed, holes=(), everything=False):
    """`factors` maps a release to what it multiplies the cost by."""
    levels = list(itertools.accumulate(math.log(factors.get(place, 1)) for place in range(count)))
    releases = Releases(levels, set(holes), seed)
    search = StepSearch(releases, count, CUT, releases.measure_together)
    search.run(everything)
    return search


@st.composite
def histories(draw, most_steps, factors):
    count = draw(st.integers(2, 120))
    places = draw(st.sets(st.integers(1, count - 1), min_size=1, max_size=most_steps))
    return count, {place: draw(factors) for place in sorted(places)}, draw(st.integers(0, 999))


SLOWER = st.floats(1.25, 20)
EITHER = SLOWER | SLOWER.map(lambda factor: 1 / factor)


@seeded
@given(histories(1, EITHER))
def test_one_step_takes_few_environments(history):
    search = searched(*history)
    assert (search.steps, search.drifts) == ([(place - 1, place) for place in history[1]], [])
    assert 2 + len(search.sampler.built) <= math.ceil(math.log2(history[0])) + 3


@seeded
@given(histories(5, SLOWER), histories(5, EITHER))
def test_several_steps_are_all_found(rising, any_kind):
    assert searched(*rising).steps == [(place - 1, place) for place in rising[1]]
    assert searched(*any_kind, everything=True).steps == [(place - 1, place) for place in any_kind[1]]


@seeded
@given(st.integers(3, 60), st.data())
def test_a_slowdown_between_two_good_ends_is_found(count, data):
    bad = data.draw(st.integers(1, count - 2))
    assert searched(count, {bad: 4.5, bad + 1: 1 / 4.5}, count).steps == [(bad - 1, bad), (bad, bad + 1)]


@seeded
@given(histories(1, EITHER), st.data())
def test_holes_widen_the_answer_to_the_nearest_working_releases(history, data):
    count, (step,), _ = history
    holes = data.draw(st.sets(st.integers(0, count - 1), max_size=count // 2)) - {0, count - 1}
    working = set(range(count)) - holes
    expected = max(place for place in working if place < step), min(place for place in working if place >= step)
    assert searched(*history, holes).steps == [expected]


@pytest.mark.parametrize("seed", range(30))
def test_a_flat_range_has_no_step_and_a_slope_is_drift(seed):
    flat = searched(40, {}, seed)
    assert (flat.steps, flat.drifts, len(flat.measured)) == ([], [], 40)
    slope = searched(40, dict.fromkeys(range(1, 40), 1.02), seed)
    assert (slope.steps, slope.drifts) == ([], [(0, 39)])


def test_drift_beside_a_step_and_drift_that_turns_back():
    search = searched(40, {**dict.fromkeys(range(1, 30), 1.02), 30: 3}, 0)
    assert (search.steps, search.drifts) == ([(29, 30)], [(0, 29)])
    hill = searched(41, {place: 1.03 if place <= 20 else 1 / 1.03 for place in range(1, 41)}, 0)
    assert (hill.steps, sorted(hill.changes[pair] > 0 for pair in hill.drifts)) == ([], [False, True])


class Mixes(Noisy):
    def __init__(self, effects, needs, broken, seed):
        super().__init__(seed)
        self.effects, self.needs, self.broken = effects, needs, broken

    def truth(self, moved):
        assert all(self.needs[name] <= moved for name in moved)
        self.built.add(moved)
        return math.log(1 + sum(added for names, added in self.effects.items() if set(names) <= moved))

    def change(self, moved, cut):
        return None if self.broken(moved) else self.gauged(moved, self.truth(moved), cut)

    def confirm(self, moved):
        return self.judged(self.truth(moved), 0.02).verdict == "slower"


NAMES = [f"p{number:02}" for number in range(24)]


def blamed(effects, seed, needs=None, broken=lambda moved: False):
    """`effects` maps the packages of each cause to the time that it adds."""
    needs = {name: frozenset({name, *(needs or {}).get(name, ())}) for name in NAMES}
    search = CulpritSearch(Mixes(effects, needs, broken, seed), needs, math.log(1.02))
    search.run(frozenset(NAMES))
    return sorted(tuple(sorted(name for unit in units for name in unit)) for units in search.culprits), search


@seeded
@given(st.permutations(NAMES), st.lists(st.tuples(st.integers(1, 3), st.floats(0.3, 9)), min_size=1, max_size=3))
def test_independent_and_interacting_culprits(names, causes):
    supply = iter(names)
    effects = {tuple(sorted(itertools.islice(supply, size))): added for size, added in causes}
    found, search = blamed(effects, len(causes))
    assert found == sorted(effects)
    assert search.sampler.truth(search.rest()) == 0


@pytest.mark.parametrize("name", NAMES)
def test_one_culprit_among_24_takes_at_most_seven_mixes(name):
    found, search = blamed({(name,): 16}, 1)
    assert found == [(name,)]
    assert len(search.sampler.built - {frozenset(NAMES)}) <= 7


def test_a_slowdown_just_beyond_the_threshold_does_not_bring_in_a_bystander():
    needs = {name: frozenset({name}) for name in NAMES}
    mixes = Mixes({("p09",): 0.097, ("p02",): 0.01}, needs, lambda moved: False, 0)
    mixes.change = lambda moved, cut: mixes.truth(moved)
    search = CulpritSearch(mixes, needs, CUT)
    search.run(frozenset(NAMES))
    assert search.culprits == [[{"p09"}]]


def test_requirements_tie_packages_together():
    # One that merely needs the culprit is innocent, and is held back with it.
    found, search = blamed({("p20",): 2}, 0, {"p03": ["p20"]})
    assert (found, set(NAMES) - search.rest()) == ([("p20",)], {"p03", "p20"})
    assert blamed({("p20",): 2}, 0, {"p03": ["p20"], "p20": ["p03"]})[0] == [("p03", "p20")]


def test_packages_whose_mixes_do_not_run_are_named_together():
    found, _ = blamed({("p06",): 2}, 0, broken=lambda moved: ("p05" in moved) != ("p06" in moved))
    assert found == [("p05", "p06")]


def test_small_independent_culprits_are_not_called_slow_only_together():
    assert blamed({(name,): 0.07 for name in NAMES[::4]}, 0)[0][:2] == [("p00",), ("p04",)]
