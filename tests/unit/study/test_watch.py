"""What `watch` raises over many nights, by seeded simulation."""

from dataclasses import replace

import pytest
from support import ROOT
from support.findings import SAME, made
from support.nights import Simulation

from bumpbench.matrix.errors import BadInput
from bumpbench.reports.view.nights import advice_table, conclusion
from bumpbench.study.model import CellState, Comparison, Findings, Result, SuiteCount
from bumpbench.study.results import gate
from bumpbench.study.results.accepted import accepting
from bumpbench.study.watch.alerts import Outcome, Tonight, Watcher
from bumpbench.study.watch.folder import HistoryFolder
from bumpbench.study.watch.model import Night, exit_status, is_intact, open_findings
from bumpbench.study.watch.outcomes import outcome_of
from bumpbench.study.watch.trends import advice, trends


def events(night):
    return [(event.what, dict(event.releases or event.finding.releases)) for event in night.events]


def test_a_year_of_fifty_unchanged_benchmarks_has_at_most_one_false_alert():
    """There is a new release every night, so every night is measured."""
    names = [f"time_{number}" for number in range(50)]
    years = [Simulation(names, spreads=(0.003, 0.02, 0.1, 0.3), seed=seed) for seed in range(2)]
    alerts = sum(exit_status(year.night(f"2.{day}"), True, False) == 1 for year in years for day in range(365))
    assert alerts <= len(years)


def test_a_night_that_rules_nothing_out_clears_no_release():
    night = Simulation(["a"], lambda benchmark, release: 1 / float(release), spreads=(0.5,), rounds=3).night("1.5")
    assert ([(each.verdict, each.looks_slower) for each in night.points], night.cleared) == (
        [("inconclusive", False)],
        (),
    )


def test_one_wrong_run_raises_nothing():
    costs = iter([3, 1])  # the first run's two sides; all later ones cost the same
    year = Simulation(["a"], lambda benchmark, release: next(costs, 1))
    assert (events(year.night("1.1")), year.suspected) == ([], 1)


def test_a_slowdown_is_raised_once_then_when_it_grows_and_its_fix_is_announced():
    costs = {"1.2": 1.5, "1.3": 1.5, "1.4": 3}
    year = Simulation(["a", "b"], lambda benchmark, release: costs.get(release, 1) if benchmark == "a" else 1)
    nights = [year.night(f"1.{minor}") for minor in range(1, 6)]
    expected = [[], [("new", {"toy": "1.2"})], [], [("grew", {"toy": "1.4"})], [("fixed", {"toy": "1.5"})]]
    assert list(map(events, nights)) == expected
    assert [exit_status(night, True, False) for night in nights] == [0, 1, 0, 1, 0]
    assert [len(open_findings(nights[:count])) for count in range(1, 6)] == [0, 1, 1, 1, 0]
    assert [[each.safe for each in advice(nights[:count])] for count in (1, 4, 5)] == [["1.1"], ["1.1"], ["1.5"]]


def test_another_machine_neither_grows_nor_fixes_a_slowdown():
    year = Simulation(["a"], lambda benchmark, release: 1 if release == "1.0" else ratio)
    seen = []
    for release, ratio in (("1.1", 1.5), ("1.2", 3), ("1.1", 1)):  # noqa: B007
        seen += events(year.night(release))
    assert (seen, len(open_findings(year.nights))) == ([("new", {"toy": "1.1"})], 1)


def test_taking_the_slow_release_closes_the_finding_and_is_no_fix():
    year = Simulation(["a"], lambda benchmark, release: 2 if release == "1.1" else 1)
    year.night("1.1")
    year.cost = lambda benchmark, release: 1
    assert [event.what for event in year.night("1.2", pinned="1.1").events] == ["closed"]


def test_small_steps_are_creep_and_one_step_is_not():
    costs = {"creeps": lambda day: 1.002**day, "steps": lambda day: 1.2 if day > 30 else 1, "flat": lambda day: 1}
    year = Simulation(list(costs), lambda benchmark, release: costs[benchmark](int(release[2:])))
    for day in range(1, 61):
        year.night(f"1.{day}")
    assert [trend.benchmark for trend in trends(year.nights) if trend.creep] == ["creeps"]
    year.night("1.61", edition="second")
    assert not any(trend.creep for trend in trends(year.nights))


def test_a_history_reads_back_and_refuses_damage_and_a_newer_format(tmp_path):
    history, night = HistoryFolder(tmp_path), Simulation(["a"], lambda benchmark, release: float(release)).night("2.0")
    history.create()
    nights = [night, replace(night, day="1999-01-01")]  # a clock that went back keeps its place
    for each in nights:
        history.add(each)
    assert history.nights() == nights
    (tmp_path / "nights/000003-torn.json").write_text("{")
    with pytest.raises(BadInput, match=r"000003-torn\.json is damaged"):
        history.nights()
    (tmp_path / "history.json").write_text('{"history_format": 2}')
    with pytest.raises(BadInput, match="has format 2"):
        history.nights()


@pytest.mark.parametrize(("toy", "cleared"), [("1.1", ("gear",)), ("1.2", ())])
def test_a_release_that_may_have_taken_over_a_known_slowdown_is_not_safe(toy, cleared):
    year = Simulation(["a"], lambda benchmark, release: 1 if release == "1.0" else 2)
    blank = replace(year.night("1.1"), events=())
    versions = {"toy": ("1.0", toy), "gear": ("1.0", "1.1")}
    tonight = Tonight("2026-01-02", {"": versions}, {"": {"toy": f"=={toy}", "gear": "==1.1"}})
    assert Watcher(year.nights, tonight, year).night(blank).cleared == cleared


