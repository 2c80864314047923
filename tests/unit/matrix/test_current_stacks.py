"""PyTorch beside other libraries than its own, new releases, and the examples' benchmarks."""

import pytest

from bumpbench.api.inputs import read_matrix
from bumpbench.matrix.cuda.check import on_machine
from bumpbench.matrix.loader import examples

EXERCISED_BY = {
    "cudnn": {"conv2d", "conv3d", "cudnn_convolution"},
    "nccl": {"allreduce"},
}


@pytest.fixture
def cell_of(tmp_path):
    def cell_of(text):
        (tmp_path / "m.toml").write_text(text)
        (cell,) = read_matrix(str(tmp_path / "m.toml"), None, None, None).cells
        return cell

    return cell_of


@pytest.mark.parametrize("torch", ['matrix.torch = ["2.9.1"]', 'packages = ["torch==2.9.1"]'])
def test_pytorch_takes_another_cudnn_and_nccl_with_its_own_cuda(cell_of, torch):
    cell = cell_of(f'{torch}\nmatrix.cudnn = ["9.15.1"]\nmatrix.nccl = ["2.28.9"]')
    assert (cell.status, cell.pins["cuda"], cell.force) == ("ok", "12.8", ("cudnn", "nccl"))


def test_pytorch_is_excluded_with_a_cudnn_that_it_cannot_link(cell_of):
    assert "[torch-cudnn]" in cell_of('matrix = { torch = ["2.9.1"], cudnn = ["8.9.7"] }').reason


@pytest.mark.parametrize(("cuda", "is_newer"), [("13.2", False), ("13.2.1", False), ("13.4", True), ("14.0", True)])
def test_a_cuda_after_the_last_known_one_is_noted(cell_of, cuda, is_newer):
    assert any("newer than the" in note for note in cell_of(f'matrix.cuda = ["{cuda}"]').notes) == is_newer


def test_a_card_that_cudnn_dropped_is_skipped(cell_of):
    cell = on_machine(cell_of('matrix = { cuda = ["12.8"], cudnn = ["9.15.1"] }'), {"V100": "7.0"}, "580.65.06")
    assert (cell.status, "cudnn 9.15.1 needs compute capability 7.5" in cell.reason) == ("skipped", True)


@pytest.mark.parametrize("name", examples())
@pytest.mark.parametrize("library", EXERCISED_BY)
def test_a_library_that_an_example_varies_has_a_benchmark(name, library):
    matrix = read_matrix(name, None, None, None)
    is_varied = len({cell.pins.get(library) for cell in matrix.cells}) > 1 and matrix.compare_axis != "framework"
    assert not is_varied or EXERCISED_BY[library] & {each.target for each in matrix.benchmarks}
