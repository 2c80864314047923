"""A run leaks no variable's value, pools no rounds of different code, and leaves nothing behind."""

import base64
import html
import json
import random
import string
from urllib.parse import quote

import pytest
from support.repository import Repository
from support.waiting import wait_for
from support.wheels import write_wheel

SIDES = 'matrix.env.X = ["old", "new"]\ncompare.threshold = "500%"\n'
LEAKING = """
import base64, os, sys, urllib.parse

VALUES = [os.environ[name] for name in {names!r}]

def leak():
    print(VALUES, *VALUES, [urllib.parse.quote(each) for each in VALUES], file=sys.stderr)
    print(*(base64.b64encode(each.encode()) for each in VALUES))
    return os.environ["X"] == "new"
"""
TESTS = """
import pytest
from leaking import VALUES, leak

def test_fine():
    pass

@pytest.mark.parametrize("number", range(len(VALUES)))
def test_raises(number):
    if leak():
        raise ValueError("no login with " + VALUES[number])

def test_compares():
    assert not leak() or VALUES[0] == "other"
"""
BENCH = """
from leaking import VALUES, leak

def time_raises():
    if leak():
        raise ValueError(*VALUES)

def time_returns():
    return leak() and VALUES
"""


def everything_written(run):
    files = (path for path in run.folder.rglob("*") if path.is_file())
    return {"terminal": run.stdout + run.stderr} | {
        path.name: path.name + path.read_text(errors="replace") for path in files
    }


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.core), pytest.param(1, marks=pytest.mark.long)])
def test_no_value_of_any_variable_is_in_anything_that_a_run_wrote(user, seed):
    chance = random.Random(seed)
    alphabets = (string.ascii_letters + string.digits, string.ascii_lowercase, string.printable[:94], string.hexdigits)
    secrets = ["".join(chance.choices(letters, k=chance.randint(12, 48))) for letters in alphabets]
    names = ["".join(chance.choices(string.ascii_uppercase, k=8)) for _ in secrets]
    variables = dict(zip(names, [*secrets[:3], f"host=db password={secrets[3]}"], strict=True))
    secrets += ["correcthorse", "hunter2"]
    user.write("leaking.py", LEAKING.format(names=[*names, "DB_PASS", "GH_PAT"]))
    user.write("test_it.py", TESTS)
    user.write("bench.py", BENCH)
    user.write("m.toml", SIDES + 'benchmark = [{ file = "bench.py" }, { tests = "test_it.py" }]')
    user.backend, given = "current", ("--env=DB_PASS", "--env", "GH_PAT=hunter2")
    run = user("run", "m.toml", "--budget=30s", *given, DB_PASS="correcthorse", **variables)
    written = everything_written(run)
    assert "no login with ${" in written["report.json"], run.stdout + run.stderr
    assert all(f"${{{name}}}" in written["report.json"] for name in (*names, "DB_PASS", "GH_PAT"))
    for secret in secrets:
        coded = base64.b64encode(secret.encode()).decode()
        for spelling in (secret, json.dumps(secret)[1:-1], html.escape(secret), quote(secret), coded):
            assert [name for name, text in written.items() if spelling[:10] in text or spelling[-10:] in text] == []


BACKEND = """
import json, os, shutil

def build_wheel(folder, *_, **__):
    json.dump(dict(os.environ), open({seen!r}, "w"))
    return os.path.basename(shutil.copy({wheel!r}, folder))
"""


def test_a_source_build_gets_what_a_cell_gets(user):
    seen, wheel = user.folder / "seen.json", write_wheel(user.folder / "wheels", "own", "1.0")
    user.write("own/backend.py", BACKEND.format(seen=str(seen), wheel=str(wheel)))
    system = 'requires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    user.write("own/pyproject.toml", f'[project]\nname = "own"\nversion = "1.0"\n[build-system]\n{system}')
    (user.folder / "hunter2").mkdir()
    user.write("m.toml", 'packages = ["./own"]')
    withheld = dict.fromkeys(("DB_PASS", "STRIPE_APIKEY", "AWS_SECRET_ACCESS_KEY", "UV_INDEX_A_PASSWORD"), "hunter2")
    run = user("build", "m.toml", DB_HOST="db", PIP_EXTRA_INDEX_URL=(user.folder / "hunter2").as_uri(), **withheld)
    assert run.status == 0, run.stdout + run.stderr
    assert json.loads(seen.read_text())["DB_HOST"] == "db"
    assert "hunter2" not in seen.read_text()


def test_a_run_is_not_continued_after_a_module_was_edited(user):
    Repository(user)
    user.write("bench/bench.py", "def time_it(): pass")
    user.write("app/core.py", "SIZE = 1")
    user.write("m.toml", 'benchmark.file = "bench/bench.py"')
    assert user("run", "m.toml", "--backend", "current").status == 0
    user.write("app/core.py", "SIZE = 2")
    refused = user("run", "m.toml", "--backend", "current")
    assert (refused.status, "the code in app has changed" in refused.stderr) == (2, True)


@pytest.mark.long
def test_watch_measures_again_when_an_editable_project_changes(user):
    Repository(user)
    wheel = write_wheel(user.folder.with_name(user.folder.name + "-wheels"), "own", "1.0")
    user.write("backend.py", BACKEND.format(seen="/dev/null", wheel=str(wheel)))
    system = 'requires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    user.write("pyproject.toml", f'[project]\nname = "own"\nversion = "1.0"\n[build-system]\n{system}')
    user.write("requirements/base.txt", "-e ..\ngear==1.0.0")
    user.write("benchmarks/bench.py", "import gear, own\ndef time_it(): pass")
    user.write("src/own/__init__.py", "SIZE = 1")

    def night():
        run = user("watch", "requirements/base.txt", "-b", "benchmarks/bench.py", "--history", "h", "--threshold=500%")
        assert run.status == 0, run.stdout + run.stderr
        return "nothing was measured" not in run.stdout

    assert [night(), night()] == [True, False]
    user.write("src/own/__init__.py", "SIZE = 2")
    assert night()


def test_the_next_run_removes_what_a_killed_one_left(user, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("tmp")
    user.variables["TMPDIR"] = str(temporary)
    repository = Repository(user)
    user.write("requirements.txt", "motor==1.0.0")
    user.write("benchmarks/bench.py", f"import motor, time\nopen('{user.folder}/stalled', 'w')\ntime.sleep(500)")
    repository.commit("bump")
    user.write("requirements.txt", "motor==1.0.1")
    with user.start("pr", "--base", "main", "-b", "benchmarks/bench.py") as process:
        wait_for((user.folder / "stalled").exists)
        process.kill()
    assert list(temporary.glob("bumpbench-*"))
    user.write("bench.py", "def time_it(): pass")
    user("run", user.write("m.toml", 'benchmark.file = "bench.py"'), out="other")
    assert [path.name for path in temporary.iterdir() if not path.name.startswith("uv-")] == []
