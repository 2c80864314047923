"""Markdown, workbooks, packed files, and tables with rows that are no measurements. The files are made up."""

import gzip
import json
from pathlib import Path

import openpyxl
import pytest
from support import GOLDEN
from support.imported_files import CLEAN, google_row

from bumpbench import api

RATIOS = {"9.0": pytest.approx(2821.9832 / 2831.54405, 1e-3), "12.10": pytest.approx(1051.06692 / 1005.25185, 1e-3)}
ROWS = [line.split(",") for line in CLEAN.splitlines()]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(text, **options):
    Path("results").write_text(text, encoding="utf-8")
    return api.load("results", **options)


def ratios(report, by="cuda"):
    return dict(zip(report.comparisons[by], report.comparisons.cost_ratio, strict=True))


def as_markdown(rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], [":--"] * len(rows[0]), *rows[1:]))


@pytest.mark.parametrize(
    "text",
    [
        as_markdown(ROWS),
        "# Results\n\nFrom last night, on one GPU.\n\n"
        + as_markdown(ROWS).replace("LSTM", "**`LSTM`**")
        + "\n\nThanks!",
        "\n".join(line.strip("| ") for line in as_markdown(ROWS).splitlines()),
        "## LSTM\n\nCUDA | new (samples/s) | old (samples/s) | difference\n-|-|-|-\n"
        "9.0 | 2831.54405 | 2821.9832 | +0.3%\n12.10 | 1005.25185 | 1051.06692 | -4.4%",
        as_markdown([["cuda", "libs", "LSTM"], *([*row[1:3], f"{row[3]} samples/s"] for row in ROWS[1:])]),
    ],
)
def test_markdown_tables(text):
    assert ratios(load(text)) == RATIOS


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "benchmark,metric,v,value,unit\na_b,total,1,5,ms\na_b,total,2,6,ms\na_b,total,3,1500,ms",
        "benchmark,v,value,unit\n" + "".join(f"b|{n},1,5,ms\nb|{n},2,{n + 1},us\n" for n in range(40)),
    ],
    ids=["sections", "several candidates", "compact"],
)
def test_our_own_markdown_is_read_back(text):
    first = load(text)
    first.write("out")
    again = api.load("out/report.md")
    rows = [
        each.comparisons.drop(columns=["low", "high"]).sort_values("benchmark", kind="stable")
        for each in (first, again)
    ]
    assert list(rows[0].columns) == list(rows[1].columns)
    assert list(rows[1].cost_ratio) == pytest.approx(list(rows[0].cost_ratio), rel=1e-3)
    assert [list(rows[1][name]) for name in rows[0].columns[:3]] == [
        list(rows[0][name]) for name in rows[0].columns[:3]
    ]


def test_a_figure_that_a_report_shows_twice_is_no_repeat():
    api.load(GOLDEN / "format-1-mixed").write("out")
    again = api.load("out/report.md").comparisons
    assert (len(again), set(again.rounds), set(again.verdict)) == (5, {1}, {"inconclusive"})


def test_a_workbook_with_a_cover_a_title_merged_labels_and_versions_as_numbers():
    book = openpyxl.Workbook()
    book.active["A1"] = "Read me first"
    sheet = book.create_sheet("Figures")
    for row in [["Results"], [], ROWS[0], *([b, float(c), libs, float(v), u] for b, c, libs, v, u in ROWS[1:])]:
        sheet.append(row)
    for number, shown in ((4, "0.00"), (5, "0.00"), (6, "0.0"), (7, "0.0")):
        sheet.cell(number, 2).number_format = shown
    sheet.merge_cells("A4:A7")
    book.save("t.xlsx")
    assert ratios(api.load("t.xlsx")) == RATIOS


@pytest.mark.parametrize(
    "content", [b"PK\x03\x04 and no more", gzip.compress(CLEAN.encode())[:30]], ids=["zip", "gzip"]
)
def test_a_damaged_archive_is_refused(content):
    Path("t").write_bytes(content)
    with pytest.raises(api.BadInput, match="Save it"):
        api.load("t")


