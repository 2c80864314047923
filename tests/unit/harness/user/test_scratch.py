import os
import shutil
import tempfile
from pathlib import Path

import pytest

from bumpbench.harness.protocol import Refusal
from bumpbench.harness.user import copying, neighbours, scratch

LARGE = "1" * 1000


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(scratch, "SHARED", str(tmp_path / "scratch"))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(tempfile, "tempdir", tempfile.tempdir)
    monkeypatch.setattr(copying, "OWN_BYTES", 500)
    monkeypatch.setattr(neighbours, "SMALL_BYTES", 100)
    project = tmp_path / "home/project"
    write(project, "1", "bench.py", "inner/small", ".state/notes", "../x", "../data/x", "../../far/target")
    write(project, "1", "env/pyvenv.cfg", "out/run.json", "out/samples.jsonl", ".tool_cache/CACHEDIR.TAG")
    write(project, LARGE, "large")
    return project


def write(folder, text, *names):
    for name in names:
        path = Path(os.path.normpath(folder / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def copy(project, cell="a", imports=None):
    return Path(scratch.Place(cell, str(project), str(project / "bench.py"), imports).folder)


def originals(project):
    paths = (path for top in ("home", "far") for path in (project.parent.parent / top).rglob("*"))
    return {path: path.is_file() and path.read_text() for path in paths}


def test_environments_runs_and_caches_are_left_out(project):
    assert sorted(os.listdir(copy(project))) == [".state", "bench.py", "inner", "large"]


LINKS = {
    "absolute": "{far}/target",
    "relative": "../../far/target",
    "folder": "{far}",
    "own": "{project}/inner/small",
    "chain": "absolute",
    "up": "{project}/..",
    "nowhere": "{far}/new",
    "loop": "loop",
}


PATHS = "large .state/notes ../x ../data/x folder/target folder/../home/x up/x absolute relative own chain nowhere"


@pytest.mark.parametrize("name", PATHS.split())
def test_no_relative_path_or_link_leads_to_the_users_files(project, name):
    for link, target in LINKS.items():
        (project / link).symlink_to(target.format(far=project.parent.parent / "far", project=project))
    before, text = originals(project), "" if name == "nowhere" else (project / name).read_text()
    with open(copy(project) / name, "a") as file:
        file.write("2")
    assert (copy(project) / name).read_text() == text + "2"
    assert originals(project) == before


def test_a_hidden_folder_can_be_removed(project):
    shutil.rmtree(copy(project) / ".state")
    assert (project / ".state/notes").exists()


def test_what_a_cell_writes_stays_in_that_cell(project):
    (copy(project, "a") / "inner/small").write_text("2")
    (copy(project, "a") / "new").touch()
    first = os.environ["TMPDIR"], os.environ["BUMPBENCH_SCRATCH"]
    other = copy(project, "b")
    assert set(first).isdisjoint((os.environ["TMPDIR"], os.environ["BUMPBENCH_SCRATCH"]))
    assert [(each / "inner/small").read_text() for each in (project, other, copy(project, "a"))] == ["1", "1", "2"]
    assert not (other / "new").exists()


def test_the_largest_files_are_copied_once_for_all_cells(project):
    first, second = (copy(project, cell) / "large" for cell in "ab")
    assert first.samefile(second) and not first.samefile(project / "large")


def test_a_copy_keeps_modes_and_times(project):
    (project / "bench.py").chmod(0o750)
    os.utime(project / "bench.py", (5, 5))
    status = (copy(project) / "bench.py").stat()
    assert (status.st_mode & 0o777, status.st_mtime) == (0o750, 5)


@pytest.mark.parametrize(
    "code",
    ['open("../set/x")', 'os.path.join("..", "set")', 'Path(__file__).parents[1] / "set"', "cat ../set/x | wc"],
)
def test_a_large_neighbour_is_copied_if_the_code_names_it(project, code):
    write(project, LARGE, "../set/x", "../other/x")
    write(project, code + '\nprint("other")', "bench.py")
    assert [(copy(project) / f"../{name}/x").exists() for name in ("set", "other")] == [True, False]


@pytest.mark.parametrize("is_repository", [True, False])
def test_what_is_imported_from_the_rest_of_the_project_is_copied(project, is_repository):
    write(project, "import app.core", "bench.py")
    write(project, f"from tools import x  # {LARGE}", "../app/core.py", "../tools.py", "../unused.py")
    if is_repository:
        write(project, "", "../.git/HEAD")
    own = copy(project, imports=None if is_repository else str(project.parent)).parent
    assert [(own / name).exists() for name in ("app/core.py", "tools.py", "unused.py")] == [True, True, False]


def test_too_much_is_refused_with_its_name_and_can_be_linked(project, monkeypatch):
    monkeypatch.setattr(copying, "MAX_BYTES", 1500)
    write(project, LARGE, "../../far/set/a", "../../far/set/b")
    (project / "images").symlink_to(project / "../../far/set")
    with pytest.raises(Refusal, match=r"largest part is \.\./\.\./far\..* \.bumpbench-linked"):
        copy(project)
    write(project, "\ufeff../../far/\r\n", ".bumpbench-linked")
    before = originals(project)
    assert (copy(project) / "images/a").samefile(project / "images/a")
    assert originals(project) == before


def test_of_the_home_folder_only_what_is_small_or_named_is_copied(project):
    os.environ["HOME"] = str(project)
    write(project, 'open("named")', "bench.py")
    write(project, LARGE, "named")
    assert sorted(os.listdir(copy(project))) == ["bench.py", "inner", "named"]


def test_a_list_of_links_in_utf_16_is_refused(project):
    (project / ".bumpbench-linked").write_text("large", encoding="utf-16")
    with pytest.raises(Refusal, match="not UTF-8"):
        copy(project)
