"""`report` and the Python API on CSV, other tools' results and several runs. The files are made up."""

import json
import random
import shutil
from pathlib import Path

import pytest

from bumpbench import api
from bumpbench.matrix.units import known_unit
from bumpbench.study.stats.sequential import judge_apart

CLEAN = """benchmark,cuda,libs,value,unit
LSTM,12.10,old,1051.06692,samples/s
LSTM,12.10,new,1005.25185,samples/s
LSTM,9.0,old,2821.9832,samples/s
LSTM,9.0,new,2831.54405,samples/s
"""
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


def test_single_figures_give_the_exact_difference_and_no_verdict(user):
    run = user("report", user.write("t.csv", CLEAN), "--axis", "libs", "--check")
    assert run.status == 0
    assert (
        "| 9.0 | 2,831.5 | 2,822.0 | +0.3% | – | inconclusive |\n| 12.10 | 1,005.3 | 1,051.1 | −4.4% |" in run.markdown
    )
    assert {(each["low"], each["verdict"]) for each in run.report["comparisons"]} == {(None, "inconclusive")}
    assert user("report", "out/samples.csv", out="again").report["comparisons"] == run.report["comparisons"]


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


def test_the_unpaired_interval_holds_the_truth_as_often_as_it_says():
    chance = random.Random(0)
    sides = [
        [[chance.gauss(mean, spread) for _ in range(n)] for mean, spread, n in ((10, 0.2, 12), (11, 1, 4))]
        for _ in range(2000)
    ]
    held = sum(each.low <= 1.1 <= each.high for each in (judge_apart(*pair, False, 0.02, 0.05) for pair in sides))
    assert 0.94 < held / len(sides) < 0.98


@pytest.mark.parametrize(
    ("written", "kind", "size", "higher"),
    [
        ("µs", "s", 1e-6, False),
        ("Seconds", "s", 1, False),
        ("ms/iter", "s/iter", 1e-3, False),
        ("MiB", "B", 2**20, False),
        ("GB/s", "B/s", 1e9, True),
        ("Gbit/s", "B/s", 1.25e8, True),
        ("images per second", "image/s", 1, True),
        ("TFLOPS", "flop/s", 1e12, True),
    ],
)
def test_units(written, kind, size, higher):
    assert vars(known_unit(written)) == {"kind": kind, "size": size, "higher_is_better": higher}


CAFFE = """name: "AlexNet"
I1225 1 caffe.cpp:1] Average Forward pass: 40 ms.
I1225 1 caffe.cpp:1] Average Backward pass: 80.5 ms.
I1225 1 caffe.cpp:1] Average Forward-Backward: 1.21e+02 ms.
"""
TORCH = "ModelType: AlexNet\tKernels: cudnn\tInput shape: 8x3\nc :Forward: 20\nc :Backward: 40\nc :TOTAL: 60.5\n"


def passes(*milliseconds):
    return {
        ("alexnet", part): ms / 1000 for part, ms in zip(("forward", "backward", "total"), milliseconds, strict=True)
    }


def google_row(kind, time, **others):
    return {"name": "f", "run_type": kind, "real_time": time, "cpu_time": time / 2, "time_unit": "ms", **others}


NVBENCH_SUMMARY = {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "0.25"}]}
NVBENCH_STATES = [
    {"name": "N=1", "summaries": [NVBENCH_SUMMARY]},
    {"name": "N=2", "summaries": None, "is_skipped": True},
]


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


def test_labelled_logs_of_two_frameworks_meet_in_one_table(user):
    run = user("report", f"Torch={user.write('a.log', TORCH)}", f"Caffe={user.write('b.log', CAFFE)}")
    assert run.comparisons("total")["alexnet"]["cost_ratio"] == pytest.approx(2)
    assert "Old is input Torch; new is input Caffe." in run.markdown


def test_runs_from_two_machines_are_never_pooled(user):
    for name in ("here", "there"):
        shutil.copytree(Path(__file__).parent / "data/format-1", user.folder / name)
    samples = user.folder / "there/samples.jsonl"
    first, *rest = samples.read_text().splitlines(keepends=True)
    session = json.loads(first)
    session["machine"]["host"] = "elsewhere"
    samples.write_text("".join([json.dumps(session) + "\n", *rest]))
    by_side = user("report", "here", "there").report
    assert (len(by_side["cells"]), by_side["axes"]) == (4, ["side", "machine"])
    assert [each["schedule"] for each in by_side["comparisons"] if each["metric"] == "time"] == ["turns"] * 2
    by_machine = user("report", "here", "there", "--axis", "machine", out="turned").report
    assert [
        (each["schedule"], each["cost_ratio"]) for each in by_machine["comparisons"] if each["metric"] == "time"
    ] == [("apart", 1)] * 2
    assert user("report", "here", "there", out="here").status == 2


def test_a_run_is_turned_another_way_without_measuring(user):
    user.write("bench.py", "def time_sum(size, times):\n    sum(range(size * times))")
    text = 'matrix.param = { size = [1000, 9000], times = [1, 4] }\nbenchmark.file = "bench.py"'
    assert user("run", user.write("m.toml", text), "--backend", "current", "--threshold=50%").status == 0

    def turned(**options):
        found = api.load(user.folder / "out", **options).comparisons
        return found[found.metric == "time"]

    assert list(turned(baseline="4").verdict) == ["faster"] * 2
    assert list(turned(baseline="4").cost_ratio) == pytest.approx(list(1 / turned().cost_ratio))
    assert [ratio > 3 for ratio in turned(axis="size").cost_ratio] == [True] * 2
    samples = api.load(user.folder / "out").samples
    assert set(samples[samples.metric == "time"]["param.size"]) == {"1000", "9000"}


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


def test_a_report_is_printed_under_an_ascii_locale(user):
    (user.folder / "t.csv").write_bytes(CLEAN.replace("LSTM", "Größe").encode())
    run = user("report", "t.csv", "--axis", "libs", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert run.status == 0
    assert "Größe" in run.stdout
    assert "Größe" in run.markdown
