"""Every report gives its answer and then its diff table."""

import re
from dataclasses import replace

import pytest
from support import GOLDEN
from support.findings import SAME, made

from bumpbench import api
from bumpbench.display import print_report
from bumpbench.reports.files import write_reports
from bumpbench.reports.markdown import for_github, markdown
from bumpbench.reports.merging import Study
from bumpbench.reports.view.headings import sides
from bumpbench.reports.view.overview import overview
from bumpbench.reports.view.tables import Layout
from bumpbench.study.model import CellState, Comparison, Result

STATEMENT = "9 more of SELECT * FROM <tag> WHERE id = ?, sent by load (orm/query.py:12)"


def alike(count):
    return made(["ok", "ok"], {f"b{n}": (["ok", "ok"], [SAME]) for n in range(count)})


def rows_of(text):
    """Of the tables that are not folded away, without their headings."""
    rows = [line.strip("| ").split(" | ") for line in text.partition("<details>")[0].splitlines() if line[:1] == "|"]
    return [row for row in rows[2:] if row[0] != "---"]


def all_three(findings, folder, capsys):
    layout = write_reports(Study(findings, {}), folder)
    print_report(layout)
    files = [(folder / name).read_text(encoding="utf-8") for name in ("report.md", "report.html")]
    return overview(layout).first_line, [*files, capsys.readouterr().out]


@pytest.mark.parametrize("count", [1, 3, 30])
def test_a_table_without_a_change_follows_the_answer_whole(count, tmp_path, capsys):
    answer, texts = all_three(alike(count), tmp_path, capsys)
    for text in texts:
        shown = text.partition("<details")[0].partition(answer)[2]
        assert re.search(r"v 1\b.*v 0\b.*difference", shown)
        assert shown.count("−1.0% to +1.0%") >= count
        assert all(re.search(rf"\bb{n}\b", shown) for n in range(count))


def test_a_long_table_is_cut_to_its_largest_changes_and_an_overall_row():
    outcomes = [("same", 1 + n / 4000, 0.99, 1.019) for n in range(40)]
    text = markdown(Layout(made(["ok", "ok"], {f"b{n}": (["ok", "ok"], [each]) for n, each in enumerate(outcomes)})))
    *largest, overall = rows_of(text)
    assert [row[0] for row in largest] == [f"b{n}" for n in range(39, 24, -1)]
    assert (overall[0], overall[3]) == ("overall cost (geometric mean)", "+0.5%")
    assert all(text.count(f"| b{n} |") == 1 for n in range(40))


def test_a_bound_beyond_the_interval_is_explained():
    found = alike(1)
    doubted = replace(found.comparisons[0], verdict="inconclusive", threshold=0.02, ceiling=1.19)
    assert "may still be up to 19% slower" in markdown(Layout(replace(found, comparisons=(doubted,))))
    assert "may still be" not in markdown(Layout(replace(found, comparisons=(replace(doubted, ceiling=None),))))


def test_each_benchmark_of_a_small_matrix_has_a_table_of_its_own():
    text = markdown(api.load(GOLDEN / "format-1-jobs").layout).partition("<details>")[0]
    assert "## time_work\n" in text and "| env.ROW | motor 2.0.0 | motor 1.0.0 | difference |" in text


@pytest.mark.parametrize(
    ("axis", "old", "new", "expected"),
    [
        ("numpy", "1.23.5", "1.26.4", ("numpy 1.23.5", "numpy 1.26.4")),
        ("cudnn", "8", "9", ("cuDNN 8", "cuDNN 9")),
        (
            "libs",
            "cudnn=7.3.1 nccl=2.3.4",
            "cudnn=7.5.1 nccl=2.4.2",
            ("cuDNN 7.3.1, NCCL 2.3.4", "cuDNN 7.5.1, NCCL 2.4.2"),
        ),
        ("libs", "cuDNN 7.3.1/NCCL 2.3.4", "cuDNN 7.5.1", ("cuDNN 7.3.1/NCCL 2.3.4", "cuDNN 7.5.1")),
        ("numpy", ">=1.2", "==2.0", ("numpy >=1.2", "numpy ==2.0")),
        ("env.FLAGS", "-O2 -march=x", "-O3", ("env.FLAGS -O2 -march=x", "env.FLAGS -O3")),
    ],
)
def test_the_compared_values_head_the_columns(axis, old, new, expected):
    pair = CellState("a", {axis: old}, "ok"), CellState("b", {axis: new}, "ok")
    assert sides(replace(alike(1), compare_axis=axis), [pair]) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"a": "1", "b": "1"}, {"a": "2", "b": "1"}, ("a 1", "a 2")),
        ({"a": "1 (sha256 x)"}, {"a": "2 (sha256 y)"}, ("a 1", "a 2")),
        ({"a": "1 (sha256 x)"}, {"a": "1 (sha256 y)"}, ("a 1 (sha256 x)", "a 1 (sha256 y)")),
        ({"z": "1"}, {"z": "2", "a": "1"}, ("z 1, no a", "z 2, a 1")),
        (dict.fromkeys("abcde", "1"), dict.fromkeys("abcde", "2"), ("a 1, b 1 and 3 more", "a 2, b 2 and 3 more")),
        ({"a": "1"}, {"a": "1"}, ("old", "new")),
        ({"a": "1"}, {}, ("old", "new")),
    ],
)
def test_the_packages_that_moved_head_the_columns_of_two_sides(old, new, expected):
    pair = tuple(CellState(side, {"side": side}, "ok", packages=each) for side, each in (("old", old), ("new", new)))
    assert sides(replace(alike(1), compare_axis="side"), [pair]) == expected


