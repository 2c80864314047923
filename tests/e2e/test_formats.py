"""Run folders of each format version, which every later release must open whole. They are never rewritten."""

import json
import shutil

import pytest
from support import GOLDEN

FOLDERS = sorted(GOLDEN.glob("format-*"))
ANSWERS = ("cells", "results", "comparisons", "steps", "culprits", "histories", "blames", "explanations")


def still_holds(then, now):
    """Later releases may add fields, but neither drop nor change one."""
    if isinstance(then, dict):
        for name, value in then.items():
            still_holds(value, now[name])
    elif isinstance(then, list):
        for pair in zip(then, now, strict=True):
            still_holds(*pair)
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_folder_opens_whole(user, folder):
    shutil.copytree(folder, user.folder / "out", ignore=shutil.ignore_patterns("report.json"))
    run = user("report", "out")
    assert run.status == 0, run.stderr
    written = json.loads((folder / "report.json").read_text())
    assert written["comparisons"]
    still_holds({key: written[key] for key in ANSWERS if key in written}, run.report)
