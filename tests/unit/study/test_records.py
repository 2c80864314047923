"""Records are parsed once, and only real damage is called damage."""

import json
import shutil
from pathlib import Path

import pytest

from bumpbench import api
from bumpbench.study.results import findings
from bumpbench.study.store.folder import RunFolder
from bumpbench.study.store.records import as_json, parse_record

GOLDEN = Path(__file__).parents[2] / "golden"
FOLDERS = sorted(path.parent for path in GOLDEN.glob("*/samples.jsonl"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_record_is_written_as_it_was_read(folder):
    for record in RunFolder(folder).read():
        assert parse_record(json.loads(json.dumps(as_json(record)))) == record


def test_a_fault_of_our_own_is_not_blamed_on_the_folder(monkeypatch):
    monkeypatch.setattr(findings, "caveats", lambda *arguments: {}["our mistake"])
    with pytest.raises(KeyError, match="our mistake"):
        api.load(GOLDEN / "format-1")


def test_a_search_without_its_session_is_damage(tmp_path):
    folder = shutil.copytree(GOLDEN / "format-1-bisect", tmp_path / "run")
    lines = (folder / "samples.jsonl").read_text().splitlines(keepends=True)
    (folder / "samples.jsonl").write_text("".join(lines[1:]))
    with pytest.raises(api.BadInput, match="its first record is missing"):
        api.load(folder)
