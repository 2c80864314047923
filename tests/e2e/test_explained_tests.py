"""Plain `pr` on a project's tests: a red answer comes with its function, statement or import, and its package."""

import pytest
from support.repository import Repository
from support.suites import LITTLE, MUCH, WIDE
from support.wheels import write_wheel

CASE = "import sqlite3, unittest, quiet\nclass T(unittest.TestCase):\n"
FIXTURE = "    @classmethod\n    def setUpClass(cls): quiet.work(5)\n"
QUERIES = "def work(db): return [db.execute('SELECT 7') for _ in range({})]"
SPIN = "import time\nend = time.process_time() + 0.6\nwhile time.process_time() < end: pass"


def bump(user, old, new, tests):
    """`idle` moves too, and nothing loads it. `heavy` is on both sides."""
    for name, texts in {"quiet": (old, new), "idle": ("", "# new"), "heavy": (SPIN, SPIN)}.items():
        for version, text in zip(("1.0", "2.0"), texts, strict=True):
            write_wheel(user.folder / "wheels", name, version, text)
    repository = Repository(user)
    (user.folder / "benchmarks/bench.py").unlink()
    user.write("tests/test_it.py", CASE + tests)
    user.write("requirements.txt", "--find-links wheels\nquiet==1.0\nidle==1.0\nheavy==1.0")
    repository.commit("bump")
    user.write("requirements.txt", "--find-links wheels\nquiet==2.0\nidle==2.0\nheavy==1.0")
    done = user("pr", "--base=main", "--check", WIDE, "--test-command=python -m unittest discover tests")
    assert done.status == 1, done.stdout + done.stderr
    if done.report["answer"] == "slower":
        assert [each["packages"] for each in done.report["culprits"]][:1] == [["quiet"]]
    assert len(done.report["cells"]) == 2  # nothing more was built
    return done


@pytest.mark.parametrize(
    "tests",
    [
        "    def test_it(self): quiet.work()\n    def test_other(self): sum(range(10**6))",
        pytest.param(FIXTURE + "    def test_it(self): sum(range(10**6))", marks=pytest.mark.long),
    ],
    ids=["in a test", "in a shared fixture"],
)
def test_the_function_is_named_with_its_diff_and_a_table_by_package(user, tests):
    done = bump(user, LITTLE, MUCH, tests)
    assert "quiet: work (quiet/__init__.py:2)" in done.report["conclusion"]
    assert done.report["explanations"][0]["spent"][0]["owner"] == "quiet"
    assert "where the time went" in done.stdout and f"+{MUCH}" in done.markdown


@pytest.mark.long
@pytest.mark.parametrize(
    ("old", "new", "test", "words"),
    [
        (LITTLE, f"import heavy\n{LITTLE}", "quiet.work()", "quiet (quiet/__init__.py) now imports heavy"),
        (LITTLE, f"{SPIN}\n{LITTLE}", "quiet.work()", "the import of quiet (quiet/__init__.py)"),
        ("def work(): pass", "import time\ndef work(): time.sleep(0.2)", "quiet.work()", "a sleep in quiet: work"),
        (LITTLE, "import gc\ndef work():\n    for _ in range(50): gc.collect()", "quiet.work()", "calls gc.collect"),
        (QUERIES.format(1), QUERIES.format(9), "quiet.work(sqlite3.connect(':memory:'))", "sends “SELECT ?” 9 times"),
        (
            "def work(): pow(3, 10**5)",
            "class Row: pass\nrows = []\ndef work(): pow(3, 10**5); rows.extend(Row() for _ in range(2000))",
            "quiet.work()",
            "2,000 Row",
        ),
    ],
    ids=["new import", "slow import", "sleep", "collector", "query", "leak"],
)
def test_a_cause_is_worded_as_an_upstream_issue_would(user, old, new, test, words):
    assert words in bump(user, old, new, f"    def test_it(self): {test}").report["conclusion"]
