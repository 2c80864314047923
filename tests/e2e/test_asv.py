"""asv's conventions, and commands, as benchmarks."""

import pytest
from support.marks import long_in_docker

SUITE = """
import os
import motor
from . import LOG

class Cached:
    params = ([1, 2], ["a"])
    param_names = ["n", "letter"]
    skip_params = [(2, "a")]
    unit = "things"

    def setup_cache(self):
        with open(LOG, "a") as log:
            log.write(motor.__version__ + " ")
        with open("made.txt", "w") as made:
            made.write("5")
        return {"base": 10 * int(motor.__version__[0])}

    def setUp(self, cache, n, letter):
        self.made = int(open("made.txt").read())

    def track_count(self, cache, n, letter):
        return cache["base"] + self.made * n

class Consuming:
    number = 3

    def setup(self):
        self.items = [0] * 3

    def time_pop(self):
        self.items.pop()

def timeraw_import():
    return "time.sleep(0.02)", "import time; time.sleep(0.1)"

def peakmem_block():
    b"x" * (int(motor.__version__[0]) * 60 << 20)

def track_zero():
    return 0

if motor.__version__ == "2.0.0":
    def time_only_new():
        pass
"""


@long_in_docker
def test_an_asv_suite_runs_unchanged(anywhere):
    anywhere.write("suite/__init__.py", "import os\nLOG = os.path.abspath('.shared/caches.log')")
    anywhere.share()
    anywhere.write("suite/things.py", SUITE)
    run = anywhere("compare", "motor==1.0.0", "motor==2.0.0", "-b", "suite", "--threshold=60%")
    assert run.status == 0, run.stdout
    count = run.comparisons("value")["things.Cached.track_count(1, 'a')"]
    assert (count["baseline_value"], count["candidate_value"], count["verdict"]) == (
        pytest.approx(15),
        pytest.approx(25),
        "slower",
    )
    assert sorted((anywhere.folder / ".shared/caches.log").read_text().split()) == ["1.0.0", "2.0.0"]
    assert "n: 1; letter: 'a'" in run.markdown and " things | " in run.markdown
    assert {side["calls"] for r in run.records("round") if "pop" in r["benchmark"] for side in r["cells"].values()} == {
        3
    }
    assert 0.02 <= run.results()["things.timeraw_import", "old"]["value"] < 0.1
    assert run.comparisons("peak_memory")["things.peakmem_block"]["verdict"] == "slower"
    assert set(run.comparisons()) == {"things.Consuming.time_pop", "things.timeraw_import"}
    reasons = {
        name: result["reason"] for (name, cell), result in run.results().items() if cell == "old" and result["reason"]
    }
    assert reasons == {
        "things.Cached.track_count(2, 'a')": "these parameters are among its skip_params",
        "things.track_zero": "it returned 0, and only figures above zero can be compared",
        "things.time_only_new": "this cell does not have the benchmark",
    }


@pytest.mark.core
def test_a_command_in_place_of_a_file(user):
    script = "import motor; print('Speed:', 900 // int(motor.__version__[0]), 'answer', motor.work())"
    options = "--metric", r"speed[items/s]=Speed: (\d+)", "--output", r"answer (\d+)", "--threshold=60%", "--check"
    run = user("compare", "motor==1.0.0", "motor==3.0.0", *options, "--", "python", "-c", script)
    (speed,) = run.comparisons("speed").values()
    assert (run.status, speed["cost_ratio"], speed["output_detail"]) == (1, pytest.approx(3), "7 became 8 at [0]")
    assert run.report["command"].endswith("motor.work())'")
    stray = user("compare", "motor==1.0.0", "gear", "motor==2.0.0", "-b", "python_loop")
    assert (stray.status, "an argument too many" in stray.stderr) == (2, True)


def test_metrics_from_one_stream_a_file_and_a_reader(user):
    user.write("old.txt", "took 5")
    user.write(
        "m.toml",
        r"""
        matrix.param.n = [2, 6]

        [[benchmark]]
        name = "places"
        command = "echo took 1; echo took {n} >&2; echo took 7 > new.txt"
        metrics.errors = { regex = 'took (\d)', unit = "ms", source = "stderr" }
        metrics.written = { regex = 'took (\d)', unit = "ms", source = "new.txt" }

        [[benchmark]]
        name = "stale"
        command = "echo nothing written"
        metrics.written = { regex = 'took (\d)', unit = "ms", source = "old.txt" }

        [[benchmark]]
        name = "mxnet"
        command = "echo Speed: {n}00.0 samples/sec"
        reader = "auto"

        [[benchmark]]
        name = "other"
        command = "echo hello"
        reader = "caffe"
        """,
    )
    run = user("run", "m.toml", "--backend", "current", "--threshold=60%")
    ratios = {(each["benchmark"], each["metric"]): each["cost_ratio"] for each in run.report["comparisons"]}
    assert [ratios[key] for key in (("places", "errors"), ("places", "written"), ("mxnet", "speed"))] == pytest.approx(
        [3, 1, 1 / 3]
    )
    assert (
        run.results()["stale", "param.n-2"]["reason"] == "the command did not write old.txt; it ends: nothing written"
    )
    assert "no results in the format 'caffe'" in run.results()["other", "param.n-2"]["reason"]
