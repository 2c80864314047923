"""A project's ordinary tests as the workload: what is timed, and what the answer is."""

import signal
import socket

import pytest
from support.repository import Repository
from support.suites import LITTLE, MUCH, WIDE, WORK, compare, ran, slower
from support.waiting import wait_for

APP = "from markupsafe import Markup\ndef summary(page):\n    return Markup(page).striptags()"
TESTS = """
import app
def test_long(): assert "<" not in app.summary("<p>some <b>text</b></p>" * 2000)
def test_bystander(): assert sum(range(5000))
"""
CASE = "import os, socket, subprocess, sys, time, unittest\nclass T(unittest.TestCase):\n"


def case(*tests):
    """unittest starts sooner than pytest, and needs no index."""
    return CASE + "".join(f"    def {each}\n" for each in tests)


def bump(user, old, new, files):
    repository = Repository(user)
    (user.folder / "benchmarks/bench.py").unlink()
    for name, text in (files | {"requirements.txt": old}).items():
        user.write(name, text)
    repository.commit("bump")
    user.write("requirements.txt", new)
    repository.commit()
    return repository


@pytest.mark.core
def test_a_slow_bump_is_named_with_no_benchmark_and_no_configuration(online):
    repository = bump(online, "markupsafe==2.1.3", "markupsafe==2.1.4", {"app.py": APP, "tests/test_app.py": TESTS})
    done = online("pr", "--check")
    assert (done.status, done.report["answer"]) == (1, "slower"), done.stderr
    assert "markupsafe 2.1.3 → 2.1.4" in done.report["conclusion"]
    assert {"all tests", "test_app.test_long"} <= slower(done)
    assert done.comparisons()["all tests"]["threshold"] == 0.05
    assert done.comparisons()["test_app.test_long"]["threshold"] == 0.10
    for row in "import and collection", "all tests: queries", "all tests: connections", "all tests: peak memory":
        assert row in done.stdout
    assert repository.git("status", "--porcelain", "--ignored") == b"!! out/\n"


@pytest.mark.parametrize(
    ("body", "is_exercised"),
    [
        pytest.param("pass", False, id="nowhere"),
        pytest.param("import quiet; del sys.modules['quiet']", True, id="imported and forgotten"),
        pytest.param("subprocess.run([sys.executable, '-Ic', 'import quiet'])", True, id="in a child"),
    ],
)
def test_not_exercised_is_true(user, body, is_exercised):
    done = compare(user, LITTLE, LITTLE, case(f"test_it(self): {body}"))
    assert (done.status, done.report["answer"]) == (0, "no_slowdown" if is_exercised else "not_exercised"), done.stdout


SHARED_FIXTURE = """
import pytest, quiet
@pytest.fixture(scope="session")
def made(): return quiet.work()
def test_fails_anyway(made): assert not made
def test_it(made): pass
def test_too(made): pass
"""


@pytest.mark.long
def test_a_shared_fixture_counts_even_where_its_first_test_fails(online):
    done = compare(online, LITTLE, WORK.format(10_000_000), SHARED_FIXTURE)
    assert (done.status, slower(done)) == (1, {"all tests"}), done.stdout
    assert done.report["tests"]["failing"] == ["test_it.test_fails_anyway"]


def test_one_short_test_among_300_is_found(user):
    tests = case(*(f"test_{n}(self): sum(range(20_000))" for n in range(299)), "test_one(self): quiet.work()")
    done = compare(user, WORK.format(5_000), WORK.format(100_000), "import quiet\n" + tests)
    assert (done.status, slower(done)) == (1, {"test_it.T.test_one"}), done.stdout


@pytest.mark.parametrize(
    ("new", "files", "name"),
    [
        pytest.param(
            "import time; time.sleep(0.5)",
            "import quiet\n" + case("test_it(self): pass"),
            "import and collection",
            id="import",
        ),
        pytest.param(
            "import time; time.sleep(0.5)",
            case("test_it(self): import quiet"),
            "import and collection",
            id="late import",
        ),
        pytest.param(
            "import time\ndef work(): time.sleep(0.1)",
            case("test_it(self): import quiet; quiet.work()"),
            "test_it.T.test_it",
            id="sleep",
        ),
        pytest.param(
            "import time\ndef work(): time.sleep(0.1)",
            case("test_it(self): import quiet; quiet.work()")
            + "class Earlier(T):\n    @classmethod\n    def setUpClass(cls): raise unittest.SkipTest('no server')",
            "test_it.T.test_it",
            id="after a class that skips itself",
        ),
        pytest.param(
            WORK.format(10_000_000),
            case("test_it(self): subprocess.run([sys.executable, '-c', 'import quiet; quiet.work()'])"),
            "test_it.T.test_it",
            id="child",
        ),
    ],
)
def test_imports_waiting_and_children_count(user, new, files, name):
    done = compare(user, LITTLE, new, files)
    assert done.status == 1, done.stdout
    assert done.comparisons()[name]["low"] > 1.3  # the run may stop at the verdict of `all tests`
    assert name != "import and collection" or "test_it.T.test_it" not in slower(done)


