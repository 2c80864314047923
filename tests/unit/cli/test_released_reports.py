"""Run folders and imported files give the verdicts and figures that the released program gave."""

import json

import pytest
from support import GOLDEN
from support.golden import FOLDERS, still_holds

from bumpbench import api

IMPORTED = {
    "figures": ["figures.csv"],
    "repeats": ["repeats.csv"],
    "caffe": ["old.log", "new.log"],
    "pyperf": ["old.json", "new.json"],
}


def read(path):
    return json.loads(path.read_bytes())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_run_folder_keeps_its_verdicts_and_figures(folder, tmp_path):
    api.load(folder).write(tmp_path)
    still_holds(read(folder / "report.json"), read(tmp_path / "report.json"))


@pytest.mark.parametrize("name", IMPORTED)
def test_imported_files_keep_their_verdicts_and_figures(name, tmp_path, monkeypatch):
    monkeypatch.chdir(GOLDEN / "imported")
    api.load(*IMPORTED[name]).write(tmp_path)
    released = read(GOLDEN / f"imported/{name}.report.json")
    del released["command"]  # the released reports came from a command line
    still_holds(released, read(tmp_path / "report.json"))


@pytest.mark.parametrize(
    "now",
    [
        [],
        [{"low": 1.1, "reason": "why"}],
        [{"verdict": "same", "low": 1.1, "reason": "why"}],
        [{"verdict": "slower", "low": 1.1001, "reason": "why"}],
        [{"verdict": "slower", "low": 1.1, "reason": None}],
    ],
)
def test_a_changed_report_is_noticed(now):
    with pytest.raises(AssertionError):
        still_holds([{"verdict": "slower", "low": 1.1, "reason": "why"}], now)
