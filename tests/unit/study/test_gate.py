"""The exit status and the first paragraph, for any mix of what can go wrong."""

import random
from dataclasses import replace

import pytest
from support.findings import OPEN, OPEN_BUT_NOT_SLOWER, SAME, SLOWER, TOO_FEW_ROUNDS, made

from bumpbench import api
from bumpbench.matrix.thresholds import parse_accepted, parse_thresholds, rule_for
from bumpbench.reports.markdown import markdown
from bumpbench.reports.view.conclusion import conclusion
from bumpbench.reports.view.tables import Layout
from bumpbench.study.results.accepted import accepting
from bumpbench.study.results.gate import exit_status


def beside_a_judged_one(old, new, outcome=SAME):
    return made(["ok", "ok"], {"fine": (["ok", "ok"], [SAME]), "other": ([old, new], [outcome])})


@pytest.mark.parametrize(
    ("found", "plain", "check", "strict"),
    [
        (beside_a_judged_one("ok", "ok"), 0, 0, 0),
        (beside_a_judged_one("ok", "ok", SLOWER), 0, 1, 1),
        (beside_a_judged_one("ok", "ok", OPEN), 0, 3, 3),
        (beside_a_judged_one("ok", "ok", OPEN_BUT_NOT_SLOWER), 0, 0, 0),
        (beside_a_judged_one("ok", "ok", TOO_FEW_ROUNDS), 3, 3, 3),
        (beside_a_judged_one("ok", "failed"), 3, 3, 3),
        (beside_a_judged_one("ok", "unreached"), 3, 3, 3),
        (beside_a_judged_one("unreached", "unreached"), 3, 3, 3),
        (beside_a_judged_one("ok", "skipped"), 0, 3, 3),  # it returned NaN
        (beside_a_judged_one("skipped", "ok"), 0, 3, 3),  # it had returned zero
        (beside_a_judged_one("skipped", "skipped"), 0, 0, 0),  # no GPU
        (made(["ok", "excluded"], {"a": (["ok", "ok"], [SAME])}), 3, 3, 3),  # NEW has no solution
        (made(["ok", "ok", "excluded"], {"a": (["ok"] * 3, [SAME, SAME])}), 0, 3, 3),
        (made(["ok"], {"a": (["ok"], [])}), 0, 3, 3),
    ],
)
def test_exit_statuses(found, plain, check, strict):
    statuses = exit_status(found, False), exit_status(found, True), exit_status(found, False, strict=True)
    assert statuses == (plain, check, strict)


def test_a_large_slowdown_without_a_verdict_is_mentioned():
    said = conclusion(Layout(made(["ok", "ok"], {"a": (["ok", "ok"], [TOO_FEW_ROUNDS])})))
    assert said.startswith("Cannot tell: a looks 21× slower, but has no verdict yet. --budget 1m")


def test_a_table_that_records_a_failure_fails(tmp_path):
    (tmp_path / "t.csv").write_text("benchmark,v,value,unit\nA,1,10,ms\nA,2,OOM,ms\nB,1,10,ms\nB,2,1000,ms")
    report = api.load(tmp_path / "t.csv")
    assert (report.exit_status, "Not judged: A (new: the table says OOM)" in report.conclusion) == (3, True)


def test_no_mix_of_mishaps_is_green_or_no_change_without_evidence():
    chance, passes = random.Random(0), 0
    for _ in range(600):
        count, health = chance.randint(2, 4), chance.choice([1, 6, 30])
        cells = chance.choices(["ok", "failed", "skipped", "mismatch", "excluded"], [2 * health, 1, 1, 1, 1], k=count)
        benchmarks = {
            f"bench{n}": (
                chance.choices(["ok", "failed", "skipped", "unreached"], [health, 1, 1, 1], k=count),
                chance.choices([SAME, OPEN, TOO_FEW_ROUNDS], [health, 1, 1], k=count - 1),
            )
            for n in range(chance.randint(1, 3))
        }
        found = made(cells, benchmarks)
        layout, total = Layout(found), len(benchmarks) * (count - 1)
        said, text = conclusion(layout), markdown(layout)
        judged = {(each.benchmark, each.candidate) for each in found.comparisons if each.low}
        assert f"Judged {len(judged)} of {total} comparison" in said or len(judged) == total == 1
        assert said.startswith("No slowdown" if exit_status(found, check=True) == 0 else "Cannot tell: ")

        results = {(each.benchmark, each.cell): each for each in found.results}
        excused = True
        for name, cell in {key for key in results if key[1] != "v0"} - judged:
            sides = results[name, "v0"], results[name, cell]
            statuses = {side.status for side in sides}
            both_skipped = statuses == {"skipped"} and not any(side.unreached for side in sides)
            excused &= both_skipped or ("excluded" in statuses and statuses.isdisjoint({"failed", "mismatch"}))
            assert name in said or f"v {cell[1]}" in said or " more" in said
            assert all(side.reason in text for side in sides if side.reason)
        if exit_status(found, check=True) == 0:
            passes += 1
            assert judged and excused, said
    assert 50 < passes < 550


