"""The Python API on CSV and on other tools' results. The files are made up."""

import gzip
import json

import pytest
from support.imported_files import CAFFE, CLEAN, NVBENCH_STATES, TORCH, google_row

from bumpbench import api

RATIOS = [("9.0", pytest.approx(2821.9832 / 2831.54405)), ("12.10", pytest.approx(1051.06692 / 1005.25185))]


@pytest.fixture
def load(tmp_path):
    def load(content, name="results", **options):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return api.load(tmp_path / name, **options)

    return load


def figures(report):
    return {(r.benchmark, r.metric): r.value if r.status == "ok" else r.status for r in report.results.itertuples()}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig").replace(b"\n", b"\r\n"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("1051,", "1.051,"),
        "Results, December\n\n" + CLEAN.replace("\nLSTM,9", "\n,,,,\n\nLSTM,9") + "\nMeasured by night\n",
        CLEAN.upper().replace(",", " , "),
        CLEAN.replace("LSTM,9.0,new", "lstm,9.0,New ").replace("2831.54405,samples/s", '"2,831.54405",Samples/sec'),
        CLEAN.replace("LSTM,9.0,new", "LSTM,\uff19\uff0e\uff10,new"),
        CLEAN.replace("1005.25185,samples/s", "60315.111,samples/min"),
        CLEAN.replace("LSTM,9.0,old", "benchmark,cuda,libs,value,unit\nLSTM,9.0,old"),
        "cuda,libs,LSTM (samples/s)\n" + "\n".join(line[5:-10] for line in CLEAN.splitlines()[1:]),
        "libs,cuda,LSTM,unit\nold,12.10,1051.06692,it/s\nnew,12.10,1005.25185,it/s\nold,9.0,2821.9832,it/s\nnew,9.0,2831.54405,it/s",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(load, saved):
    found = load(saved, axis="libs").comparisons
    assert list(zip(found.cuda, found.cost_ratio, strict=True)) == RATIOS


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_table_in_a_legacy_encoding_is_refused_and_not_guessed_at(load, pack):
    with pytest.raises(api.BadInput, match=r"line 2 cannot be decoded as UTF-8\. Save the file as UTF-8"):
        load(pack("benchmark,v,value,unit\na,1,5,µs\na,2,6,µs".encode("cp1252")))


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (CLEAN.replace("samples/s", "points"), {}, "--higher 'points'"),
        (CLEAN.replace(",samples/s", ","), {}, "--unit"),
        (CLEAN.replace("1005.25185", "fast"), {}, "line 3: 'fast' is not a number"),
        (CLEAN.replace("1005.25185", "1005,25"), {}, "line 3 has 6 fields"),
        (CLEAN.replace("value", "valeu"), {}, "no column 'value'. Is it 'valeu'"),
        ('benchmark,v,value,unit\na,1,"1,250",ms\na,2,900,ms', {}, "may be 1250 or 1.250"),
        ("benchmark,metric,v,value,unit\na,m,1,1,ms\na,m,2,1,GB/s", {}, "do not convert"),
        (CLEAN, {"axis": "lib"}, "Did you mean 'libs'"),
        (CLEAN, {"baseline": "older"}, "Did you mean 'old'"),
        ('{"benchmarks": [{"runs": [', {}, "damaged or cut short"),
        ({"benchmarks": [{"stats": {}}]}, {}, "looks like pytest-benchmark's"),
        ("", {}, "none of the formats"),
    ],
)
def test_what_is_ambiguous_is_asked_about(load, text, options, words):
    with pytest.raises(api.BadInput, match=words):
        load(text, **options)


@pytest.mark.parametrize("bad", ["0", "-3", "NaN", "", "inf", "n/a"])
def test_unusable_figures_never_become_a_verdict(load, bad):
    report = load(f"benchmark,v,value,unit\na,1,5,ms\na,1,5.1,ms\na,2,{bad},ms\na,2,{bad},ms")
    assert (len(report.comparisons), list(report.results.status)) == (0, ["ok", "skipped"])


def test_repeats_get_an_unpaired_test_with_converted_units_and_a_caveat(load, tmp_path):
    rows = [f"=a,1,{ms},ms" for ms in (100, 101, 99, 100)] + [f"=a,2,{s},s" for s in (0.12, 0.121, 0.119)]
    report = load("\n".join(["benchmark,v,value,unit", *rows]))
    (found,) = report.comparisons.itertuples()
    assert (found.verdict, found.cost_ratio, found.low < 1.2 < found.high) == ("slower", pytest.approx(1.2), True)
    report.write(tmp_path / "out")
    assert "not measured in turns" in (tmp_path / "out/report.md").read_text()
    assert "\n'=a,time,1," in (tmp_path / "out/samples.csv").read_text()
    assert list(load("\n".join(["benchmark,v,value,unit", *rows]), baseline="2").comparisons.verdict) == ["faster"]


def passes(*milliseconds):
    return {
        ("alexnet", part): ms / 1000 for part, ms in zip(("forward", "backward", "total"), milliseconds, strict=True)
    }


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CAFFE, passes(40, 80.5, 121)),
        (TORCH, passes(20, 40, 60.5)),
        ("alexnet\nAverage Forward:  1  ms\nAverage Backward:  2  ms\nAverage Total:  4  ms\n", passes(1, 2, 4)),
        (
            "Epoch[0] Batch [50]\tSpeed: 700.00 samples/sec\nBatch [99]\tSpeed: 600.00 samples/sec\nTime cost=7.5",
            {("training", "speed"): 650, ("training", "epoch"): 7.5},
        ),
        (
            [{"iteration": n * 10, "elapsed_time": seconds} for n, seconds in enumerate((9, 11, 15), 1)],
            {("training", "iteration"): 0.3, ("training", "interval"): 3, ("training", "elapsed"): 15},
        ),
        (
            {
                "metadata": {"name": "f", "unit": "byte"},
                "benchmarks": [{"runs": [{"warmups": [[1, 9]]}, {"values": [2, 4]}]}],
            },
            {("f", "memory"): 3},
        ),
        (
            {"benchmarks": [{"fullname": "t.py::f", "stats": {"mean": 2, "median": 1, "rounds": 9, "data": [7]}}]},
            {("t.py::f", "time"): 2, ("t.py::f", "median"): 1},
        ),
        (
            {
                "context": {},
                "benchmarks": [google_row("iteration", 2), google_row("iteration", 4), google_row("aggregate", 0.1)],
            },
            {("f", "time"): 0.003, ("f", "cpu_time"): 0.0015},
        ),
        (
            {"benchmarks": [{"name": "f", "states": NVBENCH_STATES}]},
            {("f(N=1)", "time"): 0.25, ("f(N=2)", "time"): "skipped"},
        ),
        (
            {
                "result_columns": ["result", "params", "version"],
                "results": {"a b.time_f": [[0.5, None], [["'x'", "2"]]]},
            },
            {("a b.time_f('x')", "time"): 0.5, ("a b.time_f(2)", "time"): "failed"},
        ),
    ],
)
def test_each_format_is_recognised_by_its_content(load, content, expected):
    assert figures(load(content)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        "benchmark,old (ms),new (ms)\na,10,20",
        "benchmark,version,value,stddev,unit\na,1,10,0.1,ms\na,2,20,0.3,ms",
        "benchmark,version,run,value,unit\na,1,1,10,ms\na,1,2,10,ms\na,2,1,20,ms\na,2,2,20,ms",
    ],
)
def test_usual_columns_do_not_hide_what_is_compared(load, text):
    assert set(load(text).comparisons.cost_ratio) == {2}
