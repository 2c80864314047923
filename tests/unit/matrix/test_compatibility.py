import re

import pytest

from bumpbench.api.inputs import read_matrix
from bumpbench.images.gpus import Gpu, for_machine
from bumpbench.matrix.cuda import rules
from bumpbench.matrix.errors import BadInput


@pytest.fixture
def read(tmp_path):
    def read(top="", **axes):
        lists = "".join(f"{key} = {[value] if isinstance(value, str) else value}\n" for key, value in axes.items())
        (tmp_path / "m.toml").write_text(f"{top}\n[matrix]\n{lists}")
        return read_matrix(str(tmp_path / "m.toml"), None, None, None)

    return read


def test_an_impossible_cell_is_excluded_with_the_nearest_that_works(read):
    (cell,) = read(python="3.11", cuda="11.8", cupy="14.0.0").cells
    assert cell.status == "excluded"
    assert cell.reason == "cupy 14.0.0 needs cuda >=12, not 11.8 [cupy-14]. Nearest that works: cupy 13.6.0"


def test_every_violation_is_reported_at_once(read):
    (cell,) = read(python="3.12", cuda="12.4", cupy="7.8.0", chainer="7.8.1", numpy="2.0.0").cells
    assert re.findall(r"\[([\w-]+)\][;.]", cell.reason) == ["cupy-7", "chainer-python", "chainer-numpy"]


def test_every_suggestion_does_work(read):
    axes = {
        "python": ["3.7", "3.13"],
        "cuda": ["8.0", "10.1", "11.8", "13.0"],
        "cupy": ["4.5.0", "9.6.0", "14.0.0"],
        "cudnn": ["7.3.1", "8.9.7", "9.12.0"],
    }
    excluded = [cell for cell in read(**axes).cells if cell.status == "excluded"]
    assert len(excluded) > 50
    for cell in excluded:
        changes = dict(part.split() for part in cell.reason.split("Nearest that works: ")[1].split(", "))
        assert read(**{**cell.axes, **changes}).cells[0].status == "ok"


def test_an_unsupported_cell_runs_with_a_note(read):
    (cell,) = read(python="3.11", cuda="12.4", cupy="13.6.0", cudnn="8.9.7").cells
    assert (cell.status, cell.notes) == ("ok", ("Not officially supported: cupy 13.6.0 lists cudnn ==8.8.*.",))


def test_versions_newer_than_the_data_are_tried(read):
    cells = read(python="3.13", cuda=["13.9", "14.0"], cupy=["14.9.0", "15.0.0"]).cells
    assert {cell.status for cell in cells} == {"ok"}
    assert "cuda 14.0 is newer than the compatibility data" in cells[-1].notes[0]


def test_the_user_can_overrule_a_rule(read):
    axes = {"python": "3.11", "cuda": "12.4", "cupy": "13.6.0", "cudnn": "9.1.0"}
    assert read(**axes).cells[0].status == "excluded"
    (cell,) = read('allow = ["cupy-cudnn-9"]', **axes).cells
    assert cell.status == "ok"
    assert cell.notes[0].startswith("Allowed against a rule")
    with pytest.raises(BadInput, match="Did you mean 'cupy-cudnn-9'"):
        read('allow = ["cupy-cudnn9"]', **axes)


def test_a_cuda_release_that_never_was_is_bad_input(read):
    with pytest.raises(BadInput, match=r"no release 12\.7\. The nearest are 12\.6 and 12\.8"):
        read(cuda="12.7")


def test_old_frameworks_get_their_pins_unless_the_user_chose(read):
    (cell,) = read('packages = ["chainer==6.7.0"]', python="3.11").cells
    assert ("setuptools<74" in cell.packages, "numpy<2" in cell.constraints) == (True, True)
    assert (cell.build_constraints, cell.force) == (("setuptools<80",), ("typing-extensions==4.12.2",))
    (cell,) = read('packages = ["chainer==5.4.0", "setuptools==60.0.0"]', python="3.11", numpy="2.0.2").cells
    assert (cell.status, cell.constraints) == ("ok", ())
    assert "numpy<1.24" in read('packages = ["mxnet-cu112"]').cells[0].constraints


