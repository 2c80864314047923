"""`report` on CSV, other tools' results and several runs. The files are made up."""

import json
import shutil

import pytest
from support import GOLDEN
from support.imported_files import CAFFE, CLEAN, TORCH

from bumpbench import api


@pytest.mark.core
def test_single_figures_give_the_exact_difference_and_no_verdict(user):
    run = user("report", user.write("t.csv", CLEAN), "--axis", "libs", "--check")
    assert run.status == 3  # nothing was judged
    assert "| 9.0 | 2,832 | 2,822 | +0.3% |\n| 12.10 | 1,005 | 1,051 | −4.4% |" in run.markdown
    assert {(each["low"], each["verdict"]) for each in run.report["comparisons"]} == {(None, "inconclusive")}
    assert user("report", "out/samples.csv", out="again").report["comparisons"] == run.report["comparisons"]


def test_labelled_logs_of_two_frameworks_meet_in_one_table(user):
    run = user("report", f"Torch={user.write('a.log', TORCH)}", f"Caffe={user.write('b.log', CAFFE)}")
    assert run.comparisons("total")["alexnet"]["cost_ratio"] == pytest.approx(2)
    assert "Old is input Torch; new is input Caffe." in run.markdown


def test_runs_from_two_machines_are_never_pooled(user):
    for name in ("here", "there"):
        shutil.copytree(GOLDEN / "format-1", user.folder / name)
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


def test_a_report_is_printed_under_an_ascii_locale(user):
    (user.folder / "t.csv").write_bytes(CLEAN.replace("LSTM", "Größe").encode())
    run = user("report", "t.csv", "--axis", "libs", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert run.status == 0
    assert "Größe" in run.stdout
    assert "Größe" in run.markdown
