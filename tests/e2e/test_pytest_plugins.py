"""The same test files under pytest-benchmark, pytest-codspeed and bumpbench."""

import json
import subprocess
import sys

import pytest
from uv import find_uv_bin

CLOCK = """
spent = [0.0]
def clock():
    spent[0] += 1e-9  # pytest-benchmark first looks for its resolution
    return spent[0]
def work(size):
    spent[0] += size / 1000
    return size
"""
# As codeflash-benchmark does, it offers a `benchmark` that only calls the function.
RIVAL = """
import pytest
@pytest.fixture
def benchmark():
    return lambda function, *args, **kwargs: function(*args, **kwargs)
"""
FOR_BOTH = """
import pytest
from motor import clock, work

def test_call(benchmark):
    benchmark._timer = clock
    assert benchmark(work, size=2) == 2

def test_setup(benchmark):
    benchmark._timer = clock
    assert benchmark.pedantic(work, setup=lambda: ((3,), {}), teardown=lambda size: work(50), rounds=2) == 3
"""
FOR_BENCHMARK = """
from motor import clock, work

def test_keyword_and_stats(benchmark, request):
    benchmark._timer = clock
    assert request.config.getoption("benchmark_min_rounds") == benchmark._min_rounds == 7
    assert request.config.getoption("--benchmark-disable-gc") is False
    benchmark(function_to_benchmark=work, size=4)
    stats = benchmark.stats
    assert round(stats.stats.sorted_data[0], 6) == round(stats["median"], 6) == round(stats.get("hd15iqr"), 6) == 0.004
    assert stats.as_dict()["name"] == stats.name == "test_keyword_and_stats"
    assert stats.as_dict()["stats"]["data"] == stats.stats.data
    assert stats.as_dict(flat=True, include_data=False).keys() >= stats.stats.as_dict().keys() >= {"outliers", "ops"}

def test_setup_gets_nothing(benchmark):
    benchmark._timer, seen = clock, []
    benchmark.pedantic(work, args=(5,), setup=lambda given=None: seen.append(given))
    assert set(seen) == {None}
"""
FOR_CODSPEED = """
from motor import clock, work

def test_target(benchmark):
    benchmark._timer = clock
    assert benchmark(target=work, size=6) == 6

def test_setup_gets_the_arguments(benchmark):
    benchmark._timer = clock
    assert benchmark.pedantic(lambda items: work(items.pop()), args=([],), setup=lambda items: items.append(7)) == 7
"""


def test_the_same_files_pass_with_the_same_figures(online):
    for name, text in {"both": FOR_BOTH, "benchmark": FOR_BENCHMARK, "codspeed": FOR_CODSPEED}.items():
        online.write(f"project/test_{name}.py", text)
    online.write("project/motor.py", CLOCK)
    project = online.write("project/rival.py", RIVAL).parent

    def under(plugin, *options):
        folder = online.folder / plugin
        install = [find_uv_bin(), "pip", "install", "--python", sys.executable, "--target", folder, f"pytest-{plugin}"]
        subprocess.run(install, check=True, env=online.variables | {"UV_SYSTEM_CERTS": "1"})
        command = [sys.executable, "-S", "-m", "pytest", "test_both.py", f"test_{plugin}.py", *options]
        done = subprocess.run(command, cwd=project, env={"PYTHONPATH": str(folder)}, capture_output=True, text=True)
        assert "4 passed" in done.stdout, done.stdout + done.stderr

    under("benchmark", "--benchmark-min-rounds=7", "--benchmark-max-time=0.01", "--benchmark-json=real.json")
    under("codspeed", "--codspeed", "--codspeed-warmup-time=0", "--codspeed-max-rounds=2")
    real = {
        each["name"]: each["stats"]["median"] for each in json.loads((project / "real.json").read_text())["benchmarks"]
    }

    online.write("project/pytest.ini", "[pytest]\naddopts = --benchmark-min-rounds 7")
    online.write("project/conftest.py", 'pytest_plugins = ["rival"]')
    online.write("m.toml", '[[benchmark]]\nfile = "project"')
    run = online("run", "m.toml")
    ours = {name.rpartition(".")[2]: each["value"] for (name, _), each in run.results().items()}
    assert ours == pytest.approx(real | {"test_target": 0.006, "test_setup_gets_the_arguments": 0.007}, rel=1e-3), (
        run.stdout
    )
