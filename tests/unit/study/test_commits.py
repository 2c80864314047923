"""The search over commits, on made-up histories with replayed timings."""

import itertools
import math
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support.histories import BROKEN, SIXTY, ancestors

from bumpbench.api.inputs import read_benchmarks
from bumpbench.matrix.model import Cell
from bumpbench.options import BenchmarkOptions
from bumpbench.reports.view.histories import history_block
from bumpbench.study.answers import Recipe
from bumpbench.study.measure.workers import OutOfTime
from bumpbench.study.model import TIME
from bumpbench.study.search.commits import CommitRange, follow_commits
from bumpbench.study.search.recipes import reading_options
from bumpbench.study.stats.error_budget import ErrorBudget
from bumpbench.study.stats.method2 import judge
from bumpbench.study.stats.sequential import Evidence
from bumpbench.study.store.traces import PackageTrace

FIRST, LAST = next(iter(SIXTY)), list(SIXTY)[-1]


class Replayed:
    """Both the repository and the sampler. A commit costs the product of the `slow` ones among its ancestors."""

    benchmark, metric, edit_core = "work", TIME, ()

    def __init__(self, slow, broken=BROKEN, most=math.inf, graph=SIXTY):
        self.slow, self.broken, self.most, self.graph = slow, broken, most, graph
        self.built, self.rounds, self.verdicts, self.chance = set(), {}, {}, random.Random(0)

    def parents(self, first, last):
        between = ancestors(last, self.graph) - ancestors(first, self.graph)
        return {commit: parents for commit, parents in self.graph.items() if commit in between}

    def edits(self, first, last):
        return {commit: ["src/toy/core.py" if commit in self.edit_core else "README.md"] for commit in self.graph}

    def traces(self, package):
        return [PackageTrace(files=("core.py",))]

    def fork_point(self, first, last):
        return max(ancestors(first, self.graph) & ancestors(last, self.graph), key=list(self.graph).index)

    def subject_and_date(self, commit):
        return f"Subject of {commit}", "2026-01-01"

    def link(self, commit):
        return None

    def working(self, cells):
        if len(self.built | {cell.id for cell in cells}) > self.most:
            raise OutOfTime
        self.built |= {cell.id for cell in cells}
        return [cell.id not in self.broken for cell in cells]

    def trouble(self, cell):
        return "failed: it does not import" if cell in self.broken else None

    def packages(self, cell):
        return {"toy": cell}

    def _round(self, old, new):
        assert not {old, new} & set(self.broken)
        old, new = (math.prod(self.slow.get(each, 1) for each in ancestors(end, self.graph)) for end in (old, new))
        return math.log(new / old) + self.chance.gauss(0, 0.02)

    def measure_quickly(self, cells, rounds=2):
        for pair in itertools.pairwise(cells):
            made = self.rounds.setdefault(pair, [])
            made += [self._round(*pair) for _ in range(rounds - len(made))]

    def quick_changes(self, old, new, cut):
        return self.rounds[old, new]

    def output(self, old, new):
        return "same"

    def judgement(self, old, new):
        return self.verdicts.get((old, new))

    def compare(self, old, new):
        changes = [self._round(old, new) for _ in range(20)]
        found = judge([Evidence(each, each) for each in changes], 0.1, ErrorBudget(speeds=1, method=2).for_speed())
        return self.verdicts.setdefault((old, new), found)


def search(replayed, ends=(FIRST, LAST)):
    kept = []
    commits = CommitRange(replayed, "toy", "/repo", replayed, ends, lambda each: Cell(each, {}), math.log(1.1))
    follow_commits(commits, kept.append)
    (history,) = kept
    return history


@pytest.mark.parametrize("guilty", list(SIXTY)[1:])
def test_any_of_sixty_commits_is_found_in_fourteen_environments(guilty):
    replayed = Replayed({guilty: 1.5})
    (step,) = search(replayed).steps
    assert len(replayed.built) <= 14
    if guilty in BROKEN or SIXTY[guilty][0] in BROKEN:
        assert {*step.between, step.after} == {*BROKEN, step.after} and guilty in (*step.between, step.after)
    else:
        assert (step.after, step.between, step.commit.subject) == (guilty, (), f"Subject of {guilty}")
        assert step.before in SIXTY[guilty] and step.cost_ratio == pytest.approx(1.5, rel=0.05)


@pytest.mark.parametrize(("guilty", "most"), [("c40", 6), ("c200", 6), ("c133", 13)])
def test_commits_that_edit_what_ran_are_built_first_and_any_other_is_still_found(guilty, most):
    graph = {f"c{n}": (f"c{n - 1}",) if n else () for n in range(256)}
    blind, led = (Replayed({guilty: 1.5}, broken=(), graph=graph) for _ in range(2))
    led.edit_core = ("c40", "c200")
    for each in (blind, led):
        assert [step.after for step in search(each, ("c0", "c255")).steps] == [guilty]
    assert len(led.built) <= most and len(blind.built) >= 9


def test_two_steps_are_both_found():
    assert [step.after for step in search(Replayed({"m05": 2, "b04": 2})).steps] == ["m05", "b04"]


def test_a_slowdown_spread_over_all_commits_names_none():
    history = search(Replayed(dict.fromkeys(SIXTY, 1.005), broken=()))
    assert (history.steps, "no single commit" in history.problem) == ((), True)


def test_a_search_that_runs_out_of_time_gives_the_range_that_is_left():
    history = search(Replayed({"m07": 1.5}, most=4))
    lead = history.lead
    assert (history.steps, "budget" in history.problem) == ((), True)
    assert "m07" in ancestors(lead.after) - ancestors(lead.before) and lead.suspects < 20


def test_a_gain_on_the_first_ends_own_branch_is_said_to_be_there():
    graph = {"a": (), "fix": ("a",), "patch": ("fix",), "b": ("a",), "minor": ("b",)}
    history = search(Replayed({"fix": 0.5}, graph=graph), ("patch", "minor"))
    assert ([(step.after, step.verdict) for step in history.steps], history.on_branch) == ([("fix", "faster")], True)


def test_an_end_that_does_not_run_is_named():
    assert f"commit {LAST}, an end of the range" in search(Replayed({}, broken=[LAST])).problem


def shown(history):
    return history_block(replace(history, recipe=Recipe(())), SimpleNamespace(threshold=0.1, machine={}))


def test_the_last_of_several_suspects_is_not_shown_as_the_guilty_one():
    history = search(Replayed({min(BROKEN): 1.5}))
    parts, count = shown(history).parts, len(BROKEN) + 1
    assert parts[1].rows[0][2] == f"one of {count} commits"
    assert "since one of toy commits" in parts[-1].text.splitlines()[0]


@pytest.mark.parametrize("each", [1, 1.02])
def test_what_the_commit_leaves_of_the_slowdown_is_said(each):
    sentence = shown(search(Replayed(dict.fromkeys(SIXTY, each) | {"m05": 2}, broken=()))).sentence
    assert "commit m05" in sentence and ("confirmed for the rest" in sentence) == (each > 1)


def test_the_command_for_the_tracker_reads_the_same_figures():
    def command(metric):
        return read_benchmarks(BenchmarkOptions(command=["true"], metric=[metric], output="sum (.*)"))[0]

    first = command(r"speed[rows/s]=Speed: (\S+)")
    words = list(reading_options(first))
    assert (words[0], command(words[1]), words[2:]) == ("--metric", first, ["--output", "sum (.*)"])
