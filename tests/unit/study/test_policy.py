"""What is measured next, and how benchmarks and test suites share the time."""

import math
from functools import partial

import pytest
from support.simulation import Simulation, Work

from bumpbench.study.measure import policy
from bumpbench.study.measure.policy import Bid, Rank
from bumpbench.study.results.gate import exit_status


class Suite:
    """Uses all the time that it is given, until it has had what it `needs`. It cannot work in less than `least`."""

    def __init__(self, run, needs=math.inf, least=0.5, rank=Rank.OPEN, into=None):
        self.run, self.needs, self.least, self.rank, self.spent = run, needs, least, rank, 0.0
        into.append(self)

    def bid(self, seconds_left):
        left = self.needs - self.spent
        return Bid(self.rank, left, left) if left > 1e-9 and seconds_left >= self.least else None

    def work(self, deadline):
        seconds = min(deadline - self.run.now, self.needs - self.spent)
        self.spent, self.run.now = self.spent + seconds, self.run.now + seconds


def beside(benchmarks, budget, *suites):
    made = []
    return Simulation(benchmarks, budget, suites=[partial(Suite, **each, into=made) for each in suites]), made


def test_a_lone_suite_gets_the_whole_budget_and_the_run_stops_once_it_has_its_answer():
    (endless, (first,)), (quick, _) = beside({}, 60, {}), beside({}, 60, {"needs": 7})
    assert (first.spent, endless.cut_short) == (pytest.approx(60), True)
    assert (quick.now, quick.cut_short) == (pytest.approx(7), False)


@pytest.mark.parametrize("rank", [Rank.SUSPECT, Rank.OPEN])
def test_a_suite_that_would_take_all_the_time_leaves_the_benchmarks_their_half(rank):
    done, (suite,) = beside({"noisy": Work(process_noise=0.3)}, 60, {"rank": rank})
    assert suite.spent == pytest.approx(30, abs=2) and done.found["noisy"].rounds > 20


def test_what_one_party_does_not_need_goes_to_the_others():
    done, (short, long) = beside({"quiet": Work()}, 90, {"needs": 5}, {})
    assert (done.words, short.spent, long.spent > 70) == ({"quiet": "same"}, pytest.approx(5), True)


def test_a_suite_that_needs_more_than_its_part_gets_it_once_the_benchmarks_are_done():
    _, (suite,) = beside({"quiet": Work()}, 60, {"needs": 45, "least": 40})
    assert suite.spent == pytest.approx(45)


def test_the_measuring_stops_at_red_only_where_a_search_is_waiting():
    suite = {"slow": Work(ratio=2), "noisy": Work(process_noise=0.3)}
    waiting, table = (Simulation(suite, 60, until_red=each) for each in (True, False))
    assert (waiting.words["slow"], waiting.cut_short, waiting.now < 15, table.now > 55) == ("slower", True, True, True)


def test_what_stands_before_green_comes_before_a_cheaper_verdict_unless_green_is_out_of_reach():
    verdict, bound = Bid(Rank.UNDECIDED, 1, 5), Bid(Rank.OPEN, 1, 8)
    assert policy.choose([verdict, bound], 10, 0) == [1]
    assert policy.choose([verdict, bound, bound], 10, 0) == [0]
    assert policy.choose([verdict, bound], 20, 0) == [1, 0]


def test_a_noisy_suite_is_green_long_before_its_benchmarks_have_verdicts():
    suite = {f"b{n}": Work(process_noise=0.02, seconds=0.02, start=0.3) for n in range(20)}
    runs = [Simulation(suite, 80, seed=seed) for seed in range(3)]
    assert [exit_status(done.findings, check=True) for done in runs] == [0, 0, 0]
    assert all(list(done.words.values()).count("inconclusive") > 10 for done in runs)
