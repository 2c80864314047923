"""Green means ruled out: the gate on made-up findings, and on simulated runs."""

import random
import re
import shlex
from dataclasses import replace

import pytest
from support import nights
from support.findings import SAME, made
from support.simulation import Mishap, Simulation, Work

from bumpbench import api
from bumpbench.matrix.thresholds import parse_accepted, parse_thresholds
from bumpbench.reports.view.conclusion import paragraph
from bumpbench.reports.view.nights import conclusion
from bumpbench.reports.view.tables import Layout
from bumpbench.study.model import Comparison, Result, SuiteCount
from bumpbench.study.results.accepted import accepting
from bumpbench.study.results.doubts import Doubt, doubt
from bumpbench.study.results.findings import findings
from bumpbench.study.results.gate import exit_status
from bumpbench.study.stats.growth import Growth
from bumpbench.study.store.records import End
from bumpbench.study.watch import model as watch
from bumpbench.study.watch.outcomes import outcome_of

LEAK = Growth("memory", 62 * 1024)


def compared(name, scope, ratio=1.0, low=0.99, high=1.01, verdict="inconclusive", metric="time", **fields):
    fields.setdefault("threshold", 0.05 if scope == "suite" and metric == "time" else 0.1)
    figures = ratio, low, high, 3, verdict, "unchecked", 1.0, ratio, "paired", "turns"
    return Comparison(name, metric, "v0", "v1", *figures, scope=scope, **fields)


def whole(*figures, **fields):
    return compared("all tests", "suite", *figures, **fields)


def part(*figures, **fields):
    return compared("test_a", "test", *figures, **fields)


def suite(*comparisons, exercised=None, **tests):
    results = [Result(cell, c.benchmark, c.metric, "ok", value=1.0) for c in comparisons for cell in ("v0", "v1")]
    count = SuiteCount(**{"collected": 1134, "reached": 1134, "exposed": 900, "timed": 1134} | tests)
    blank = replace(made(["ok", "ok"], {}), threshold=0.1, measuring_seconds=90, budget=90, exercised=exercised)
    return replace(blank, results=results, comparisons=comparisons, tests=count)


def said(found):
    top = paragraph(Layout(found))
    return exit_status(found, check=True), top.answer, top.first_line


@pytest.mark.parametrize(
    ("comparison", "expected"),
    [
        (whole(1.0, 0.96, 1.049), None),
        (whole(1.0, 0.96, 1.051), Doubt.WHOLE_NOT_BOUNDED),
        (whole(1.0, None, None), Doubt.WHOLE_NOT_BOUNDED),
        (whole(1.06, 1.01, 1.11), Doubt.LOOKS_SLOWER),
        (part(1.15, 0.9, 1.49), None),
        (part(1.0, 0.6, 1.51), Doubt.PART_NOT_BOUNDED),
        (part(1.0, None, None), Doubt.PART_NOT_BOUNDED),
        (part(1.09, 1.01, 1.2), None),
        (part(1.11, 1.01, 1.2), Doubt.LOOKS_SLOWER),
        (part(confirmed=False), Doubt.PART_NOT_BOUNDED),
        (part(not_slower=False, ceiling=1.6), Doubt.PART_NOT_BOUNDED),
        (part(1.0, 0.3, 4.0, "same", basis="code"), None),
        (part(2.0, 1.9, 2.1, "slower"), None),
        (part(1.0, None, None, metric="queries"), None),
        (part(2.0, 2.0, 2.0, metric="queries"), Doubt.LOOKS_SLOWER),
        (whole(1.4, None, None, metric="peak_memory"), None),
        (whole(1.6, None, None, metric="peak_memory"), Doubt.LOOKS_SLOWER),
    ],
)
def test_what_a_comparison_puts_before_green(comparison, expected):
    assert doubt(comparison) == expected


