"""`watch` from night to night, against an index that gains releases."""

import json
import signal
import subprocess

import pytest
import yaml
from support import ROOT
from support.github import TOKEN
from support.nights import Simulation
from support.repository import Repository
from support.waiting import wait_for
from support.wheels import write_pages, write_wheel

from bumpbench.api.watched_cells import watched_matrix
from bumpbench.images.resolve.local_projects import source_files
from bumpbench.options import BenchmarkOptions, MeasureOptions
from bumpbench.study.watch.folder import HistoryFolder

WATCH = ("watch", "m.toml", "--history", "h", "--threshold=60%", "--check")


@pytest.fixture
def release(user, tmp_path_factory):
    root = tmp_path_factory.mktemp("nightly")
    user.variables["PIP_INDEX_URL"] = (root / "simple").as_uri()

    def release(version, work=1, answer=7, name="pump", code="", **others):
        code = code or f"def work():\n    return sum(range({work * 20_000})) * 0 + {answer}\n"
        write_wheel(root / "simple" / name, name, version, code, **others)
        write_pages(root)

    release("1.0")
    user.write("bench.py", "import pump\ndef time_pump():\n    return pump.work()")
    user.write("m.toml", 'matrix.pump = ["1.0", "latest"]\nbenchmark.file = "bench.py"')
    return release


def says(run, status, *words):
    assert run.status == status and all(each in run.stdout for each in words), run.stdout + run.stderr


def nights(user):
    return [json.loads(path.read_text()) for path in sorted((user.folder / "h/nights").glob("*.json"))]


@pytest.mark.core
def test_five_nights(user, release):
    release("1.1")
    says(user(*WATCH), 0, "Nothing new")
    release("1.2", work=4)
    says(user(*WATCH), 1, "New: time_pump is", "since pump 1.2")
    quiet = user(*WATCH)
    says(quiet, 0, "nothing was measured", "Known: time_pump is")
    assert "Building" not in quiet.stderr
    release("1.3", work=16)
    says(user(*WATCH), 1, "Worse: time_pump is", "again with pump 1.3")
    assert "| pump | 1.0 | 1.3 | 1.1 |" in (user.folder / "h/report.md").read_text()
    release("1.4")
    says(user(*WATCH), 0, "Fixed:", "is gone with pump 1.4")
    says(user("report", "h"), 0, "is gone with pump 1.4")
    assert "| pump | 1.0 | 1.4 | 1.4 |" in (user.folder / "out/report.md").read_text()
    assert "pump 1.2" in (user.folder / "out/trends/time_pump.svg").read_text()


@pytest.mark.long
def test_an_edited_module_and_a_deleted_night_are_measured_again(user, release):
    code = "def quick():\n    return sum(range(20_000))\ndef other():\n    return sum(range({})) * 0\n"
    release("1.0", code=code.format(20_000))
    release("1.1", code=code.format(100_000))
    user.write("app.py", "from pump import quick as work")
    user.write("bench.py", "import app\ndef time_app():\n    return app.work()")
    says(user(*WATCH), 0, "Nothing new")
    user.write("app.py", "from pump import other as work")
    says(user(*WATCH), 1, "New: time_app is")
    assert "| pump | 1.0 | 1.1 | 1.0 |" in (user.folder / "h/report.md").read_text()
    says(user(*WATCH), 0, "nothing was measured")
    next((user.folder / "h/nights").glob("000002-*")).unlink()
    says(user(*WATCH), 1, "New: time_app is")


@pytest.mark.long
def test_a_lock_is_the_baseline_and_a_package_that_another_brings_is_named(user, release):
    release("1.0", name="boiler", code="import pump", requires=["pump"])
    user.write("requirements.txt", "boiler==1.0\npump==1.0")
    user.write("bench.py", "import boiler\ndef time_boiler():\n    return boiler.pump.work()")
    watch = ("watch", "requirements.txt", "-b", "bench.py", *WATCH[2:])
    says(user(*watch), 0, "The newest versions are the pinned ones")
    release("1.1", name="boiler", code="import pump", requires=["pump"])
    release("1.1", work=5)
    release("1.2", work=5)
    says(user(*watch), 1, "slower since pump 1.1.")
    assert "| boiler | 1.0 | 1.1 | 1.0 | not exercised" in (user.folder / "h/report.md").read_text()


@pytest.mark.long
def test_a_package_that_takes_over_a_known_slowdown_is_raised(user, release):
    release("1.0", name="gear")
    user.write("m.toml", 'matrix = { pump = ["1.0", "latest"], gear = ["1.0", "latest"] }\nbenchmark.file = "bench.py"')
    user.write("bench.py", "import gear, pump\ndef time_both():\n    return gear.work() + pump.work()")
    release("1.1", work=9)
    says(user(*WATCH), 1, "slower since pump 1.1")
    release("1.2")
    release("1.1", name="gear", work=9)
    says(user(*WATCH), 1, "slower since gear 1.1")


def test_a_history_within_the_project_is_no_change_of_the_project(tmp_path):
    history = HistoryFolder(tmp_path / "h")
    history.create()
    (tmp_path / "data").mkdir()
    (tmp_path / "data/history.json").write_text("[]")
    assert source_files(tmp_path) == [tmp_path / "data/history.json"]