@pytest.mark.parametrize(
    ("new", "files", "broken"),
    [
        pytest.param("def work(): return 0", {}, ["test_it.test_it"], id="fails"),
        pytest.param(
            "raise ModuleNotFoundError('gone')", {}, ["test_it.test_it"], id="is skipped", marks=pytest.mark.long
        ),
        pytest.param(
            "import os\ndef work(): os.abort()", {}, ["test_it.test_it"], id="crashes", marks=pytest.mark.long
        ),
        pytest.param(
            "", {"conftest.py": "from quiet import work"}, ["test_it.test_it", "test_it.test_other"], id="conftest"
        ),
    ],
)
def test_a_test_that_passes_only_on_the_old_side_is_broken_by_the_upgrade(online, new, files, broken):
    tests = "import pytest\ndef test_it(): assert pytest.importorskip('quiet').work()\ndef test_other(): pass"
    done = compare(online, LITTLE, new, {"tests/test_it.py": tests, **files})
    assert (done.status, done.report["answer"]) == (1, "breaks_tests"), done.stdout
    assert done.report["tests"]["broken"] == broken
    assert ("cannot import name 'work'" in done.markdown) == bool(files)
    assert done.report["tests"]["timed"] == 2 - len(broken)


def test_a_test_that_hangs_is_named_and_the_rest_go_on(user):
    tests = "import quiet\n" + case("test_a(self): pass", "test_hangs(self): quiet.work()", "test_z(self): pass")
    done = compare(user, LITTLE, "def work():\n    while True: pass", tests, keys="timeout = 2")
    assert (done.status, done.report["tests"]["unfinished"]) == (3, ["test_it.T.test_hangs"]), done.stdout
    assert "test_hangs" in done.report["first_line"]
    assert done.report["tests"]["timed"] == 2


def test_sides_that_collide_on_a_port_run_one_after_the_other(user):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    tests = "import quiet\n" + case("test_a(self): quiet.work()", "test_b(self): quiet.work()")
    tests += f"def setUpModule():\n    T.server = socket.create_server(('127.0.0.1', {port}))"
    done = compare(user, LITTLE, MUCH, tests)
    assert (done.status, done.report["answer"], done.report["tests"]["broken"]) == (1, "slower", []), done.stdout
    assert "collide" in done.report["tests"]["why_apart"]
    assert "one after the other" in done.markdown


@pytest.mark.parametrize(
    ("files", "words"),
    [
        pytest.param("raise ValueError('no token')\n" + case("test_it(self): pass"), "--env NAME", id="no name"),
        pytest.param("import absent\n" + case("test_it(self): pass"), "No module named 'absent'", id="no module"),
        pytest.param(case("test_it(self): os.environ['SHOP_TOKEN']"), "--env SHOP_TOKEN", id="withheld variable"),
        pytest.param(
            case("test_a(self): pass", *(f"test_{n}(self): self.skipTest('needs SHOP_TOKEN')" for n in "bc")),
            "--env SHOP_TOKEN",
            id="skipped for a withheld variable",
        ),
        pytest.param(
            {
                "tests/test_a.py": case("test_a(self): pass"),
                "tests/test_b.py": "import absent\n" + case(*(f"test_{n}(self): pass" for n in "abc")),
            },
            "3 of 4 tests fail",
            id="a large file does not load",
        ),
    ],
)
def test_tests_that_cannot_run_give_their_cause_in_the_first_line(user, files, words):
    done = compare(user, LITTLE, LITTLE, files, SHOP_TOKEN="a-made-up-value")
    assert done.status == 3, done.stdout
    assert words in done.report["first_line"]
    assert "To add evidence" not in done.stdout


def test_a_leak_is_red(user):
    tests = "import quiet\n" + case("test_it(self): quiet.work()")
    new = "kept = []\ndef work(): kept.extend(str(n) * 9 for n in range(300))"
    done = compare(user, new.replace("kept.extend", "list"), new, tests)
    assert (done.status, done.report["answer"]) == (1, "leaks"), done.stdout


@pytest.mark.long
def test_garbage_that_waits_for_a_full_collection_is_no_leak(user):
    old = "import gc\ndef work():\n    held = [b'x' * 300_000]\n    gc.collect(1)"
    new = old + "\n    held.append(held)\n    kept or kept.extend(map(str, range(5000)))\nkept = []"
    done = compare(user, old, new, "import quiet\n" + case("test_it(self): quiet.work()"), "--accept=*", "--budget=30s")
    assert "repeat" in [each["purpose"] for each in done.records("pass")]
    assert done.comparisons()["all tests"].get("growth") is None


