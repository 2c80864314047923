"""The engine, with a simulated clock and simulated processes."""

import statistics
from itertools import pairwise

import pytest
from support.simulation import Simulation, Work

from bumpbench.study.measure import policy
from bumpbench.study.model import NO_TIME
from bumpbench.study.results.gate import exit_status

CLEARED = ("same", "not slower")
LONG = {"seconds": 1.0, "call_noise": 0.02, "process_noise": 0.007}


def rounds_of(done, name):
    return [done.ledger.rounds[number] for number in done.ledger.shared_rounds("old", "new", name)]


def test_large_changes_are_settled_although_the_budget_ends_before_the_trials_do():
    done = Simulation({f"b{n}": Work(ratio=10 if n == 3 else 1, start=0.3) for n in range(90)}, budget=15)
    assert done.words["b3"] == "slower"
    assert done.ledger.check("new", "b89").reason == NO_TIME


def test_suspects_are_found_among_many():
    done = Simulation({f"b{n}": Work(ratio=10 if n % 20 == 7 else 1) for n in range(60)}, budget=20)
    assert [name for name, word in done.words.items() if word == "slower"] == ["b7", "b27", "b47"]


def test_slow_benchmarks_leave_the_quick_ones_time_for_their_answers():
    suite = {f"b{n}": Work(start=9 if n > 20 and n % 4 == 0 else 0.01) for n in range(60)}
    done = Simulation(suite, budget=150, threshold=0.05)
    assert {done.words[name] for name, work in suite.items() if work.start < 1} == {"same"}


@pytest.mark.parametrize("process", [0, 2], ids=["in its trial", "in a later round"])
def test_a_benchmark_that_hangs_fails_and_starves_no_other(process):
    done = Simulation({"hangs": Work(hangs_from=process), "fine": Work()}, budget=60)
    check = done.ledger.check("new", "hangs")
    assert (done.words["fine"], check.status, "no answer within" in check.reason) == ("same", "failed", True)
    assert done.now <= 60.01


def test_a_trial_that_ran_out_of_time_is_not_repeated_before_the_cases_of_a_grid_are_tried():
    suite = {f"heavy{n}": Work(start=500) for n in range(2)} | {f"grid[{n}]": Work(start=0.8) for n in range(60)}
    done = Simulation(suite | {f"other{n}": Work(start=0.01) for n in range(40)}, budget=170, import_seconds=5)
    assert all(done.ledger.runs("new", f"grid[{n}]") for n in range(60))


def test_a_slow_start_gets_a_second_try_when_the_others_are_done():
    done = Simulation({"slow": Work(start=50, ratio=2), "fine": Work()}, budget=140)
    assert done.words["fine"] == "same"
    assert done.ledger.runs("new", "slow")


def test_what_the_budget_never_reached_is_recorded():
    done = Simulation({f"b{n}": Work(start=4) for n in range(5)}, budget=3)
    assert done.cut_short
    assert {done.ledger.check("new", name).reason for name in done.suite} == {NO_TIME}


def test_hopeless_comparisons_give_way_to_one_that_can_be_answered():
    suite = {f"hopeless{n}": Work(process_noise=0.15, start=0.5) for n in range(6)}
    done = Simulation(suite | {"open": Work(process_noise=0.015, start=0.5)}, budget=70)
    assert done.words["open"] in CLEARED


def test_a_budget_is_kept_and_used_up():
    done = Simulation({"noisy": Work(process_noise=0.3), "quiet": Work()}, budget=20)
    assert done.cut_short
    assert 19 < done.now <= 20.01


def test_without_a_budget_an_open_comparison_ends():
    done = Simulation({"noisy": Work(process_noise=0.5, start=3)})
    assert (done.found["noisy"].rounds, done.cut_short) == (policy.MAX_ROUNDS + 1, False)


def test_measuring_stops_at_not_slower_but_a_clear_speed_up_goes_on_to_faster():
    noisy = {"process_noise": 0.015}
    done = Simulation({"little": Work(ratio=0.985, **noisy), "much": Work(ratio=0.95, **noisy)}, budget=300)
    assert done.words == {"little": "not slower", "much": "faster"}
    assert (done.found["little"].verdict, done.cut_short) == ("inconclusive", False)
    assert exit_status(done.findings, check=True, strict=True) == 0


def test_rounds_are_longer_where_starts_are_slow_or_calls_are_noisy():
    def length(**work):
        done = Simulation({"f": Work(ratio=1.02, seconds=0.002, **work)}, budget=60)
        return statistics.median(each.wall for each in rounds_of(done, "f")[3:])

    quick = length(start=0.05, call_noise=0.1, process_noise=0.02)
    assert length(start=1, call_noise=0.1, process_noise=0.02) > 2 * quick
    assert length(start=1, call_noise=0.005, process_noise=0.02) < 1.5 * quick


