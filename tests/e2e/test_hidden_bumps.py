"""Dependency changes that a file's name does not give away."""

from contextlib import closing

import pytest
from support.repository import Repository

from bumpbench.api.branches import NoChange, branch_matrix
from bumpbench.images.backends.venv import VenvBackend
from bumpbench.images.resolve.solver import resolve_all
from bumpbench.matrix.errors import BadInput
from bumpbench.options import BenchmarkOptions, BranchOptions, MeasureOptions


@pytest.fixture
def repository(user, become, url):
    become(user, PIP_INDEX_URL=url("plain"))
    return Repository(user)


def branch(**options):
    subject = BenchmarkOptions(bench=["python_loop"])
    return branch_matrix(BranchOptions("main", **options), subject, MeasureOptions(backend="venv"))


def versions(**options):
    with branch(**options) as matrix:
        assert not isinstance(matrix, NoChange), matrix
        with closing(VenvBackend(matrix.access)) as backend:
            return [lock.all_versions["toytorch"] for lock in resolve_all(matrix.cells, backend.target).values()]


def bump(repository, name, old, new):
    repository.write(name, old)
    repository.commit("bump")
    repository.write(name, new)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (("cu121", "==2.4.0"), ("cu121", "==2.5.0"), ["2.4.0+cu121", "2.5.0+cu121"]),
        (("cpu", "==2.4.0"), ("cu121", "==2.4.0"), ["2.4.0+cpu", "2.4.0+cu121"]),
        (("cpu", ""), ("cu121", ""), ["2.6.0+cpu", "2.6.0+cu121"]),
        (("cpu", ">=2.4"), ("cpu", ">=2.5"), ["2.4.0+cpu", "2.5.0+cpu"]),
    ],
)
def test_each_side_searches_its_own_extra_index(repository, url, old, new, expected):
    texts = (f"--extra-index-url {url(index)}\ntoytorch{asked}" for index, asked in (old, new))
    bump(repository, "requirements.txt", *texts)
    assert versions() == expected


def test_an_included_file_of_any_name(repository):
    repository.write("requirements.txt", "-r deps/base")
    bump(repository, "deps/base", "toytorch==2.4.0", "toytorch==2.5.0")
    assert versions() == ["2.4.0", "2.5.0"]


def test_a_link_that_points_elsewhere(repository):
    repository.write("a.txt", "toytorch==2.4.0")
    repository.write("b.txt", "toytorch==2.5.0")
    link = repository.folder / "requirements.txt"
    link.symlink_to("a.txt")
    repository.commit("bump")
    link.unlink()
    link.symlink_to("b.txt")
    assert versions() == ["2.4.0", "2.5.0"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ci/py311.yaml", "channels: [conda-forge]\ndependencies:\n  - numpy=1.{}"),
        ("requirements.yml", "dependencies:\n  - numpy=1.{}"),
        ("ci/pins.txt", "# pins\n\ntoytorch==2.{}.0"),
        ("spec-file.txt", "# platform: linux-64\n@EXPLICIT\nhttps://example.org/six-1.{}-0.conda"),
        ("image.def", "Bootstrap: docker\nFrom: ubuntu:2{}.04"),
    ],
)
def test_dependencies_under_an_unusual_name_are_never_no_change(repository, name, text):
    bump(repository, name, text.format(4), text.format(5))
    with pytest.raises(BadInput, match=f"{name} has changed"), branch():
        pass


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[build-system]\nrequires = ["Cython==3.{}"]'),
        ("pyproject.toml", '[tool.pixi.dependencies]\nnumpy = "1.{}"'),
        ("pyproject.toml", '[tool.flit.metadata]\nrequires = ["numpy==1.{}"]'),
        ("train.py", '# /// script\n# dependencies = ["numpy==1.{}"]\n# ///\nimport numpy'),
        ("compose.yaml", "services:\n  a:\n    image: nvidia/cuda:12.{}"),
        ("docker-compose.yml", "services:\n  a:\n    build:\n      args: [CUDA=12.{}]"),
        ("service/.python-version", "3.1{}"),
    ],
)
def test_a_part_that_no_side_is_built_from_is_never_no_change(repository, name, text):
    bump(repository, name, text.format(2), text.format(3))
    with pytest.raises(BadInput, match=f"in {name}, and `pr` cannot measure that"), branch():
        pass


def test_a_first_pin_of_python_is_never_no_change(repository):
    repository.commit("bump")
    repository.write(".python-version", "3.11")
    with pytest.raises(BadInput, match="which only one side pins"), branch():
        pass


def test_poetrys_alternatives_keep_their_outer_bounds(repository):
    text = '[tool.poetry.dependencies]\ntoytorch = "~2.3 || ~2.4{}"'
    bump(repository, "pyproject.toml", text.format(""), text.format(" || ~2.5"))
    assert versions() == ["2.4.0", "2.5.0"]


def test_such_a_file_is_measured_once_it_is_named(repository):
    bump(repository, "ci/pins.txt", "toytorch==2.4.0", "toytorch==2.5.0")
    assert versions(file=[repository.folder / "ci/pins.txt"]) == ["2.4.0", "2.5.0"]


def test_other_text_is_no_change(repository):
    repository.write("Chart.yaml", "dependencies:\n  - name: redis")
    bump(repository, "NEWS.txt", "We need toytorch==2.4.0", "We need toytorch==2.5.0")
    with branch() as found:
        assert isinstance(found, NoChange)


def test_a_moved_submodule_is_never_no_change(repository):
    inner = "-C", "vendor"
    repository.git("init", "vendor")
    repository.git(*inner, "commit", "--allow-empty", "-m", "one")
    repository.commit("bump")
    repository.write("vendor/untracked", "")
    with branch() as found:
        assert isinstance(found, NoChange)
    repository.git(*inner, "commit", "--allow-empty", "-m", "two")
    with pytest.raises(BadInput, match="changes the submodule vendor"), branch():
        pass