def test_a_history_of_format_1_opens_with_the_same_findings():
    nights = HistoryFolder(ROOT / "tests/golden/history-1").nights()
    expected = [[], [("new", {"pump": "1.2"})], [("grew", {"pump": "1.3"})], [], [], [("fixed", {"pump": "1.6"})]]
    assert list(map(events, nights)) == expected
    assert [exit_status(night, True, False) for night in nights] == [0, 1, 1, 0, 0, 0]
    known = open_findings(nights[:-1])
    assert {key: round(each.ratio) for key, each in known.items()} == {("slower", "", "time_pump", "time"): 12}
    assert [[each.safe for each in advice(nights[:count])] for count in (5, 6)] == [["1.1"], ["1.6"]]
    assert not open_findings(nights)


@pytest.mark.parametrize("second", [Outcome(problems=["a was not judged (the budget ran out)"]), Outcome()])
def test_a_suspect_that_the_second_run_could_not_judge_is_not_green(second):
    year = Simulation(["a"], lambda benchmark, release: float(release))
    first = year.run
    year.run = lambda only=(), blame=False, *rest: second if blame else first()
    night = year.night("2.0")
    assert (exit_status(night, True, False), night.settled, night.cleared) == (3, False, ())
    assert "a second run neither confirmed nor cleared it" in night.problems[0]


def test_a_deleted_night_is_noticed_and_its_finding_raised_again():
    year = Simulation(["a"], lambda benchmark, release: {"1.0": 1, "1.1": 2, "1.2": 4}[release])
    for release in ("1.1", "1.2", "1.2"):
        year.night(release)
    assert is_intact(year.nights)
    del year.nights[1]
    assert not is_intact(year.nights)
    assert events(year.night("1.2")) == [("grew", {"toy": "1.2"})]


@pytest.mark.parametrize(
    ("outcome", "not_slower", "limit"),
    [
        (("inconclusive", 1.0, 0.99, 1.01), False, None),
        (("inconclusive", 0.95, 0.9, 1.01), True, None),
        (("inconclusive", 21.0, 0.9, 90.0), False, None),
        (("inconclusive", 1.0, None, None), False, None),
        (("slower", 1.19, 1.05, 1.35), False, 1.1),
        (("slower", 1.19, 1.05, 1.35), False, 1.2),
        (("slower", 1.19, 1.05, 1.35), False, 1.4),
    ],
)
def test_a_first_night_ends_as_its_run_would(outcome, not_slower, limit):
    verdict, *figures = outcome
    cells = tuple(CellState(side, {"v": side}, "ok") for side in ("old", "new"))
    results = tuple(Result(cell.id, "a", "time", "ok", value=1.0) for cell in cells)
    compared = Comparison("a", "time", "old", "new", *figures, 6, verdict, "same", 1, 1, "", "", not_slower=not_slower)
    found = Findings("", "", "venv", {}, "", ("v",), "v", (("old", "new"),), 0.02, 0.1, cells, results, (compared,), 1)
    found = accepting(found, {"a": limit} if limit else {})
    year = Simulation(["a"])
    year.run = lambda *arguments: outcome_of(found, False)
    night = year.night("1.1")
    for strict in (False, True):
        assert exit_status(night, True, strict) == gate.exit_status(found, True, strict=strict)


@pytest.mark.parametrize(
    ("outcomes", "fields", "cleared", "statuses", "words"),
    [
        ([SAME, SAME], {}, ("gear", "toy"), (0, 0), "Nothing new in 2 comparisons."),
        ([SAME, SAME], {"exercised": {"gear": (), "toy": ("a",)}}, ("toy",), (0, 0), "Not exercised: gear."),
        ([SAME, SAME], {"exercised": {"gear": (), "toy": ()}}, (), (0, 3), "Not exercised: gear and toy."),
        (
            [SAME, ("inconclusive", 1.0, 0.7, 1.4)],
            {"exercised": {"gear": ("b",), "toy": ("a",)}},
            ("toy",),
            (3, 3),
            "Cannot tell: the geometric mean has not ruled out its threshold; "
            "b has not ruled out five times its threshold.",
        ),
        ([], {"tests": SuiteCount(9, 9, 0)}, (), (0, 3), "Not exercised: gear and toy."),
        ([SAME], {"tests": SuiteCount(9, 9, 1, ("x",))}, (), (1, 1), "does not run with the newest versions."),
    ],
)
def test_only_what_ran_a_release_can_call_it_safe(outcomes, fields, cleared, statuses, words):
    benchmarks = {name: (["ok", "ok"], [each]) for name, each in zip("ab", outcomes, strict=False)}
    runs = Simulation([])
    runs.run = lambda *_: outcome_of(replace(made(["ok", "ok"], benchmarks), **fields), False)
    tonight = Tonight("2026-01-02", {"": dict.fromkeys(("gear", "toy"), ("1.0", "1.1"))}, {"": {}})
    night = Watcher([], tonight, runs).night(Night(tonight.day, "", "", "", ""))
    assert (night.cleared, exit_status(night, True, False), exit_status(night, True, True)) == (cleared, *statuses)
    assert conclusion([night]).endswith(words)
    rows = advice_table([night]).rows
    assert {row[0] for row in rows if row[3] == "1.1"} == set(cleared)
    assert {row[0] for row in rows if row[4].startswith("not exercised")} == set(night.unexercised)
