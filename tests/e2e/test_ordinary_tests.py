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


@pytest.mark.parametrize("fault", ["def work(): return 0", "raise ImportError('gone')"])
def test_a_test_that_passes_only_on_the_old_side_is_broken_by_the_upgrade(online, fault):
    tests = "def test_it():\n    import quiet\n    assert quiet.work()\ndef test_other(): pass"
    done = compare(online, {"1.0": "def work(): return 1", "2.0": fault}, tests, "--threshold=50%")
    assert (done.status, done.report["answer"]) == (3, "cannot_tell"), done.stderr
    assert "test_it.test_it" in done.markdown
    assert "breaks 1 test" in done.report["first_line"]


def test_a_change_that_only_an_untimeable_test_runs_does_not_pass(online):
    tests = """
        import pytest, quiet, time
        @pytest.fixture
        def frozen(monkeypatch): monkeypatch.setattr(time, "perf_counter", lambda: 0.0)
        def test_it(frozen): quiet.work()
        """
    releases = {"1.0": "def work(): pass", "2.0": "def work(): [abs(n) for n in range(9000)]"}
    done = compare(online, releases, tests, "--threshold=50%")
    assert done.status == 3, done.stderr
    assert done.report["first_line"].startswith("Cannot tell: no test that runs changed code could be timed.")
    assert "Not timed: 1 test with more calls than before, such as test_it.test_it." in done.markdown


def test_the_warnings_that_pytest_keeps_are_no_leak(online):
    work = "import warnings\ndef work():\n    for n in range(50): {}"
    releases = {"1.0": work.format("pass"), "2.0": work.format("warnings.warn(f'old {n}', DeprecationWarning)")}
    online.take_time()
    done = compare(online, releases, "import quiet\ndef test_it(): quiet.work()", "--threshold=50%")
    found = done.comparisons()["test_it.test_it"]
    assert (found["verdict"], found.get("growth")) == ("slower", None)
