"""Nothing of the user's is replaced or deleted."""

import pytest
from support import GOLDEN

from bumpbench import api
from bumpbench.api.measurement import new_folder
from bumpbench.study.store.folder import RunFolder


def put(folder, name):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text('{"mine": 1}\n')


@pytest.mark.parametrize(
    "name", ["samples/train.jsonl", "report.html", "samples.csv", "logs/a.log", "locks", "run.json"]
)
def test_a_run_refuses_a_folder_with_a_clash(tmp_path, name):
    put(tmp_path, name)
    with pytest.raises(api.BadInput):
        RunFolder(tmp_path).check_writable()


def test_a_run_may_share_a_folder_but_never_takes_a_later_file_for_its_own(tmp_path):
    put(tmp_path, "notes.md")
    RunFolder(tmp_path).check_writable()
    RunFolder(tmp_path).create()
    put(tmp_path, "samples/train.jsonl")
    with pytest.raises(api.BadInput, match=r"train\.jsonl would be lost"):
        RunFolder(tmp_path).check_writable()


@pytest.mark.parametrize("name", ["report.md", "report.html", "report.json", "samples.csv", "comparisons.csv"])
def test_a_report_refuses_a_folder_with_a_clash_and_touches_nothing(tmp_path, name):
    put(tmp_path, name)
    with pytest.raises(api.BadInput, match=f"{name} would be lost"):
        api.load(GOLDEN / "format-1").write(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, '{"mine": 1}\n')]


def test_a_report_replaces_its_own_files_only(tmp_path):
    report = api.load(GOLDEN / "format-1")
    report.write(tmp_path)
    report.write(tmp_path)
    put(tmp_path, "report.html")
    with pytest.raises(api.BadInput, match=r"report\.html would be lost"):
        report.write(tmp_path)


def test_runs_in_the_same_second_get_their_own_folders(tmp_path):
    assert len({new_folder(tmp_path) for _ in range(5)}) == 5
