"""The project's own runner, with its plugins and options."""

import pytest
from support.suites import LITTLE, MUCH, compare, ran, slower

PLUGINS = ["pytest-xdist", "pytest-cov", "pyfakefs", "freezegun", "hypothesis", "pytest-randomly"]
WITH_PLUGINS = """
import asyncio, os, pathlib, time, unittest, unittest.mock
import pytest, quiet
from freezegun import freeze_time
from hypothesis import given, settings, strategies

def test_worker(worker_id): assert worker_id == "master" and quiet.work()
def test_no_cover(no_cover): quiet.work()
def test_fake_files(fs): fs.create_file("/proc/self/made-up"); quiet.work()
def test_no_clock(monkeypatch): monkeypatch.setattr(time, "clock_gettime", None); quiet.work()
def test_litter(): pathlib.Path("litter.txt").write_text(str(quiet.work()))

@freeze_time("2020-01-01")
def test_frozen(): pass

@settings(max_examples=5, deadline=None)
@given(strategies.integers(0, 1_000_000))
def test_examples(n): sum(range(n))

@pytest.mark.parametrize("name", [os.urandom(4).hex()])
def test_other_name_each_time(name): quiet.work()

@pytest.mark.parametrize("case", ["kept", "gone"][: 3 - int(quiet.__version__[0])])
def test_cases(case): pass

class Waiting(unittest.IsolatedAsyncioTestCase):
    async def test_it(self):
        await asyncio.sleep(0)
        quiet.work()
"""
MANY_MODULES = "\nimport sys, types\nfor n in range(3000): sys.modules[f'made{n}'] = types.ModuleType('made')"


def test_pytest_runs_serially_with_its_plugins(online):
    files = {"tests/test_it.py": WITH_PLUGINS, "pytest.ini": "[pytest]\naddopts = -n 2 --cov=. -x --reruns 2"}
    gone = "tests/test_it.py::test_cases[gone]"
    done = compare(online, LITTLE, MUCH + MANY_MODULES, files, packages=PLUGINS)
    assert (done.status, done.report["tests"]["timed"], done.report["tests"]["failing"]) == (1, 10, [gone]), done.stdout
    assert slower(done).isdisjoint({"test_it.test_frozen", "test_it.test_examples"})
    assert done.comparisons()["test_it.test_fake_files"]["cost_ratio"] > 1
    assert not list(online.folder.rglob("litter.txt"))


@pytest.mark.long
def test_a_slowdown_in_pytest_itself_counts(online):
    """pytest 8.2.0 sets a package's parametrized fixture up again for each file."""
    fixture = "import pytest, time\n@pytest.fixture(scope='package', params=[1, 2])\ndef rig(): time.sleep(0.1)"
    files = {f"tests/test_{name}.py": "def test_it(rig): pass" for name in "abcdef"}
    for name, text in (files | {"conftest.py": fixture, "tests/__init__.py": "", "pytest.ini": ""}).items():
        online.write(name, text)
    done = online("compare", "pytest==7.4.4", "pytest==8.2.0", "--tests=tests", "--check")
    assert (done.status, "all tests" in slower(done)) == (1, True), done.stdout


PLAIN = """
import pathlib, unittest, quiet
class T(unittest.TestCase):
    def test_seeded(self): self.assertTrue(pathlib.Path("seed").is_dir() and quiet.work())
    def test_runs_another(self): unittest.TestSuite([T("test_seeded")]).run(unittest.TestResult())
    @unittest.skip("not today")
    def test_skipped(self): pass
    def test_parts(self):
        with self.subTest(): self.fail("one part")
class NoClass(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no server")
    def test_it(self): pass
"""


def test_any_command_that_ends_in_unittest_is_followed(anywhere):
    files = {"checks/plain.py": PLAIN, "test.sh": "cd . && python -m unittest -f checks.plain"}
    done = compare(anywhere, LITTLE, MUCH, files, keys='test_command = "sh test.sh"\nprepare = "mkdir seed"')
    assert done.status == 1, done.stdout
    assert sorted(ran(done)) == ["checks/plain.py::T.test_runs_another", "checks/plain.py::T.test_seeded"]
    assert sorted(done.report["tests"]["failing"]) == ["plain.NoClass.test_it", "plain.T.test_parts"]
    assert not (anywhere.folder / "seed").exists()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('test_command = "true"', "it ran no test with pytest or unittest"),
        ('test_command = "python -m unittest plain; python -m unittest plain"', "more than one run of tests"),
        ('prepare = "echo no such table; exit 1"', "no such table"),
    ],
)
def test_a_command_that_cannot_be_followed_is_not_green(user, keys, words):
    done = compare(user, LITTLE, LITTLE, {"plain.py": PLAIN, "test_it.py": PLAIN}, keys=keys)
    assert done.status == 3, done.stdout
    assert words in done.report["first_line"]


def test_the_installed_release_is_tested_and_not_the_checkout_of_it(online):
    files = {
        "quiet/__init__.py": LITTLE,
        "conftest.py": "",
        "tests/test_it.py": "import quiet\ndef test_it(): quiet.work()",
    }
    done = compare(online, LITTLE, MUCH, files)
    assert (done.status, "all tests" in slower(done)) == (1, True), done.stdout


SESSION = """
import pathlib, time, pytest, quiet
@pytest.fixture(scope="session", autouse=True)
def table():
    row = pathlib.Path({row!r})
    row.touch()
    yield row
    row.unlink(missing_ok=True)
    quiet.work()
def test_first(table): time.sleep(0.02)
def test_last(table): time.sleep(0.02); assert table.exists()
"""


@pytest.mark.parametrize(
    ("new", "answer"),
    [("import time\ndef work(): time.sleep(0.2)", "slower"), ("def work(): raise ValueError", "breaks_tests")],
    ids=["slower", "fails"],
)
@pytest.mark.long
def test_the_sessions_teardown_waits_for_the_other_side_and_still_counts(online, tmp_path_factory, new, answer):
    tests = SESSION.format(row=str(tmp_path_factory.mktemp("shared") / "row"))
    done = compare(online, "def work(): pass", new, tests)
    assert (done.status, done.report["answer"]) == (1, answer), done.stdout
    assert not any(each["sides"][0].get("failed") for each in done.records("pass"))


LAZY = """
import functools, time
time.sleep({at_import})
@functools.cache
def set_up(): time.sleep({at_first_use})
def work(): set_up(); time.sleep(0.01)
def first(): time.sleep({in_first_test})
"""


@pytest.mark.parametrize("runner", ["unittest discover tests", pytest.param("pytest", marks=pytest.mark.long)])
@pytest.mark.parametrize(("in_first_test", "answer"), [(0, "no_slowdown"), (0.04, "slower")])
def test_work_that_moves_from_start_up_to_the_first_test_does_not_accuse_it(online, runner, in_first_test, answer):
    old = LAZY.format(at_import=0.3, at_first_use=0, in_first_test=0)
    new = LAZY.format(at_import=0.26, at_first_use=0.04, in_first_test=in_first_test)
    tests = (
        "import quiet, time, unittest\nclass T(unittest.TestCase):\n    def test_a(self): quiet.work(); quiet.first()"
    )
    files = {"tests/test_a.py": tests, "tests/test_b.py": tests.replace("quiet.first()", "time.sleep(0.3)")}
    done = compare(online, old, new, files, keys=f'test_command = "python -m {runner}"')
    assert done.report["answer"] == answer, done.stdout
    assert any(each.get("warmed") for each in done.records("pass"))