@pytest.mark.long
def test_the_warnings_that_pytest_keeps_are_no_leak(online):
    work = "import warnings\ndef work():\n    for n in range(50): {}"
    old, new = work.format("pass"), work.format("warnings.warn(f'old {n}', DeprecationWarning)")
    done = compare(online, old, new, "import quiet\ndef test_it(): quiet.work()", "--accept=*", "--budget=60s")
    assert "repeat" in [each["purpose"] for each in done.records("pass")]
    assert done.comparisons()["all tests"].get("growth") is None


def test_a_suite_longer_than_the_budget_is_sampled(user):
    files = {f"tests/test_{n}.py": "import quiet\n" + case("test_it(self): time.sleep(0.05)") for n in range(200)}
    done = compare(user, LITTLE, LITTLE, files, "--budget=10s")
    tests = done.report["tests"]
    assert 0 < tests["timed"] < tests["collected"] == 200, done.stdout
    timed = sorted(int(test[11:-14]) for each in done.records("pass") for test in each["sides"][0]["passed"])
    assert max(map(str, timed)) > "3"  # not only the files that come first
    assert f"{tests['timed']} of the 200" in done.report["first_line"] or done.status == 3


def test_an_interrupted_run_continues(user):
    tests = "import quiet\n" + case("test_it(self): time.sleep(0.3)")
    compare(user, LITTLE, LITTLE, tests, "--budget=0.1s", out="first")
    running = user.start("run", "m.toml", WIDE)
    samples = user.folder / "out/samples.jsonl"
    wait_for(lambda: samples.exists() and '"kind":"pass"' in samples.read_text())
    running.send_signal(signal.SIGINT)
    assert running.wait() == 3
    before = samples.read_text()
    done = user("run", "m.toml", WIDE, "--check")
    assert done.status == 0, done.stdout
    assert samples.read_text().startswith(before)
    assert done.comparisons()["all tests"]["rounds"] == len(done.records("pass"))


def test_only_and_tests_choose_in_a_matrix_run_too(user):
    files = {
        f"tests/test_{name}.py": "import quiet\n" + case("test_a(self): pass", "test_b(self): pass") for name in "xy"
    }
    done = compare(user, LITTLE, LITTLE, files, "--tests=tests/test_y.py", "--only=T.test_b")
    assert list(ran(done)) == ["tests/test_y.py::T.test_b"], done.stderr
    done = user("run", "m.toml", "--only=test_c", out="other")
    assert (done.status, "no test matches 'test_c'" in done.stderr) == (2, True)


FIRST_CREATES = """
import pathlib, sqlite3, time, unittest
row = pathlib.Path({row!r})
class T(unittest.TestCase):
    def test_a(self): time.sleep(0.02)
    def test_creates(self):
        time.sleep(0.02)
        if row.exists():
            row.unlink()
        else:
            row.touch()
            sqlite3.connect(":memory:").execute("select 1").connection.close()
            time.sleep(0.02)
    def test_z(self): time.sleep(0.02)
"""


def test_the_side_that_reaches_shared_state_first_changes_from_pass_to_pass(user, tmp_path_factory):
    done = compare(
        user,
        LITTLE,
        LITTLE + "\n",
        "import quiet" + FIRST_CREATES.format(row=str(tmp_path_factory.mktemp("db") / "row")),
    )
    old_sides = [each["sides"][0]["passed"] for each in done.records("pass")]
    queries = [timings["tests/test_it.py::T.test_creates"][2] for timings in old_sides]
    assert (done.status, queries[:3]) in [(0, [0, 1, 0]), (0, [1, 0, 1])], done.stdout


LOCKS = """
import fcntl, socket, time, unittest
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname()).close()
def locked(self):
    with open({row!r}, "w") as row:
        fcntl.flock(row, fcntl.LOCK_EX | fcntl.LOCK_NB)
        end = time.process_time() + 0.03
        while time.process_time() < end: pass
T = type("T", (unittest.TestCase,), {{f"test_{{n}}": locked for n in range(5)}})
"""


def test_sides_that_talk_to_a_server_never_run_a_test_at_the_same_time(user, tmp_path_factory):
    done = compare(
        user, LITTLE, LITTLE + "\n", "import quiet" + LOCKS.format(row=str(tmp_path_factory.mktemp("db") / "row"))
    )
    assert done.report["tests"]["timed"] == 5, done.stdout
    assert not any(side.get("failed") for each in done.records("pass") for side in each["sides"])