IDLE = {"exercised": {"six": ()}, "exposed": 0}
CASES = {
    "both bounds": (
        suite(whole(), part(1.0, 0.8, 1.3041)),
        (0, "no_slowdown", "No slowdown beyond 5% overall, or 31% in any part of 1,134 tests."),
    ),
    "a sample": (
        suite(whole(), part(), reached=300, timed=290),
        (0, "no_slowdown", "or 10% in any part of a random sample of 290 of the 1,134 tests (25%)."),
    ),
    "one test at +43%": (
        suite(whole(), part(1.43, 1.13, 1.8, seconds_to_settle=20)),
        (3, "cannot_tell", "test_a looks slower: +43.0% time, but has no verdict yet. --budget 3m"),
    ),
    "one test of 1,134 timed": (
        suite(compared("test_a", "benchmark", 1.08, 0.85, 1.37), timed=None),
        (3, "cannot_tell", "not ruled out, of up to 37% overall."),
    ),
    "parts without their whole": (suite(part()), (3, "cannot_tell", "before the tests were timed")),
    "a part without an interval": (suite(whole(), part(1.0, None, None)), (3, "cannot_tell", "to clear test_a.")),
    "a leak": (suite(whole(growth=LEAK)), (1, "leaks", "all tests leaks about 62 KiB a test.")),
    "perhaps a cache": (suite(whole(growth=replace(LEAK, may_be_cache=True))), (3, "cannot_tell", "from a cache")),
    "half more memory": (
        suite(whole(), whole(1.5, 1.4, 1.6, "slower", "peak_memory")),
        (1, "more_memory", "all tests peak memory +50.0%"),
    ),
    "a third more memory": (
        suite(whole(), whole(1.33, 1.3, 1.4, "slower", "peak_memory")),
        (0, "no_slowdown", "More memory"),
    ),
    "more queries": (
        suite(whole(), part(2.0, None, None, "slower", "queries")),
        (1, "slower", "2 queries in place of 1."),
    ),
    "unsteady queries": (suite(whole(), part(2.0, None, None, metric="queries")), (0, "no_slowdown", "beyond 5%")),
    "more queries, in too few passes": (
        suite(whole(), part(2.0, 2.0, 2.0, metric="queries")),
        (3, "cannot_tell", "but has no verdict yet. --budget 3m should settle it."),
    ),
    "a broken test": (suite(whole(), broken=("x",)), (1, "breaks_tests", "The upgrade breaks 1 test.")),
    "a hang": (suite(whole(), unfinished=("test_x",)), (3, "cannot_tell", "test_x began and did not end")),
    "an obstacle": (
        suite(obstacle="no database. Start one."),
        (3, "cannot_tell", "Cannot tell: no database. Start one."),
    ),
    "some fail": (suite(whole(), failing=("x",) * 100), (0, "no_slowdown", "Left out: 100 tests that failed")),
    "most fail": (suite(whole(), failing=("x",) * 600), (3, "cannot_tell", "600 of 1134 tests fail")),
    "not exercised": (suite(whole(1.0, 0.8, 1.2), **IDLE), (0, "not_exercised", "no test runs six")),
    "not exercised, but slow": (suite(whole(1.2, 1.1, 1.3), **IDLE), (3, "cannot_tell", "looks slower")),
    "not exercised by a sample": (suite(whole(1.0, 0.8, 1.2), reached=9, **IDLE), (3, "cannot_tell", "20% overall")),
    "not exercised, with a hang": (suite(whole(), unfinished=("x",), **IDLE), (3, "cannot_tell", "did not end")),
    "not known to be exercised": (suite(whole(), exposed=0), (0, "no_slowdown", "beyond 5%")),
    "skip": (replace(suite(whole()), skip=("a", "b", "c")), (0, "no_slowdown", "`skip` leaves out a and 2 more.")),
}


@pytest.mark.parametrize(("found", "expected"), CASES.values(), ids=CASES)
def test_the_exit_status_the_word_and_the_first_line_agree(found, expected):
    status, word, line = said(found)
    assert (status, word, expected[2] if expected[2] in line else line) == expected


@pytest.mark.parametrize("found", [found for found, _ in CASES.values()], ids=CASES)
def test_a_night_of_watch_ends_as_its_run_would(found):
    year = nights.Simulation([])
    year.run = lambda *_: outcome_of(found, False)
    assert watch.exit_status(year.night("1.1"), True, False) == exit_status(found, check=True)


@pytest.mark.parametrize(
    ("case", "words"), [("a leak", "leaks memory since toy 1.1"), ("half more memory", "50% larger since toy 1.1")]
)
def test_watch_raises_a_leak_or_a_rise_once_and_notices_its_end(case, words):
    year, statuses = nights.Simulation([]), []
    mended = suite(whole(), whole(metric="peak_memory"))
    for release, found in ("1.1", CASES[case][0]), ("1.2", CASES[case][0]), ("1.3", mended):
        year.run = lambda *_, found=found: outcome_of(found, False)
        statuses.append(watch.exit_status(year.night(release), True, False))
    assert statuses == [1, 0, 0]
    assert words in conclusion(year.nights[:1]) and "is gone with toy 1.3" in conclusion(year.nights)


@pytest.mark.parametrize(
    ("case", "rule", "status"),
    [
        ("a leak", "all tests", 1),
        ("a leak", "all tests:leak", 0),
        ("half more memory", "all tests:peak_memory=2x", 0),
        ("more queries", "test_a", 1),
        ("more queries", "test_a:queries=2x", 0),
        ("one test at +43%", "test_a=50%", 3),
        ("one test at +43%", "test_a=2x", 0),
    ],
)
def test_what_is_known_can_be_accepted(case, rule, status):
    found = accepting(CASES[case][0], parse_accepted([rule]))
    assert (exit_status(found, check=True), found.notes) == (status, ())