def test_a_direction_that_the_unit_does_not_tell_survives_reading_back(tmp_path):
    (tmp_path / "t.csv").write_text("benchmark,v,value,unit\na,1,10,pts\na,2,20,pts\nb,1,10,ms\nb,2,20,ms\n")
    api.load(tmp_path / "t.csv", higher=["pts"]).write(tmp_path / "out")
    again = api.load(tmp_path / "out/report.md").comparisons
    assert dict(zip(again.benchmark, again.cost_ratio, strict=True)) == {"a": 0.5, "b": 2}


def suite(tests):
    """One test is twice as slow, one sends its first queries, and one no longer connects."""
    results, comparisons = [], []

    def add(name, scope, metric, unit, old, new, verdict="same", notes=()):
        counts = unit == metric
        ratio, margin = new / (max(old, 1) if counts else old), 1 if counts else 1.02
        results.extend(
            Result(cell, name, metric, "ok", None, value, unit) for cell, value in (("v0", old), ("v1", new))
        )
        figures = ratio, ratio / margin, ratio * margin, 3, verdict, "unchecked", old, new, "paired", "turns"
        comparisons.append(Comparison(name, metric, "v0", "v1", *figures, notes=notes, threshold=0.1, scope=scope))

    for n in range(tests):
        add(f"test_{n}", "test", "time", "s", 0.01, 0.01 + n % 7 / 1e5)
    add("test_slow", "test", "time", "s", 0.01, 0.025, "slower")
    add("test_tags", "test", "queries", "queries", 0, 9, "slower", (STATEMENT,))
    add("test_cached", "test", "connections", "connections", 2, 0, "faster")
    add("import and collection", "startup", "time", "s", 1.0, 1.0)
    add("all tests", "suite", "peak_memory", "B", 2**27, 2**27)
    add("all tests", "suite", "connections", "connections", 0, 0)
    add("all tests", "suite", "queries", "queries", 1200, 1209)
    add("all tests", "suite", "time", "s", 20.0, 20.1)
    return replace(alike(1), results=tuple(results), comparisons=tuple(comparisons))


@pytest.mark.parametrize("tests", [0, 100])
def test_a_suite_has_one_table_with_its_totals_and_then_its_largest_changes(tests, tmp_path, capsys):
    _, texts = all_three(suite(tests), tmp_path, capsys)
    assert [row[:4] + row[5:] for row in rows_of(texts[0])[:8]] == [
        ["all tests", "20.1 s", "20.0 s", "+0.5%", "same"],
        ["import and collection", "1.00 s", "1.00 s", "0.0%", "same"],
        ["all tests: queries", "1,209", "1,200", "+9 (+0.8%)", "same"],
        ["all tests: connections", "0", "0", "0", "same"],
        ["all tests: peak memory", "128 MiB", "128 MiB", "0.0%", "same"],
        ["test_tags: queries", "9", "0", "+9", "**slower**"],
        ["test_slow", "25.0 ms", "10.0 ms", "2.5× slower", "**slower**"],
        ["test_cached: connections", "0", "2", "−2 (−100%)", "faster"],
    ]
    for text in texts:
        assert "WHERE id = ?, sent by load (orm/query.py:12)" in text.partition("<details")[0]
    assert "<tag>" not in texts[1] and "overall cost" not in texts[0]


def test_the_report_of_a_suite_does_not_grow_with_it(tmp_path, capsys):
    small, large = (all_three(suite(tests), tmp_path / str(tests), capsys)[1] for tests in (1200, 2400))
    assert all(len(after) < 1.02 * len(before) for before, after in zip(small, large, strict=True))
    assert "2,303 more rows are in" in large[0] and "2,303 more rows are in" in large[1]


def test_a_comment_keeps_the_table_for_as_long_as_it_has_room_for_more_than_the_answer():
    *with_table, _, _ = for_github(suite(100))
    assert len(with_table) == 4 and all("| all tests |" in body and "sent by load" in body for body in with_table)
