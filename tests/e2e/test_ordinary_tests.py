"""A project's ordinary tests as the workload."""

import pytest
from support.repository import Repository
from support.wheels import write_wheel

APP = "from markupsafe import Markup\ndef summary(page):\n    return Markup(page).striptags()"
TESTS = """
import app
def test_long(): assert "<" not in app.summary("<p>some <b>text</b></p>" * 2000)
def test_bystander(): assert sum(range(5000))
"""


def bump(user, old, new, files):
    repository = Repository(user)
    (user.folder / "benchmarks/bench.py").unlink()
    for name, text in (files | {"requirements.txt": old}).items():
        user.write(name, text)
    repository.commit("bump")
    user.write("requirements.txt", new)
    repository.commit()
    return repository


def test_a_slow_bump_is_named_with_no_benchmark_and_no_configuration(online):
    repository = bump(online, "markupsafe==2.1.3", "markupsafe==2.1.4", {"app.py": APP, "tests/test_app.py": TESTS})
    done = online("pr", "--check")
    assert (done.status, done.report["answer"]) == (1, "slower"), done.stderr
    assert done.report["first_line"].startswith("test_app.test_long is ")
    assert "because of markupsafe 2.1.3 → 2.1.4" in done.report["first_line"]
    assert done.report["exercised"] == {"markupsafe": ["test_app.test_long"]}
    assert set(done.comparisons()) == {"test_app.test_long", "import and collection"}
    assert "The threshold is 10%." in done.markdown
    assert repository.git("status", "--porcelain", "--ignored") == b"!! out/\n"


def test_a_bump_that_no_test_runs_is_not_exercised(online):
    files = {"app.py": APP, "tests/test_app.py": TESTS}
    bump(online, "markupsafe==2.1.3\nsix==1.15.0", "markupsafe==2.1.3\nsix==1.16.0", files)
    done = online("pr", "--check", "--threshold=50%")
    assert (done.status, done.report["answer"]) == (0, "not_exercised"), done.stderr
    assert done.report["first_line"] == "The change is not exercised: no test runs six."
    assert online("report", "out", "--strict", out="strict").status == 3


AWKWARD = """
import asyncio, pathlib, time, unittest
import pytest, quiet

seen, order = set(), []

@pytest.fixture
def rows():
    time.sleep(0.02)
    return [1, 2, 3]

def test_changes_its_fixture(rows):
    assert rows.pop() == 3 and quiet.work()

def test_works_once():
    assert "it" not in seen and quiet.work()
    seen.add("it")

def test_writes(tmp_path):
    (tmp_path / "new").mkdir()
    pathlib.Path("litter.txt").write_text(str(quiet.work()))

def test_first():
    order.append(1)

def test_needs_the_first():
    assert order and quiet.work()

class Plain(unittest.TestCase):
    def setUp(self):
        time.sleep(0.02)
        self.rows = [1]

    def test_it(self):
        assert self.rows.pop() and quiet.work()

class Waiting(unittest.IsolatedAsyncioTestCase):
    async def test_it(self):
        await asyncio.sleep(0)
        assert quiet.work()

def test_never_passes():
    assert not quiet.work()
"""
TIMED = ["test_changes_its_fixture", "test_works_once", "test_writes", "test_needs_the_first"]
TIMED += ["Plain.test_it", "Waiting.test_it"]


def compare(user, releases, tests, *options):
    for version, text in releases.items():
        write_wheel(user.folder / "wheels", "quiet", version, text)
    user.write("tests/test_it.py", tests)
    wheels = [f"./wheels/quiet-{version}-py3-none-any.whl" for version in releases]
    user.write("m.toml", f'[matrix]\nquiet = {wheels}\n[[benchmark]]\ntests = "tests"\n')
    return user("run", "m.toml", "--check", *options)


