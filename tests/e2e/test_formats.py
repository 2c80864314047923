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
    assert run.status == (3 if folder.name.endswith(("-mixed", "-tests")) else 0), run.stderr
    assert written["comparisons"]
    still_holds({key: written[key] for key in ANSWERS if key in written}, run.report)


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the run was started on Python 3.11")
@pytest.mark.core
@pytest.mark.parametrize(("name", "rounds"), [("started", 6), ("started-2", 3), ("started-3", 3)])
def test_a_run_that_the_released_program_started_is_continued(user, name, rounds):
    shutil.copytree(GOLDEN / name, user.folder, dirs_exist_ok=True)
    samples = user.folder / "out/samples.jsonl"
    # A run continues only on its own machine and with the same packages, so give it those of a run made here.
    here = user("run", "m.toml", "--backend", "current", "--budget=1s", out="here")
    local = {
        "session": {"machine": here.records("session")[0]["machine"]},
        "cell": {"loaded": here.records("cell")[0]["loaded"]},
    }
    records = map(json.loads, samples.read_text().splitlines())
    before = "".join(json.dumps(record | local.get(record["kind"], {})) + "\n" for record in records)
    samples.write_text(before)
    run = user("run", "m.toml", "--backend", "current")
    assert run.status == 0, run.stdout + run.stderr
    assert samples.read_text().startswith(before)
    assert [each["fresh"] for each in run.records("session")] == [True, False]
    pause = run.comparisons()["time_pause"]
    assert (pause["verdict"], pause["output"]) == ("slower", "same")
    assert pause["rounds"] == len(run.records("round")) >= rounds