def test_a_benchmark_that_the_budget_never_reached_is_not_green_in_a_single_cell_either():
    assert exit_status(made(["ok"], {"fine": (["ok"], []), "late": (["unreached"], [])}), check=False) == 3
    assert exit_status(made(["ok"], {"fine": (["ok"], [])}), check=False) == 0


def with_memory(found, name):
    (speed,) = found.comparisons
    memory = replace(speed, metric="peak_memory", cost_ratio=4.0, low=3.9, high=4.1, verdict="slower")
    results = [replace(each, metric="peak_memory") for each in found.results]
    if name.startswith("peakmem"):
        return replace(found, results=results, comparisons=[memory])
    return replace(found, results=[*found.results, *results], comparisons=[speed, memory])


@pytest.mark.parametrize(
    ("name", "rules", "status"),
    [
        ("time_x", ["time_x=20x"], 1),
        ("time_x", ["*"], 1),
        ("time_x", ["time_x:peak_memory=5x"], 1),
        ("time_x", ["time_x=20x", "time_x:peak_memory=3x"], 1),
        ("time_x", ["time_x=20x", "time_x:peak_memory=5x"], 0),
        ("peakmem_x", ["peakmem_x=5x"], 0),
    ],
)
def test_accepting_time_does_not_accept_memory(name, rules, status):
    found = with_memory(made(["ok", "ok"], {name: (["ok", "ok"], [SLOWER])}), name)
    assert exit_status(accepting(found, parse_accepted(rules)), True, check_memory=True) == status


@pytest.mark.parametrize(("limit", "check", "strict"), [("15%", 1, 1), ("20%", 0, 3), ("40%", 0, 0), ("any", 0, 0)])
def test_strict_needs_the_whole_interval_within_the_accepted_limit(limit, check, strict):
    found = made(["ok", "ok"], {"a": (["ok", "ok"], [("slower", 1.19, 1.05, 1.35)])})
    found = accepting(accepting(found, {"a": 1.3}), parse_accepted([f"a={limit}"]))  # the later rule overrides
    assert (exit_status(found, True), exit_status(found, False, strict=True)) == (check, strict)


@pytest.mark.parametrize(
    ("rule", "name", "fits"),
    [
        ("test_parse", "test_parse[1]", True),
        ("test_parse", "tests.test_a.TestB.test_parse[1.5-a(b)]", True),
        ("TestB.test_parse[1]", "test_a.TestB.test_parse[1]", True),
        ("test_parse[a=*]", "test_a.py::test_parse[a=1]", True),
        ("time_url", "Parse.time_url('a.b[0]')", True),
        ("test_parse", "test_parse_all[1]", False),
        ("test_parse[1]", "test_parse[12]", False),
        ("5]", "test_parse[1.5]", False),
        ("test_parse:forward", "test_parse", False),
    ],
)
def test_a_rule_applies_or_is_named(rule, name, fits):
    found = made(["ok", "ok"], {name: (["ok", "ok"], [SLOWER])})
    (threshold,) = rules = parse_thresholds([f"{rule}=30%"])[1]
    assert (rule_for(name, rules) == 0.3) == fits
    named = f"'{rule}' has a threshold of its own, but no benchmark has that name."
    assert accepting(found, {}, [threshold]).notes == (() if fits else (named,))
    assert accepting(found, parse_accepted([rule])).comparisons[0].accepted == fits