@pytest.mark.parametrize(
    ("top", "axes", "because"),
    [
        ("", {"python": "3.11", "cuda": "12.4", "cupy": "14.0.0", "cudnn": ["8.9.7", "9.1.0"]}, "no cuDNN code"),
        ("", {"python": "3.7", "cuda": "10.1", "cupy": "7.8.0", "cudnn": ["7.6.0", "7.6.5"]}, "their own copy"),
        ('packages = ["mxnet-cu101==1.6.0"]', {"cuda": "10.1", "cudnn": ["7.6.0", "7.6.5"]}, "statically"),
        ('packages = ["torch"]', {"python": "3.11", "cuda": "12.4", "cupy": "14.0.0", "cudnn": ["9.1", "9.2"]}, None),
        ("", {"python": "3.11", "cuda": "12.4", "cupy": "13.6.0", "cudnn": ["8.8.1", "8.9.7"]}, None),
    ],
)
def test_inert_axes(read, top, axes, because):
    notes = read(top, **axes).notes
    assert len(notes) == bool(because)
    assert all(note.startswith("The cudnn axis cannot have an effect") and because in note for note in notes)


def test_an_archive_brings_what_no_index_has(read):
    axes = {"python": "3.7", "cuda": "10.0", "cudnn": "7.3.1"}
    assert "[[archive]]" in read(**axes).cells[0].reason
    archive = (
        f'archive = [{{ library = "cudnn", version = "7.3.1", url = "https://example.org/a", sha256 = "{"0" * 64}" }}]'
    )
    assert read(archive, **axes).cells[0].status == "ok"


@pytest.mark.parametrize(
    ("driver", "capability", "statuses"),
    [
        ("580.65.06", "9.0", ["skipped", "ok", "ok", "ok"]),  # an H100
        ("535.54.03", "7.0", ["ok", "ok", "ok", "skipped"]),  # a V100
        ("470.42.01", "7.5", ["ok", "ok", "skipped", "skipped"]),
        ("580.65.06", "6.0", ["ok", "ok", "ok", "skipped"]),
    ],
)
def test_what_this_machine_cannot_run_is_skipped(read, driver, capability, statuses):
    gpus = [Gpu("0", "GPU-0", "card", driver, capability)]
    cuda = ["10.1", "11.8", "12.4", "13.0"]
    assert [cell.status for cell in for_machine(read(cuda=cuda), gpus).cells] == statuses
    allowed = for_machine(read('allow = ["driver", "capability"]', cuda=cuda), gpus)
    assert {cell.status for cell in allowed.cells} == {"ok"}


def test_every_row_has_a_source_and_every_cupy_a_rule():
    assert all(row.source for row in rules.rows())
    for major in range(1, 15):
        assert any(row.needs for row in rules.selected(rules.combined({"cupy": f"{major}.0.0"}).applies))


@pytest.mark.parametrize(
    ("top", "axes", "words"),
    [
        ('packages = ["mxnet-cu100"]', {"cuda": "12.4"}, "mxnet-cu100 is built for cuda 10.0, not 12.4"),
        ('packages = ["cupy-cuda11x"]', {"cuda": "12.4"}, "cupy-cuda11x is built for cuda 11, not 12.4"),
        ("", {"python": "3.7", "cuda": "10.2", "cupy": "7.0.0"}, "needs cupy >=7.2"),
        ("", {"cuda": "11.2", "cudnn": "7.6.5"}, "Nearest that works: cudnn 8.0.5"),
        (
            "",
            {"python": "3.11", "cuda": "12.4", "cupy": "13.6.0", "cudnn": "9.12.0"},
            "Nearest that works: cudnn 8.9.7",
        ),
        ("", {"python": "3.6", "cuda": "9.2", "cupy": "2.5.0"}, "compiles only beside CUDA's headers"),
        ('image.base = "cuda:{cuda}"', {"cuda": "10.2", "cudnn": "7.6.5"}, "cudnn has no wheels for cuda 10.2"),
    ],
)
def test_what_the_solver_would_refuse_is_known_offline(read, top, axes, words):
    assert words in read(top, **axes).cells[0].reason


def test_a_toolkit_newer_than_the_data_needs_its_series_driver(read):
    assert for_machine(read(cuda="13.5"), [Gpu("0", "GPU-0", "card", "535.54.03", "")]).cells[0].status == "skipped"
