"""The built-in suite, as far as it needs no framework."""

import json
import os
import shutil

import pytest

from bumpbench.harness.workloads import BUILTINS, MODELS, load
from bumpbench.harness.workloads.networks import NETWORKS
from bumpbench.matrix.loader import examples


@pytest.mark.core
def test_list_shows_every_built_in_parameter_and_example(user):
    shown = user("list").stdout
    parameters = {key for builtin in BUILTINS.values() for key in builtin.parameters}
    assert MODELS.keys() == NETWORKS.keys()
    assert all(f"\n{name} " in shown for name in (*BUILTINS, *parameters, *examples()))


@pytest.mark.parametrize("name", examples())
def test_every_example_plans_and_says_what_it_needs(user, name):
    plan = user("plan", name, "--json")
    assert {cell["status"] for cell in json.loads(plan.stdout)["cells"]} == {"ok"}, plan.stdout
    assert examples()[name].read_text().startswith("# Needs: ")


def builtin(name, **params):
    return load({"target": name, "params": params})


def test_a_shape_that_is_none_is_refused(user):
    plan = user("plan", user.write("m.toml", 'benchmark = [{ use = "matmul", params.shape = "32x650" }]'))
    assert (plan.status, "32x650x2600" in plan.stderr) == (2, True)


def test_import_time_is_that_of_a_fresh_process_each_time(user):
    user.write("slow.py", "import time; time.sleep(0.05)")
    matrix = user.write("m.toml", 'benchmark = [{ use = "import_time", params.module = "slow" }]')
    run = user("run", matrix, "--backend", "current", PYTHONPATH=str(user.folder))
    assert run.results()["import_time", "default"]["value"] >= 0.05


@pytest.mark.long
def test_the_report_names_the_size_at_which_a_side_starts_to_win(user):
    user.write("bench.py", "def time_step(size, way):\n    sum(range(size if way == 'plain' else 20_000))")
    text = 'matrix.param = { size = [100, 1000, 500000], way = ["plain", "costly"] }\nbenchmark.file = "bench.py"'
    run = user("run", user.write("m.toml", text), "--backend", "current", "--threshold=50%")
    assert (
        "With way costly, it starts to win at size 500000; at 1000 the verdict is slower." in run.report["conclusion"]
    )


@pytest.mark.skipif(not shutil.which(os.environ.get("CAFFE", "caffe")), reason="no caffe program; set CAFFE")
@pytest.mark.parametrize("name", [name for name in MODELS if name != "lstm"])
def test_caffe_times_the_same_description(name):
    workload = builtin(name, framework="caffe", device="cpu")
    seconds, parts = workload.call(), workload.split(None)
    workload.teardown()
    assert 0 < parts["forward"] < seconds
