import os
import tempfile
from pathlib import Path

import pytest

from bumpbench.harness.user import scratch


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(scratch, "SHARED", str(tmp_path / "scratch"))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(tempfile, "tempdir", tempfile.tempdir)
    monkeypatch.setattr(scratch, "MAX_FILE_BYTES", 100)
    names = ["bench.py", "inner/small", ".git/HEAD", "env/pyvenv.cfg", "out/run.json", "out/samples.jsonl", "../data/x"]
    for name in names:
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text("1")
    (tmp_path / "project/large").write_text("1" * 101)
    return tmp_path / "project"


def mirror(project, cell, focus="bench.py"):
    return Path(scratch.Place(cell, str(project), str(project / focus)).folder)


def test_small_files_are_copied_and_the_rest_is_linked(project):
    own = mirror(project, "a")
    linked = {path.name: path.is_symlink() for path in own.iterdir()}
    assert linked == {"bench.py": False, "inner": False, ".git": True, "env": True, "large": True}
    assert (own / "../data/x").read_text() == "1"


def test_what_a_cell_writes_stays_in_that_cell(project):
    before = sorted(project.parent.glob("project/**/*"))
    (mirror(project, "a") / "inner/small").write_text("2")
    (mirror(project, "a") / "new").touch()
    first = os.environ["TMPDIR"], os.environ["BUMPBENCH_SCRATCH"]
    other = mirror(project, "b")
    assert set(first).isdisjoint((os.environ["TMPDIR"], os.environ["BUMPBENCH_SCRATCH"]))
    assert [(each / "inner/small").read_text() for each in (project, other, mirror(project, "a"))] == ["1", "1", "2"]
    assert not (other / "new").exists()
    assert sorted(project.parent.glob("project/**/*")) == before


def test_beyond_the_limit_only_the_way_to_the_benchmark_is_copied(project, monkeypatch):
    monkeypatch.setattr(scratch, "MAX_ENTRIES", 0)
    assert (mirror(project, "a") / "inner").is_symlink()
    assert not (mirror(project, "b", "inner/small") / "inner").is_symlink()