@pytest.mark.long
def test_releases_that_fail_give_another_answer_or_do_not_install_are_findings(user, release):
    release("1.1", code="raise ImportError('broken')")
    says(user(*WATCH), 1, "pump 1.1", "ImportError: broken")
    says(user(*WATCH), 3, "Known:")
    release("1.2", answer=8)
    says(user(*WATCH), 1, "gives another output with pump 1.2", "Fixed:")
    release("1.3")
    release("1.4", requires=["absent"])
    release("2.0rc1", work=5)
    says(user(*WATCH), 1, "pump 1.4 cannot be installed", "1.3 is measured in its place")
    says(user(*WATCH, "--pre"), 1, "slower since pump 2.0rc1")


@pytest.mark.long
def test_a_kill_two_writers_and_an_edited_benchmark_raise_a_slowdown_once(user, release):
    release("1.1", work=5)
    killed = user.start(*WATCH, "--out", "runs")
    wait_for(lambda: list(user.folder.glob("runs/*/samples.jsonl")))
    killed.send_signal(signal.SIGKILL)
    killed.wait()
    writers = [user.start(*WATCH) for _ in range(2)]
    assert sorted(each.wait() for each in writers) == [0, 1]
    assert [len(each.get("events", ())) for each in nights(user)] == [1, 0]
    user.write("bench.py", "import pump\ndef time_pump():\n    return pump.work() + pump.work()")
    says(user(*WATCH), 0, "Known: time_pump")
    assert "the benchmarks were edited" in (user.folder / "h/report.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["m.toml", "--history", "mine"], "report.md is in the way"),
        (["m.toml", "--history", "bench.py"], "is a file"),
        (["m.toml", "--history", "h", "--as-of", "soon"], "--as-of"),
        (["requirements.txt", "--history", "h", "-b", "bench.py"], "pins no version"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(user, release, arguments, words):
    mine = user.write("mine/report.md", "my own")
    user.write("requirements.txt", "pump>=1")
    run = user("watch", *arguments)
    assert (run.status, words in run.stderr) == (2, True), run.stderr
    assert (mine.read_text(), (user.folder / "h").exists()) == ("my own", False)


def test_the_one_issue_opens_and_closes_and_news_is_commented_once(user, server):
    history, year = HistoryFolder(user.folder / "h"), Simulation(["@all"], lambda _, each: 2 if each == "1.1" else 1)
    history.create()
    seen = []
    for release in ("1.1", "1.1", "1.2"):
        history.add(year.night(release))
        says(user("comment", "h", "--repo=o/r", f"--api-url={server.origin}/api/v3", GITHUB_TOKEN=TOKEN), 0, "Updated")
        seen.append(([each["state"] for each in server.issues], len(server.comments)))
        assert "toy 1.1" in server.issues[0]["body"] and "@all" not in server.issues[0]["body"]
    assert seen == [(["open"], 1), (["open"], 1), (["closed"], 2)]


def test_the_nightly_workflow_keeps_the_history_in_a_branch(user, release, tmp_path_factory):
    repository, origin = Repository(user), tmp_path_factory.mktemp("origin")
    assert user("init", "--nightly", "--no-trial").status == 0
    repository.commit()
    repository.git("clone", "--bare", ".", origin)
    repository.git("remote", "add", "origin", origin)
    jobs = yaml.safe_load((user.folder / ".github/workflows/bumpbench-nightly.yml").read_text())["jobs"].values()
    scripts = {step["name"]: step["run"] for job in jobs for step in job["steps"] if "run" in step}
    action = {step["name"]: step["run"] for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]}
    for _ in range(2):
        runner = tmp_path_factory.mktemp("runner")
        user.install(runner / "bumpbench-tool/bin/bumpbench")
        variables = {"RUNNER_TEMP": str(runner), "HISTORY": f"{runner}/history", "OUT": f"{runner}/out"}
        repository.git("fetch", "origin")
        for script in (scripts["Read the history"], action["Measure"], scripts["Keep the history"]):
            repository.tool("bash", "-eo", "pipefail", "-c", script, ARGUMENTS="m.toml --backend venv", **variables)
    kept = subprocess.check_output(["git", "ls-tree", "-r", "--name-only", "bumpbench-history"], cwd=origin, text=True)
    assert [name[:13] for name in kept.split()] == [
        *("history.json", "nights/000001", "nights/000002", "report.html", "report.md")
    ]
    assert not repository.git("status", "--porcelain")


def test_paths_in_a_folder_of_requirements_start_where_pip_would_run(user, become):
    user.write("pyproject.toml", '[project]\nname = "app"\nversion = "1"')
    user.write("requirements/base.txt", "-e .\npump==1.0")
    become(user)
    subject = BenchmarkOptions(bench=["python_loop"])
    pinned, _ = watched_matrix("requirements/base.txt", subject, MeasureOptions(), False, None).cells
    assert set(pinned.packages) == {str(user.folder), "pump==1.0"}
