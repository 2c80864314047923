"""Imported tables whose evidence is partial or weak must not pass a gate, and must still read well."""

import pytest

from bumpbench import api
from bumpbench.reports.markdown import markdown
from bumpbench.study.results.gate import exit_status

STEADY = [10, 10.01, 10.02, 9.99, 10, 10.01]


def rows(side, values, gpu="a"):
    return "".join(f"A,{gpu},{side},{value},ms\n" for value in values)


def load(tmp_path, text):
    (tmp_path / "t.csv").write_text(f"benchmark,gpu,libs,value,unit\n{text}", encoding="utf-8")
    return api.load(tmp_path / "t.csv")


SAME = rows("old", STEADY) + rows("new", STEADY)


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (SAME, 0, "No slowdown beyond 2%."),
        (SAME + rows("new", ["OOM"]), 3, "the table says OOM"),
        (SAME + "A,a,new,timeout,\n", 3, "the table says timeout"),
        (SAME + rows("old", STEADY, gpu="b"), 3, "Not judged: gpu b"),
        (SAME + rows("new", STEADY, gpu="b"), 3, "Not judged: gpu b"),
        (rows("old", [1]) + rows("new", [2]) + rows("new", [2], gpu="b"), 3, "Not judged: gpu b"),
        (rows("old", [10, 11]) + rows("new", [100, 320]), 3, "A looks 20× slower"),
    ],
)
def test_the_gate(tmp_path, text, status, words):
    report = load(tmp_path, text)
    report.write(tmp_path / "out")
    assert exit_status(report.findings, check=True) == status
    assert words in report.conclusion


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ([10, 40], [3, 60], "| too wide to tell |"),
        ([10, 11, 9], [3, 10, 25], "× faster to "),
        ([10, 10.1, 9.9], [30, 300, 90], "| 1.1× to 174× |"),
    ],
)
def test_a_wide_interval(tmp_path, old, new, words):
    assert words in markdown(load(tmp_path, rows("old", old) + rows("new", new)).layout)


def test_a_token_in_an_axis_value_reaches_no_file(tmp_path):
    text = rows("http://me:sesame@example.org/a", STEADY) + rows("http://example.org/b?token=sesame", STEADY)
    load(tmp_path, text).write(tmp_path / "out")
    assert [file.name for file in (tmp_path / "out").iterdir() if b"sesame" in file.read_bytes()] == []


@pytest.mark.parametrize("sides", ["old | new", "Before | After"])
def test_a_markdown_table_with_spreads_a_failure_and_a_total(tmp_path, sides):
    lines = [
        f"benchmark | {sides}",
        "--|--|--",
        "a | 1 s ± 20 ms | 2 ± 0.1 s",
        "b | 3 s +/- 1% | 9 s",
        "c | OOM | OOM",
        "**Total** | 4 s | 11 s",
    ]
    (tmp_path / "t.md").write_text("\n".join(lines), encoding="utf-8")
    found = api.load(tmp_path / "t.md").findings
    assert {each.benchmark: each.cost_ratio for each in found.comparisons} == pytest.approx({"a": 2, "b": 3})
    assert {each.status for each in found.results if each.benchmark == "c"} == {"failed"}