def test_tests_that_are_no_benchmarks_are_timed_without_their_fixtures(online):
    work = "def work(): return sum(range({}))"
    online.write("conftest.py", "")  # pytest then puts the checkout, with its stale metadata, first on the path
    online.write("quiet.egg-info/PKG-INFO", "Name: quiet\nVersion: 0.1")
    online.write("quiet.egg-info/top_level.txt", "quiet")
    done = compare(online, {"1.0": work.format(20_000), "2.0": work.format(200_000)}, AWKWARD, "--threshold=50%")
    found = done.comparisons()
    assert done.status == 1, done.stderr
    assert {name for name in found if found[name]["verdict"] == "slower"} == {f"test_it.{name}" for name in TIMED}
    assert "test_it.test_never_passes" in done.markdown.split("Tests that are left out: 1")[1]
    assert not list(online.folder.rglob("litter.txt"))


@pytest.mark.parametrize("fault", ["def work(): return 0", "raise ModuleNotFoundError('gone')"])
def test_a_test_that_passes_only_on_the_old_side_is_broken_by_the_upgrade(online, fault):
    tests = "import pytest\ndef test_it(): assert pytest.importorskip('quiet').work()\ndef test_other(): pass"
    done = compare(online, {"1.0": "def work(): return 1", "2.0": fault}, tests, "--threshold=50%")
    assert (done.status, done.report["answer"]) == (3, "cannot_tell"), done.stderr
    assert "test_it.test_it" in done.markdown
    assert "breaks 1 test" in done.report["first_line"]


FIXTURES = """
import pytest, quiet, time, unittest.mock

@pytest.fixture
def made(): return quiet.work()
def test_made(made): pass

@pytest.fixture
def frozen(monkeypatch): monkeypatch.setattr(time, "perf_counter", lambda: 0.0)
def test_frozen(frozen): quiet.work()

@pytest.fixture
def no_files(monkeypatch): monkeypatch.setattr("builtins.open", unittest.mock.mock_open())
def test_mocked(no_files): quiet.work()
"""


def test_fixtures_that_run_the_change_or_hinder_timing_are_timed_with_their_test(online):
    work = "def work(): return sum(range({}))"
    done = compare(online, {"1.0": work.format(20_000), "2.0": work.format(1_000_000)}, FIXTURES, "--threshold=50%")
    slower = {name for name, each in done.comparisons().items() if each["verdict"] == "slower"}
    assert slower == {"test_it.test_made", "test_it.test_frozen", "test_it.test_mocked"}, done.stdout


SHARED_FIXTURE = """
import pytest, quiet
@pytest.fixture(scope="module")
def made(): return quiet.work(0)
def test_it(made): pass
"""
TOO_LATE = "import quiet\ndef test_it(): quiet.work(1)\ndef test_quick(): quiet.work(0)"


@pytest.mark.parametrize(
    ("tests", "words"),
    [
        pytest.param(SHARED_FIXTURE, "may run the change", id="a shared fixture"),
        pytest.param("import absent, quiet", "may run the change, but fails", id="a module that does not load"),
        pytest.param(TOO_LATE, "test_it.test_it looks much slower", id="too late", marks=pytest.mark.long),
    ],
)
def test_what_may_hide_a_slowdown_and_is_not_timed_does_not_pass(online, tests, words):
    online.write("tests/test_other.py", "def test_bystander(): pass")
    work = "import time\ndef work(n): time.sleep(n * {})"
    done = compare(online, {"1.0": work.format(0.5), "2.0": work.format(7)}, tests, "--threshold=50%", "--budget=40s")
    assert (done.status, done.report["answer"]) == (3, "cannot_tell"), done.stderr
    assert words in done.report["first_line"]


@pytest.mark.long
def test_the_warnings_that_pytest_keeps_are_no_leak(online):
    work = "import warnings\ndef work():\n    for n in range(50): {}"
    releases = {"1.0": work.format("pass"), "2.0": work.format("warnings.warn(f'old {n}', DeprecationWarning)")}
    online.take_time()
    done = compare(online, releases, "import quiet\ndef test_it(): quiet.work()", "--threshold=50%")
    found = done.comparisons()["test_it.test_it"]
    assert (found["verdict"], found.get("growth")) == ("slower", None)
