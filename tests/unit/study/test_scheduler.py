"""The scheduler, with a simulated clock and simulated trials and rounds."""

import math
import random
import statistics
import time
from dataclasses import dataclass

import pytest

from bumpbench.matrix.model import Benchmark, Cell, Matrix
from bumpbench.study.measure import scheduler
from bumpbench.study.measure.state import RunState
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.workers import NO_TIME, OutOfTime
from bumpbench.study.model import TIME
from bumpbench.study.progress import Progress
from bumpbench.study.store.folder import RunFolder
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.store.records import Activity, CellRecord, Round, RoundSide, Session, Trial

SIDES = ("old", "new")
BUSY = Activity(500, 0, 500)


@dataclass
class Work:
    """A benchmark, and what the machine does to it."""

    ratio: float = 1.0
    seconds: float = 0.004
    start: float = 0.05
    switch: float = 0.0  # between turns
    noise: float = 0.003  # of a round
    noise_alone: float = 0.0  # of a call that is not sliced
    sliced_ratio: float | None = None
    sliced_level: float = 1.0
    activity: Activity = BUSY
    hangs_from_round: float = math.inf
    slow_in_round: int | None = None


class Simulation:
    def __init__(self, folder, monkeypatch, suite, budget):
        self.suite, self.now, self.chance, self.order = suite, 0.0, random.Random(0), []
        monkeypatch.setattr(time, "monotonic", lambda: self.now)
        monkeypatch.setattr(scheduler, "measure_round", self.measure_round)
        monkeypatch.setattr(scheduler.Tryout, "run", lambda tryout, cells: self.try_out(tryout, cells))
        cells = tuple(Cell(side, {"side": side}) for side in SIDES)
        matrix = Matrix("", "", {"side": SIDES}, cells, (), "side", budget=budget)
        self.state = state = RunState(matrix, RunFolder(folder), Ledger(), Progress())
        blank = dict.fromkeys(("title", "command", "started", "backend"), "") | {"machine": {}, "notes": ()}
        layout = {
            "axes": ("side",),
            "compare_axis": "side",
            "cells": {s: {"side": s} for s in SIDES},
            "groups": (SIDES,),
        }
        rules = {"threshold": 0.02, "memory_threshold": 0.1, "tolerances": {}, "fingerprints": {}}
        state.record(Session(fresh=True, method=2, **blank, **layout, **rules))
        for side in SIDES:
            state.record(CellRecord(id=side, status="ok", definition={}, packages={}, notes=()))
            state.built[side] = side
        state.tasks = [Task(name, Benchmark("builtin", name, name)) for name in suite]
        self.cut_short = scheduler.Scheduler(state, state.deadline).run([SIDES], state.tasks)

    def spend(self, seconds, deadline):
        if self.now + seconds > deadline:
            self.now = deadline
            raise OutOfTime("new")
        self.now += seconds

    def try_out(self, tryout, cells):
        work, name, deadline = self.suite[tryout.task.name], tryout.task.name, tryout.allotment.deadline
        for cell in cells:
            tryout.starting = cell, self.now
            self.spend(math.inf if cell == "new" and not work.hangs_from_round else work.start / 2, deadline)
            pace = {"seconds": work.seconds, "first_call": work.seconds, "start_seconds": work.start / 2}
            flags = {"threaded": False, "gpu": False, "single": False, "sliceable": True}
            memory = {"warm_calls": 0, "spike_after": 0, "peak_memory": 1, "available_memory": 10**9}
            self.state.record(Trial(cell=cell, benchmark=name, **pace, **flags, **memory))
        tryout.round = self.round(name, cells, 2, False, deadline)
        self.state.record(tryout.round)

    def measure_round(self, cells, task, how, outputs, deadline, processes):
        return self.round(task.name, cells, how.turns, how.sliced, deadline)

    def round(self, name, cells, turns, sliced, deadline):
        work, start = self.suite[name], self.now
        if "new" in cells and self.order.count(name) >= work.hangs_from_round:
            self.spend(math.inf, deadline)
        ratio = (sliced and work.sliced_ratio) or work.ratio
        ratio *= 5 if self.order.count(name) == work.slow_in_round else 1
        level, noise = (work.sliced_level, 0) if sliced else (1, work.noise_alone)
        factors = {"old": level, "new": level * ratio * math.exp(self.chance.gauss(0, work.noise))}
        sides = {
            side: RoundSide(
                calls=1,
                seconds=tuple(work.seconds * factor * math.exp(self.chance.gauss(0, noise)) for _ in range(turns)),
                waited=(0.0,) * turns,
                metrics={},
                activity=None if sliced else work.activity,
            )
            for side, factor in factors.items()
            if side in cells
        }
        self.spend(work.start + turns * work.switch + sum(sum(side.seconds) for side in sides.values()), deadline)
        self.order.append(name)
        return Round(benchmark=name, elapsed=self.now - start, schedule="slices" if sliced else "turns", cells=sides)

    def judgement(self, name):
        return self.state.ledger.judge(*SIDES, name, TIME)

    @property
    def sliced_rounds(self):
        return sum(each.sliced for each in self.state.ledger.rounds)


@pytest.fixture
def run(tmp_path, monkeypatch):
    return lambda suite, budget=None: Simulation(tmp_path, monkeypatch, suite, budget)


