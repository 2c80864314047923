"""What is timed in the user's functions and pytest tests, and where they run."""

import pytest
from support.marks import long_in_docker
from support.wheels import write_wheel

SIDES = 'matrix.env.X = ["old", "new"]\ncompare.threshold = "100%"\nbenchmark.file = "bench/bench.py"'
MEANT = """
import asyncio, fcntl, itertools, json, os, tempfile
N = 20 if os.environ["X"] == "new" else 2
ticks = [0.0]

def tick():
    ticks[0] += N / 1000

def timer():
    return ticks[0]

async def work():
    await asyncio.sleep(0)
    tick()

def time_generator():
    return (tick() for _ in range(3))

def time_coroutine():
    return work()

def time_endless():
    return itertools.count()

class Consuming:
    async def setup(self):
        self.items, self.loop = [1], asyncio.get_running_loop()

    async def time_pop(self):
        assert self.loop is asyncio.get_running_loop()
        self.items.pop()
        tick()

class Holding:
    held = []

    def setup(self):
        self.held.append(open(os.environ["LOCK"], "w"))
        fcntl.flock(self.held[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)

    def time_locked(self):
        tick()

def track_cached():
    places = ["cache", os.path.dirname(__file__) + "/beside", tempfile.gettempdir() + "/cache"]
    for place in places:
        if not os.path.exists(place):
            with open(place, "w") as file:
                file.write(str(N))
    return sum(int(open(place).read()) for place in places) * int(open("../data/one").read())
"""


def test_what_was_meant_is_timed_by_the_benchmarks_own_clock(user):
    user.write("bench/bench.py", MEANT)
    user.write("data/one", "1")
    run = user("run", user.write("m.toml", SIDES), "--backend", "current", LOCK=str(user.folder / "lock"))
    levels = {name: (each["baseline_value"], each["candidate_value"]) for name, each in run.comparisons().items()}
    assert {name: levels.get(name) for name in levels if name != "time_endless"} == {
        "time_generator": pytest.approx((0.006, 0.06)),
        "time_coroutine": pytest.approx((0.002, 0.02)),
        "Consuming.time_pop": pytest.approx((0.002, 0.02)),
        "Holding.time_locked": pytest.approx((0.002, 0.02)),
    }
    assert "does not end" in run.results()["time_endless", "env.X-old"]["reason"]
    assert run.comparisons("value")["track_cached"]["cost_ratio"] == pytest.approx(10)
    assert [path.name for path in (user.folder / "bench").iterdir()] == ["bench.py"]


INI = """
[pytest]
addopts = --strict-markers --strict-config -p pytest_cov --cov motor -n auto
  --benchmark-skip -m "not benchmark" --size=2
pythonpath = .
filterwarnings = error
"""
CONFTEST = """
import pytest

def pytest_addoption(parser):
    parser.addoption("--size", type=int)

def pytest_benchmark_update_json(config, benchmarks, output_json):
    pass

@pytest.fixture(scope="session")
def size(request):
    return request.config.getoption("--size")
"""
TESTS = """
import motor, pytest
from pytest_codspeed import BenchmarkFixture

pytestmark = pytest.mark.benchmark(group="all", timer=motor.clock)

@pytest.mark.parametrize("times", [1, 3])
def test_call(benchmark, size, times):
    benchmark.extra_info["size"] = size
    assert benchmark(motor.work, size * times) > 0

def test_whole(size):
    motor.work(size)

class TestMore:
    def test_pedantic(self, codspeed_benchmark: BenchmarkFixture):
        codspeed_benchmark.pedantic(lambda items: motor.work(items.pop()) * 0, setup=lambda: (([5],), {}), rounds=2)

    def test_wrong(self, benchmark):
        assert benchmark(motor.work, 1) == 1

@pytest.mark.skip(reason="not today")
def test_skipped(benchmark):
    pass

@pytest.mark.xfail
def test_known(benchmark):
    benchmark(lambda: 1 / 0)
"""
MOTOR = """
spent = [0.0]
def clock():
    return spent[0]
def work(size):
    spent[0] += size * {0} / 1000
    return {0}
"""


@long_in_docker
def test_pytest_benchmarks_run_as_they_are_on_the_installed_versions(anywhere, online):
    anywhere.variables = online.variables  # pytest comes from this machine's index
    wheels = [write_wheel(anywhere.folder / "wheels", "motor", f"{n}.0", MOTOR.format(n)) for n in (1, 4)]
    anywhere.write("project/pytest.ini", INI)
    anywhere.write("project/conftest.py", CONFTEST)
    anywhere.write("project/motor.py", "raise ImportError('this is the checkout')")
    anywhere.write("project/tests/speed/test_motor.py", TESTS)
    anywhere.write("project/tests/test_other.py", "import absent")
    before = sorted((anywhere.folder / "project").rglob("*"))
    sides = [f"motor @ {wheel.as_uri()}" for wheel in wheels]
    run = anywhere("compare", *sides, "-b", "project/tests", "--threshold=100%")
    found = {name.removeprefix("speed.test_motor."): each for name, each in run.comparisons().items()}
    slower = {
        name: (each["baseline_value"], each["output"]) for name, each in found.items() if each["verdict"] == "slower"
    }
    assert slower == {
        "test_call[1]": (pytest.approx(0.002), "differs"),
        "test_call[3]": (pytest.approx(0.006), "differs"),
        "test_whole": (pytest.approx(0.002), "unchecked"),
        "TestMore.test_pedantic": (pytest.approx(0.005), "same"),
    }, run.stdout
    reasons = {
        name.rpartition(".")[2]: (result["status"], result["reason"])
        for (name, cell), result in run.results().items()
        if cell == "new" and result["reason"]
    }
    assert reasons == {
        "test_wrong": ("failed", "assert 4 == 1"),
        "test_skipped": ("skipped", "not today"),
        "test_known": ("skipped", "it is expected to fail"),
    }
    assert sorted((anywhere.folder / "project").rglob("*")) == before