@pytest.mark.parametrize(("ratio", "alone"), [(1, 1.55), (1, 1.08), (1.65, 1.3), (1.3, 1)])
def test_where_the_control_disagrees_the_plain_way_decides(ratio, alone):
    done = Simulation({"f": Work(ratio=ratio, ratio_alone=alone, waits=True)}, budget=120)
    found = done.found["f"]
    assert (found.cost_ratio, found.word) == (pytest.approx(alone, rel=0.02), "slower" if alone > 1 else "same")
    assert "measured the plain way" in found.notes[0]


class MissedByOneControl(Work):
    controls = 0

    def pace(self, process):
        usual = super().pace(process)

        def seconds(way, turn):
            is_new_alone = way == "run" and process.cell != "old"
            self.controls += is_new_alone and not turn
            return usual(way, turn) * (1.4 if is_new_alone and self.controls != 2 else 1)

        return seconds


def test_one_control_that_misses_a_slowdown_does_not_overrule_the_others():
    assert Simulation({"f": MissedByOneControl()}, budget=120).words["f"] == "slower"


def test_nothing_is_cleared_without_a_control_that_agrees():
    for budget in (0.5, 1, 1.5, 2, 3, 4, 6):
        done = Simulation({"f": Work(ratio_alone=1.5)}, budget=budget, threshold=0.1)
        assert not done.found["f"].not_slower
        assert exit_status(done.findings, check=True, strict=True)


def test_one_slow_process_in_seven_is_missed_in_at_most_a_tenth_of_all_runs():
    words = [Simulation({"f": Work(slow_processes=1 / 7)}, budget=5, seed=seed).words["f"] for seed in range(120)]
    # The rate is (6/7)^16, or 8.5%. This allows for the luck of 120 runs.
    assert sum(word in CLEARED for word in words) <= 16


def test_a_process_that_cannot_be_forked_runs_one_benchmark_after_another():
    done = Simulation({f"b{n}": Work() for n in range(10)}, budget=180, import_seconds=8, forkable=False)
    assert set(done.words.values()) == {"same"}
    assert done.imports < 2 * 20


def test_that_holds_on_a_gpu_too_where_the_sides_run_apart():
    done = Simulation({f"b{n}": Work(gpu=True) for n in range(10)}, budget=300, import_seconds=8, forkable=False)
    assert set(done.words.values()) == {"same"}
    assert {each.schedule for each in done.found.values()} == {"processes"}


def test_a_change_in_a_shared_process_counts_only_if_its_own_process_shows_it():
    suite = {"first": Work(), "disturbed": Work(ratio_shared=1.5), "slower": Work(ratio=1.2)}
    done = Simulation(suite, budget=180, import_seconds=2, forkable=False)
    assert done.words == {"first": "same", "disturbed": "same", "slower": "slower"}
    assert sum(not each.shared_process for each in rounds_of(done, "slower")) >= 2


def test_a_hundred_cells_get_figures_for_as_many_as_fit():
    done = Simulation({"f": Work(seconds=0.0004, start=0.3)}, budget=4, cells=100)
    figures = [each for each in done.findings.results if each.metric == "time" and each.value]
    assert 20 < len(figures) < 100


def test_an_accepted_slowdown_is_measured_until_its_interval_is_within_the_limit():
    done = Simulation({"f": Work(ratio=1.18, process_noise=0.015)}, budget=120, accept={"f": 1.2})
    assert done.found["f"].accepted
    assert done.found["f"].high <= 1.2


@pytest.mark.parametrize("budget", [40, 170, None])
def test_progress_moves_before_any_benchmark_is_done_and_the_time_left_does_not_jump(budget):
    done = Simulation({f"b{n}": Work(process_noise=0.02, start=0.3) for n in range(6)}, budget=budget)
    stages, shares, totals, left = zip(*done.state.progress.lines[:-1], strict=True)
    assert (set(stages), set(totals)) == ({"Measuring"}, {1})
    assert all(before <= after < 1 for before, after in pairwise(shares))
    assert 0.1 < shares[len(shares) // 2] < 0.8 and shares[-1] > 0.7
    known = [each for each in left if each]
    assert max(known) <= (budget or 100)
    assert all(abs(after - before) < 3 + 0.3 * before for before, after in pairwise(known))


def test_long_calls_are_judged_in_slices_and_keep_their_own_level():
    done = Simulation({"long": Work(ratio=1.04, **LONG)}, budget=60)
    found = done.found["long"]
    assert (found.verdict, found.schedule) == ("slower", "slices")
    assert (found.cost_ratio, found.baseline_value) == (pytest.approx(1.04, abs=0.015), pytest.approx(1, abs=0.1))


@pytest.mark.parametrize("kind", ["waits", "gpu"])
def test_slices_are_used_only_where_they_are_valid(kind):
    assert not any(each.sliced for each in Simulation({"long": Work(**LONG, **{kind: True})}, budget=40).ledger.rounds)


def test_slices_that_change_the_ratio_give_no_verdict():
    done = Simulation({"long": Work(ratio_sliced=1.5, **LONG)}, budget=60)
    assert any(each.sliced for each in done.ledger.rounds)
    assert done.words["long"] != "slower"
