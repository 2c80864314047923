"""The action's own scripts, run by bash as a runner would, and the workflows that `init` writes."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml
from support import ROOT
from support.github import BOT, MARKER, TOKEN
from support.repository import Repository

from bumpbench.api.trial import absent_submodules

STEPS = {step["name"]: step["run"] for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]}


@pytest.fixture
def step(user, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("runner")
    user.install(temporary / "bumpbench-tool/bin/bumpbench")

    def step(name, **variables):
        variables = user.variables | {"RUNNER_TEMP": str(temporary), "OUT": str(temporary / "out")} | variables
        command = ["bash", "-eo", "pipefail", "-c", STEPS[name]]
        done = subprocess.run(command, cwd=user.folder, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return step


def test_a_bump_on_main_is_not_the_branchs_and_an_earlier_comment_is_updated(user, step, server):
    repository = Repository(user)
    repository.write("requirements.txt", "motor==1.0.0")
    repository.commit("work")
    repository.write("README", "no dependency changes here")
    repository.commit()
    base, head = (repository.git("rev-parse", name).decode().strip() for name in ("main", "work"))
    repository.git("checkout", "main")
    repository.write("requirements.txt", "motor==2.0.0")
    repository.commit()
    repository.git("checkout", "--detach")
    repository.git("merge", "--no-ff", "--no-edit", "work")
    said = step("Measure", BASE=base, PULL_BASE=base, PULL_HEAD=head, ARGUMENTS="-b benchmarks", STRICT="--strict")
    assert said.startswith("No dependency change")

    event = user.write("event.json", json.dumps({"pull_request": {"number": 7}}))
    github = {"GITHUB_API_URL": f"{server.origin}/api/v3", "GITHUB_REPOSITORY": "o/r", "GITHUB_TOKEN": TOKEN}
    step("Comment", GITHUB_EVENT_PATH=str(event), **github)
    assert server.comments == []
    server.comments.append({"id": 1, "user": BOT, "body": f"{MARKER}\n10× slower"})
    step("Comment", GITHUB_EVENT_PATH=str(event), **github)
    assert ["no longer changes the dependencies" in each["body"] for each in server.comments] == [True]


def test_in_a_merge_queue_it_takes_the_groups_base_and_posts_nothing(user, step):
    inputs = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
    assert "github.event.merge_group.base_sha" in inputs["base"]["default"]
    repository = Repository(user)
    repository.write("requirements.txt", "motor==1.0.0")
    repository.commit("gh-readonly-queue/main/pr-7")
    repository.write("requirements.txt", "motor==1.0.1")
    repository.commit()
    repository.commit()  # of a later pull request in the group
    base = repository.git("rev-parse", "main").decode().strip()
    queue = {"GITHUB_EVENT_NAME": "merge_group", "BUMPBENCH_PACE": "hurried"}
    assert "motor" in step("Measure", BASE=base, ARGUMENTS="-b benchmarks --backend venv --threshold 60%", **queue)
    assert "no pull request" in step("Comment", **queue)


def test_its_commands_reach_bumpbench_as_they_are_written(user, step, tmp_path_factory):
    runner = tmp_path_factory.mktemp("runner")
    program = runner / "bumpbench-tool/bin/bumpbench"
    program.parent.mkdir(parents=True)
    program.write_text('#!/bin/sh\nprintf "%s\\0" "$@" "$BUMPBENCH_INSTALL"')
    program.chmod(0o755)
    commands = {
        "INSTALL": "make 'a b'\nmake $C",
        "PREPARE": "seed *",
        "TEST_COMMAND": "pytest -k 'x'",
        "ENV": "A_KEY, B",
    }
    said = step("Measure", RUNNER_TEMP=str(runner), **{f"BUMPBENCH_{name}": each for name, each in commands.items()})
    assert [word for word in said.split("\0") if not word.startswith("/")] == [
        *("pr", "--install=make 'a b'\nmake $C", "--out", "--env=B", "--env=A_KEY"),
        *("--prepare=seed *", "--test-command=pytest -k 'x'", "", ""),
    ]


def test_init_writes_workflows_whose_action_is_there(user):
    assert user("init", "--workflow", "--no-trial").status == 0
    for path in (user.folder / ".github/workflows").iterdir():
        (job,) = yaml.safe_load(path.read_text())["jobs"].values()
        used = [each["uses"] for each in job["steps"]]
        assert used[0].startswith("actions/checkout")
        assert [each for each in used if not each.startswith("actions/")] == ["./.github/actions/bumpbench"]
    action = user.folder / ".github/actions/bumpbench"
    (wheel,) = action.glob("*.whl")
    assert f'"$GITHUB_ACTION_PATH/{wheel.name}[conda]"' in (action / "action.yml").read_text()
    with zipfile.ZipFile(wheel) as bundle:
        assert {"bumpbench/main.py", "bumpbench/reports/templates/report.md.j2"} < set(bundle.namelist())


def test_init_says_when_what_it_wrote_does_not_run(user):
    user.write("benchmarks/bench.py", "import undeclared\ndef time_it():\n    pass")
    done = user("init", "--backend=venv")
    assert (done.status, "No module named 'undeclared'" in done.stdout) == (3, True), done.stdout


def test_init_fails_where_there_is_nothing_to_run(user):
    done = user("init", "--backend=venv")
    assert (done.status, "Found neither benchmarks nor tests" in done.stdout) == (3, True), done.stdout


UNEQUAL = """
import time
def time_quick():
    sum(range(100))
