"""`comment` against a stand-in for GitHub on loopback, and the action and its workflows."""

import json
import shutil
import subprocess

import pytest
import yaml
from support import ROOT
from support.github import MARKER, TOKEN
from support.user import lacking

from bumpbench.pulls.github import MAX_COMMENT


@pytest.fixture
def comment(user, server):
    def comment(folder="out", **variables):
        event = {
            "workflow_run": {"head_sha": "bbb", "head_branch": "b", "head_repository": {"owner": {"login": "fork"}}}
        }
        actions = {
            "GITHUB_API_URL": f"{server.origin}/api/v3",
            "GITHUB_EVENT_PATH": str(user.write("event.json", json.dumps(event))),
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_STEP_SUMMARY": str(user.folder / "summary.md"),
            "GITHUB_TOKEN": TOKEN,
        }
        return user("comment", folder, **actions | variables)

    return comment


@pytest.mark.core
def test_the_one_comment_is_made_then_found_on_a_later_page_and_updated(user, server, comment):
    shutil.copytree(ROOT / "tests/golden/format-1", user.folder / "out")
    server.comments += [{"id": n, "user": {"login": "someone", "type": "User"}, "body": MARKER} for n in range(1, 251)]
    assert comment().stdout.startswith("Posted")
    server.comments[-1]["body"] = f"{MARKER}\nout of date"
    assert comment().stdout.startswith("Updated")
    assert [each["id"] for each in server.comments if "time_work" in each["body"]] == [9000]
    assert "time_work" in (user.folder / "summary.md").read_text()
    refused = comment(GITHUB_TOKEN="ghs_another")
    assert (refused.status, "Check GITHUB_TOKEN" in refused.stderr, "ghs_another" in refused.stderr) == (3, True, False)


def test_a_long_report_loses_detail_and_keeps_its_conclusion(user, server, comment):
    rows = [
        f"@team|{'long' * 9}{n},{v},{(5 + n % 3 * v) * (1 + r / 999)},ms"
        for n in range(900)
        for v in (1, 2)
        for r in range(3)
    ]
    run = user("report", user.write("t.csv", "\n".join(["benchmark,v,value,unit", *rows])))
    assert comment().status == 0
    body = server.comments[0]["body"]
    assert len(body) <= MAX_COMMENT < len(run.markdown)
    assert "900 comparisons: 600 slower, 300 same." in body and "| **slower** |" in body and "left out" in body
    assert "@team" not in body and "team\\|long" in body


def test_the_workflows_pass_actionlint_with_the_action_beside_them(tmp_path):
    if not shutil.which("actionlint"):
        lacking("no actionlint")
    (tmp_path / ".github/workflows").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    for path in (ROOT / "pulls/workflows").iterdir():  # as a local action, its inputs are checked too
        (tmp_path / ".github/workflows" / path.name).write_text(path.read_text().replace("OWNER/bumpbench@main", "./"))
    done = subprocess.run(["actionlint", "-verbose"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "in 4 files" in done.stderr) == (0, True), done.stdout + done.stderr


@pytest.mark.parametrize(("arguments", "words"), [("", []), ("-b 'my bench.py' $(id)", ["-b", "my bench.py", "$(id)"])])
def test_the_action_passes_its_arguments_as_text_and_no_token(tmp_path, arguments, words):
    step = next(
        each for each in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"] if each["name"] == "Measure"
    )
    program = tmp_path / "bumpbench-tool/bin/bumpbench"
    program.parent.mkdir(parents=True)
    program.write_text("#!/bin/sh\nprintf '%s\\n' \"$@\"")
    program.chmod(0o755)
    variables = {"RUNNER_TEMP": str(tmp_path), "ARGUMENTS": arguments, "BASE": "abc", "CHECK": "--check", "OUT": "o"}
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", step["run"]], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["pr", "--base=abc", "--out", "o", "--check", *words]
    assert "token" not in json.dumps(step).lower()