def test_every_benchmark_gets_a_figure_and_then_large_changes_are_settled_first(run):
    suite = {f"b{n}": Work(ratio=10 if n % 20 == 7 else 1) for n in range(60)}
    done = run(suite, budget=12)
    broad = done.order[: done.order.index("b59") + 1]
    assert list(dict.fromkeys(broad)) == list(suite)
    assert {name for name in suite if broad.count(name) > 1} <= {"b7", "b27", "b47"}
    assert [name for name in suite if done.judgement(name).verdict == "slower"] == ["b7", "b27", "b47"]


def test_a_large_change_is_found_although_the_budget_ends_before_the_trials_do(run):
    done = run({f"b{n}": Work(ratio=10 if n == 3 else 1, start=0.5) for n in range(60)}, budget=15)
    assert done.judgement("b3").verdict == "slower"
    assert done.state.ledger.check("new", "b59").reason == NO_TIME


def test_dear_benchmarks_leave_the_cheap_ones_time_for_an_interval(run):
    suite = {f"b{n}": Work(start=3 if n > 20 and n % 4 == 0 else 0.01) for n in range(100)}
    done = run(suite, budget=80)
    assert all(done.judgement(name).low for name, work in suite.items() if work.start < 1)


def test_a_benchmark_that_hangs_fails_and_starves_no_other(run):
    done = run({"hangs": Work(hangs_from_round=0), "fine": Work()}, budget=60)
    assert done.judgement("fine").verdict == "same"
    check = done.state.ledger.check("new", "hangs")
    assert (check.status, "although old answered" in check.reason) == ("failed", True)
    assert done.now <= 60


def test_a_hang_in_a_later_round_is_a_failure_too(run):
    done = run({"hangs": Work(hangs_from_round=2), "fine": Work()}, budget=60)
    assert (done.state.ledger.check("new", "hangs").status, done.judgement("fine").verdict) == ("failed", "same")


def test_a_slow_start_gets_a_second_try_when_the_others_are_done(run):
    done = run({"slow": Work(start=50, ratio=2), "fine": Work()}, budget=140)
    assert done.order[:7].count("fine") == 6
    assert done.state.ledger.runs("new", "slow")


def test_what_the_budget_never_reached_is_recorded(run):
    done = run({f"b{n}": Work(start=4) for n in range(5)}, budget=3)
    assert done.cut_short
    assert {done.state.ledger.check("new", name).reason for name in done.suite} == {NO_TIME}


def test_hopeless_comparisons_wait_for_those_that_can_be_settled(run):
    suite = {f"hopeless{n}": Work(noise=0.15, start=1) for n in range(6)}
    done = run(suite | {"open": Work(noise=0.012, start=1)}, budget=70)
    assert done.judgement("open").verdict == "same"
    assert done.order.count("open") > 70 / 7 / 1.4 or done.order.count("open") > done.order.count("hopeless0")


def test_a_budget_is_kept_and_used_up(run):
    done = run({"noisy": Work(noise=0.3), "quiet": Work()}, budget=20)
    assert done.cut_short
    assert 19 < done.now <= 20
    assert done.state.seconds_left == pytest.approx(20 - done.now)


def test_without_a_budget_an_undecided_comparison_ends_at_its_cap(run):
    done = run({"noisy": Work(noise=0.5, start=3)})
    assert (done.order.count("noisy"), done.cut_short) == (scheduler.MAX_ROUNDS, False)


LONG = {"seconds": 1.0, "noise_alone": 0.14, "noise": 0.009}


def test_a_cheap_start_buys_more_processes_although_the_calls_are_noisy(run):
    done = run({"f": Work(ratio=1.02, seconds=0.008, start=0.3, switch=0.001, noise_alone=0.07)}, budget=40)
    lengths = [each.elapsed for each in done.state.ledger.rounds[2:8]]
    assert 0.5 < statistics.median(lengths) < 2


def test_long_calls_on_a_noisy_machine_are_judged_in_slices_and_keep_their_own_level(run):
    done = run({"long": Work(ratio=1.04, sliced_level=1.4, **LONG)}, budget=40)
    ledger, found = done.state.ledger, done.judgement("long")
    assert (found.verdict, found.ratio) == ("slower", pytest.approx(1.04, abs=0.012))
    assert ledger.level("old", "long", TIME, ledger.shared_rounds(*SIDES, "long")) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("number", [0, 1], ids=["in a plain round", "in a sliced round"])
def test_one_slow_process_is_not_forgotten(run, number):
    done = run({"long": Work(slow_in_round=number, **LONG)}, budget=60)
    assert done.sliced_rounds > 6
    assert done.judgement("long").verdict == "inconclusive"


@pytest.mark.parametrize(
    "work",
    [
        Work(activity=Activity(500, 20, 480), **LONG),
        Work(activity=Activity(500, 0, 500, gpu=True), **LONG),
        Work(ratio=3, **LONG),
        Work(seconds=1.0),
    ],
    ids=["sleeps", "uses a GPU", "a large change", "a quiet machine"],
)
def test_slices_are_used_only_where_they_are_valid_and_needed(run, work):
    assert run({"long": work}, budget=40).sliced_rounds == 0


@pytest.mark.parametrize(
    "distortion",
    [{"sliced_level": 0.5, "sliced_ratio": 1.2}, {"sliced_level": 3, "sliced_ratio": 1.2}, {"sliced_ratio": 3}],
)
def test_slices_that_change_the_level_or_the_ratio_give_no_verdict(run, distortion):
    done = run({"long": Work(seconds=1.0, noise_alone=0.05, **distortion)}, budget=60)
    assert done.sliced_rounds
    assert done.judgement("long").verdict not in ("slower", "faster")
