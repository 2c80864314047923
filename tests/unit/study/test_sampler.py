"""A whole bisection against a scripted sampler, with no environment and no process."""

import math

from bumpbench.matrix.model import Cell
from bumpbench.study.measure.workers import OutOfTime
from bumpbench.study.model import TIME
from bumpbench.study.search.bisect import Line, follow
from bumpbench.study.stats.sequential import Judgement

RELEASES = [f"1.{minor}" for minor in range(9)]


class Scripted:
    benchmark, metric = "work", TIME

    def __init__(self, costs, broken=(), comparisons=math.inf):
        self.costs, self.broken, self.comparisons = dict(zip(RELEASES, costs, strict=True)), broken, comparisons

    def working(self, cells):
        return [cell.id not in self.broken for cell in cells]

    def trouble(self, cell):
        return "failed: it does not import" if cell in self.broken else None

    def packages(self, cell):
        return {"toy": cell}

    def measure_quickly(self, cells, rounds=2):
        assert not set(cells) & set(self.broken)

    def quick_changes(self, old, new, cut):
        return [math.log(self.costs[new] / self.costs[old])] * 2

    def output(self, old, new):
        return "same"

    def judgement(self, old, new):
        ratio = self.costs[new] / self.costs[old]
        return Judgement("slower" if ratio > 1.1 else "faster" if ratio < 0.9 else "same", "paired", 6, ratio)

    def compare(self, old, new):
        self.comparisons -= 1
        if self.comparisons < 0:
            raise OutOfTime
        return self.judgement(old, new)


def history(sampler):
    kept, cells = [], [Cell(release, {"toy": release}) for release in RELEASES]
    follow(Line(sampler, "toy", RELEASES, cells, math.log(1.1)), dict.fromkeys(RELEASES, False), False, kept.append)
    (found,) = kept
    return found


def test_a_step_is_named_with_the_release_that_could_not_run():
    (step,) = history(Scripted([1] * 5 + [2] * 4, broken=["1.4"])).steps
    assert (step.before, step.after, step.between, step.cost_ratio) == ("1.3", "1.5", ("1.4",), 2)


def test_a_search_that_runs_out_of_time_keeps_what_it_found():
    found = history(Scripted([1, 1, 2, 2, 2, 2, 4, 4, 4], comparisons=1))
    assert [step.after for step in found.steps] == ["1.2"]
    assert "budget" in found.problem
