"""No row of a table is dropped or pooled without a word."""

import pytest

from bumpbench import api
from bumpbench.study.results.gate import exit_status


def loaded(tmp_path, ratios, header="benchmark,libs,value,unit", more=""):
    rows = [
        f"{name},{side},{cost * (10 + repeat / 100) * 10**place},ms"
        for place, (name, ratio) in enumerate(ratios.items())
        for side, cost in (("old", 1), ("new", ratio))
        for repeat in range(3)
    ]
    (tmp_path / "t.csv").write_text("\n".join([header, *rows, more]), encoding="utf-8")
    return api.load(tmp_path / "t.csv").findings


@pytest.mark.parametrize(
    ("slow", "other"),
    [
        ("#412 striptags", "parse"),
        ("# of rows", "parse"),
        ("strftime(%m)", "strftime(%M)"),
        ("split(' ')", "split('  ')"),
        ("x²", "x2"),
        ("get(https://me:a@h.example)", "get(https://me:b@h.example)"),
    ],
)
def test_a_slow_row_keeps_its_own_verdict(tmp_path, slow, other):
    found = loaded(tmp_path, {slow: 3, other: 1})
    assert sorted(round(each.cost_ratio, 2) for each in found.comparisons) == [1, 3]
    assert exit_status(found, check=True) == 1


def test_metrics_that_differ_in_case_stay_two(tmp_path):
    found = loaded(tmp_path, {"a,t": 3, "a,T": 1}, "benchmark,metric,libs,value,unit")
    assert {each.metric: each.verdict for each in found.comparisons} == {"t": "slower", "T": "same"}
    assert any("kept apart" in note for note in found.notes)


def test_a_label_typed_in_two_ways_is_one_with_a_note(tmp_path):
    found = loaded(tmp_path, {"parse": 1}, more="load,Old,1,ms\nLoad,new,2,ms")
    assert [each.benchmark for each in found.comparisons] == ["parse", "load"]
    assert "'old' and 'Old' are taken for one label." in found.notes


def test_comments_are_left_out_and_one_with_a_number_is_named(tmp_path):
    found = loaded(tmp_path, {"parse": 1}, more="# on the new machine,,,\n# one, two, three, four\n# runs, 3")
    assert ([each.benchmark for each in found.comparisons], exit_status(found, check=True)) == (["parse"], 0)
    assert found.notes == ("Line 10 is no row of the table, and is left out.",)


def test_a_slip_among_repeats_is_one_more_repeat(tmp_path):
    found = loaded(tmp_path, {"parse": 1}, more="Parse,OLD,10,ms")
    assert ([each.verdict for each in found.comparisons], len(found.cells)) == (["same"], 2)
    assert "'parse' and 'Parse' are taken for one label." in found.notes