def time_broken():
    raise OSError("no download")
class Loading:
    def setup(self):
        time.sleep(20)
    def time_long(self):
        pass
"""


@pytest.mark.long
def test_init_leaves_out_what_fails_or_would_not_fit(user):
    user.write("bench.py", UNEQUAL)
    done = user("init", "--backend=venv")
    assert (done.status, "time_broken: OSError: no download" in done.stdout) == (0, True), done.stdout
    run = user("run", "--backend=venv")
    assert (run.status, list(run.results())) == (0, [("time_quick", "default")])
    assert "says so: time_broken and 1 more" in run.markdown.replace("\\", "")
    refused = user("run", "--backend=venv", "--only", "time_broken")
    assert (refused.status, "leaves nothing to measure" in refused.stderr) == (2, True)


def test_init_in_a_subfolder_writes_the_workflows_at_the_root(user):
    Repository(user)
    user.write("frontend/README", "")
    root, user.folder = user.folder, user.write("backend/requirements.txt", "motor==1.0.0").parent
    assert user("init", "--workflow", "--nightly", "--no-trial").status == 0
    assert not (user.folder / ".github").exists() and (root / ".github/actions/bumpbench/action.yml").exists()
    for name in ("measure", "nightly"):
        steps = yaml.safe_load((root / f".github/workflows/bumpbench-{name}.yml").read_text())["jobs"]["measure"][
            "steps"
        ]
        assert [each["with"]["working-directory"] for each in steps if each.get("uses", "")[:2] == "./"] == ["backend"]
    measuring = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][1]
    assert measuring["working-directory"] == "${{ inputs.working-directory }}"
    user.folder = root / "frontend"
    assert "does not measure this folder" in user("init", "--workflow", "--no-trial").stdout


NOXFILE = """
import nox

@nox.session(python=False)
def build(session):
    print("their build")
"""


def test_init_leaves_a_noxfiles_sessions_as_they_were_and_needs_no_submodule(user):
    repository = Repository(user)
    (user.folder / "vendor").mkdir()
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    user.write("noxfile.py", NOXFILE)
    assert user("init", "--no-trial").status == 0
    assert absent_submodules(user.folder) == [Path("vendor")]

    def nox(*words, first="pass"):
        script = user.write("start.py", f"import sys; {first}\nfrom nox.__main__ import main\nmain()")
        command = [sys.executable, script, *words]
        done = subprocess.run(command, cwd=user.folder, capture_output=True, text=True, check=True)
        return done.stdout + done.stderr

    listed = nox("-l")
    assert [line.split()[:2] for line in listed.splitlines() if line[:2] in ("* ", "- ")] == [
        ["*", "build"],
        ["-", "matrix"],
        ["-", "bumpbench-build(default)"],
    ]
    assert "their build" in nox(first="sys.modules['bumpbench'] = None")