def test_pyperfs_packed_json():
    for name, seconds in (("old", 1), ("new", 2)):
        runs = [{"values": [seconds + n / 100]} for n in range(5)]
        document = {"metadata": {"name": "f"}, "benchmarks": [{"runs": runs}]}
        Path(f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(document).encode()))
    found = api.load("old.json.gz", "new.json.gz").comparisons
    assert (list(found.verdict), list(found.baseline)) == (["slower"], ["old"])


@pytest.mark.parametrize(
    "text",
    [
        "benchmark,old,new\n,ms,ms\na,10,20\nb,30,90",
        "benchmark,old,new\nunit,(ms),[ms]\na,10,20\nb,30,90\nTotal,40,110",
        "benchmark,old (ms),new (ms)\na,10,20\nb,30,90\nGeometric mean,17.3,42.4",
        "benchmark,v,value,unit\n,-,-,\na,1,10,ms\na,2,20,ms\nb,1,30,ms\nb,2,90,ms\nTotal,6,150,",
        "benchmark,old \uff08ms\uff09,new (ms)\n\x1b[32ma\x1b[0m,\uff11\uff10,20 ms\nb,30ms,0.09 s",
        "v,a,b\n,ms,s\n1,10,30\n2,20,90\nAverage,15,60",
        "benchmark,v,value\n,,ms\na,1,10\na,2,20\nb,1,30\nb,2,90\nTOTAL,,150",
        "benchmark,v,value,unit\na,1,10,ms\na,2,20,ms\nb,1,30,ms\nb,2,90,ms\nTotal,,150,",
        "benchmark,v,value,unit\na,1,10,ms\na,2,20,ms\nb,1,30,ms\nb,2,90,ms\nSum,1,40,ms\nSum,2,110,ms",
    ],
)
def test_rows_of_units_and_totals(text):
    report = load(text)
    assert (ratios(report, "benchmark"), len(report.results)) == (pytest.approx({"a": 2, "b": 3}), 4)


def test_a_benchmark_may_be_named_sum():
    report = load("benchmark,old (ms),new (ms)\nB,10,20\nmax,30,90\nsum,5,20")
    assert ratios(report, "benchmark") == pytest.approx({"B": 2, "max": 3, "sum": 4})


@pytest.mark.parametrize("axis", ["nodes", "items", "log", "settings", "status", "output", "rounds"])
def test_an_axis_is_kept_whatever_its_name(axis):
    report = load(f"benchmark,{axis},v,value,unit\na,4,1,1,ms\na,4,2,2,ms\na,8,1,3,ms\na,8,2,9,ms")
    column = f"axis.{axis}" if axis in ("status", "output", "rounds") else axis
    assert ratios(report, column) == pytest.approx({"4": 2, "8": 3})
    assert set(report.results[column]) == set(report.samples[column]) == {"4", "8"}
    report.write("out")
    assert api.load("out/samples.csv").findings.axes == (axis, "v")


def one_process(tool, seconds):
    times = [seconds + n / 1000 for n in range(20)]
    if tool == "google":
        return json.dumps({"context": {}, "benchmarks": [google_row("iteration", each) for each in times]})
    if tool == "pytest":
        stats = {"mean": seconds, "median": seconds, "rounds": 20, "data": times}
        return json.dumps({"benchmarks": [{"name": "f", "stats": stats}]})
    if tool == "chainer":
        return json.dumps([{"iteration": n, "elapsed_time": n * each} for n, each in enumerate(times)])
    return "\n".join(f"Speed: {100 / each} samples/sec" for each in times)


@pytest.mark.parametrize("tool", ["google", "pytest", "chainer", "mxnet"])
def test_one_process_is_one_repeat(tool):
    inputs = []
    for side, seconds in (("old", 1), ("new", 2)):
        for number in range(4):
            Path(f"{side}{number}").write_text(one_process(tool, seconds + number / 100))
            inputs.append(f"{side}={side}{number}")
    assert set(api.load("old0", "new0").comparisons.verdict) == {"inconclusive"}
    assert set(api.load(*inputs).comparisons.verdict) == {"slower"}


def test_nvbench_without_a_gpu():
    summary = {"tag": "nv/cpu_only/time/cpu/mean", "data": [{"name": "value", "value": "0.25"}]}
    report = load(json.dumps({"benchmarks": [{"name": "f", "states": [{"name": "N=1", "summaries": [summary]}]}]}))
    assert list(zip(report.results.metric, report.results.value, strict=True)) == [("time", 0.25)]