def test_the_cause_of_cells_that_fail_to_build_is_in_the_first_line():
    found = made(["failed", "failed"], {"a": (["ok", "ok"], [SAME])})
    cells = [replace(cell, reason="pg_config\nwas not found.") for cell in found.cells]
    assert said(replace(found, cells=cells))[2].startswith("Cannot tell: 2 cells failed: pg_config was not found. Mend")


def test_widely_spread_repeats_are_not_called_single_figures(tmp_path):
    rows = [
        f"a,{side},{n},{ms},ms" for side, times in ((1, (10, 20, 31)), (2, (12, 19, 30))) for n, ms in enumerate(times)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["benchmark,v,round,value,unit", *rows]))
    status, _, line = said(api.load(tmp_path / "t.csv").findings)
    assert (status, "is not ruled out" in line, "More repeats" in line, "single" in line) == (3, True, True, False)


def test_benchmarks_that_are_slower_only_together_are_red_unless_accepted():
    slow = {f"b{n}": Work(ratio=1.035, process_noise=0.03, seconds=0.05, start=1) for n in range(20)}
    done = Simulation(slow, 90)
    assert "slower" not in done.words.values()
    assert said(done.findings)[:2] == (1, "slower") and "benchmarks are slower together" in said(done.findings)[2]
    assert exit_status(accepting(done.findings, {"*": 1.5}), check=True) != 1


def test_controls_that_all_read_slower_than_the_rounds_keep_the_whole_open():
    for budget in (4, 6, 9, 14, 20):
        done = Simulation({f"b{n}": Work(ratio_alone=1.08) for n in range(4)}, budget)
        assert exit_status(done.findings, check=True), budget


@pytest.mark.parametrize(("count", "noise", "budget"), [(1, 0.03, 20), (6, 0.03, 90), (8, 0.005, 30)])
def test_the_advice_of_a_run_that_cannot_tell_settles_it(count, noise, budget):
    work = {f"b{n}": Work(process_noise=noise, seconds=0.02, start=3) for n in range(count)}
    first = Simulation(work, budget)
    status, _, line = said(first.findings)
    seconds = 60 * int(re.search(r"--budget (\d+)m", line)[1])
    assert (status, seconds > budget) == (3, True), line
    assert exit_status(Simulation(work, seconds, seed=1).findings, check=True) == 0, line
    if rule := re.search(r"--threshold (\S+),", line):
        first.ledger.session = replace(first.ledger.session, threshold=parse_thresholds(shlex.split(rule[1]))[0])
        assert exit_status(findings(first.ledger), check=True) == 0, line


def test_where_more_time_would_not_help_the_advice_is_a_threshold():
    found = suite(whole(1.02, 0.95, 1.095), part(1.0, 0.5, 1.9))
    assert said(found)[2].endswith(" unlikely to settle it, but --threshold 23% --threshold 'all tests=12%' should.")


def test_no_run_is_green_if_any_piece_of_its_work_stalls_fails_or_is_dropped():
    chance, struck = random.Random(0), 0
    assert exit_status(Simulation({name: Work() for name in "abc"}, 30).findings, check=True) == 0
    for seed in range(40):
        what, cell = chance.choice(["stalls", "fails", "dies", "skips"]), chance.choice(["old", "new"])
        mishap = Mishap(
            what, cell, chance.choice(["open", "first", "warm", "turn", "run", "finish"]), chance.randrange(4)
        )
        work = {name: Work(seconds=0.02) for name in "abc"} | {chance.choice("abc"): Work(seconds=0.02, mishap=mishap)}
        done = Simulation(work, chance.choice([8, 30, None]), forkable=chance.random() < 0.7, seed=seed)
        struck += mishap.struck
        assert not mishap.struck or said(done.findings)[:2] == (3, "cannot_tell"), (seed, mishap)
    assert struck > 25


def test_no_run_is_green_if_it_is_cut_off_or_loses_the_rounds_or_the_control_of_a_benchmark():
    ledger = Simulation({name: Work() for name in "abc"}, 30).ledger
    samples = {key: dict(rounds) for key, rounds in ledger.samples.items()}
    for kept in (lambda number: False, lambda number: number < 6, lambda number: not ledger.rounds[number].control):
        for key, rounds in samples.items():
            ledger.samples[key] = {n: each for n, each in rounds.items() if key[1] != "b" or kept(n)}
        assert exit_status(findings(ledger), check=True) == 3
    ledger.samples.update(samples)
    assert exit_status(findings(ledger), check=True) == 0
    for ledger.end in (None, End(True, ())):
        assert exit_status(findings(ledger), check=True) == 3


@pytest.mark.parametrize("budget", [5, 15, 30, 45])
def test_one_of_forty_that_is_15_percent_slower_is_never_green(budget):
    for seed in range(2):
        work = {f"b{n}": Work(1.15 if n == 7 + seed else 1, seconds=0.02, process_noise=0.02) for n in range(40)}
        assert exit_status(Simulation(work, budget, seed=seed).findings, check=True) in (1, 3)
