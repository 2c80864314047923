"""The command on run folders that an earlier release wrote."""

import json
import shutil
import sys

import pytest
from support import GOLDEN
from support.golden import FOLDERS, still_holds

ANSWERS = ("cells", "results", "comparisons", "steps", "culprits", "histories", "blames", "explanations")


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_folder_opens_whole(user, folder):
    shutil.copytree(folder, user.folder / "out", ignore=shutil.ignore_patterns("report.json"))
    run = user("report", "out")
    written = json.loads((folder / "report.json").read_text())
    assert run.status == (3 if folder.name == "format-1-mixed" else 0), run.stderr
    assert written["comparisons"]
    still_holds({key: written[key] for key in ANSWERS if key in written}, run.report)


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the run was started on Python 3.11")
def test_a_run_that_the_released_program_started_is_continued(user):
    shutil.copytree(GOLDEN / "started", user.folder, dirs_exist_ok=True)
    samples = user.folder / "out/samples.jsonl"
    session, rest = samples.read_text().split("\n", 1)
    # Only the machine that started a run may continue it, so put this machine in its place.
    machine = user("run", "m.toml", "--backend", "current", "--budget=1s", out="here").records("session")[0]["machine"]
    before = json.dumps(json.loads(session) | {"machine": machine}) + "\n" + rest
    samples.write_text(before)
    run = user("run", "m.toml", "--backend", "current")
    assert run.status == 0, run.stdout + run.stderr
    assert samples.read_text().startswith(before)
    assert [each["fresh"] for each in run.records("session")] == [True, False]
    pause = run.comparisons()["time_pause"]
    assert (pause["verdict"], pause["output"]) == ("slower", "same")
    assert pause["rounds"] == len(run.records("round")) >= 6
