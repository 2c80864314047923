"""A requirements file means what it means to pip and uv."""

import pytest
from support.project_tools import NO_TOOLS
from unearth import PackageFinder

from bumpbench.matrix.model import Cell
from bumpbench.pulls.change import Trees, with_project
from bumpbench.pulls.dependencies import read_recipe

PUBLIC = PackageFinder().sources[0]["url"]


@pytest.fixture
def read(tmp_path):
    for folder in (tmp_path, tmp_path / "requirements", tmp_path / "requirements/only-here"):
        folder.mkdir(exist_ok=True)
        (folder / "pyproject.toml").touch()

    def read(text):
        (tmp_path / "requirements/dev.txt").write_text(text)
        return read_recipe(tmp_path, ("requirements/dev.txt",), (), NO_TOOLS)

    return read


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        *((line, "") for line in ("-e .", "-e.", "./", "--editable=.", "-e file:.", "p @ file:.", "-e ..")),
        *((line, "[a]") for line in ("-e .[a]", '-e ".[a]"', "-e file:.#egg=p[a]", "p[a] @ file:./")),
        ("./only-here", "/requirements/only-here"),
    ],
)
def test_a_path_starts_at_the_working_folder(read, tmp_path, line, ending):
    assert read(line).packages == [f"{tmp_path}{ending}"]


@pytest.mark.parametrize("form", ["-r base.txt", "--requirement=base.txt", "-r file:base.txt", "-r {}"])
def test_an_include_starts_at_its_file(read, tmp_path, form):
    (tmp_path / "requirements/base.txt").write_text("a==1")
    assert read(form.format((tmp_path / "requirements/base.txt").as_uri())).packages == ["a==1"]


@pytest.mark.parametrize(
    "line",
    [f"-i {PUBLIC}", f"--index-url={PUBLIC.rstrip('/')} --trusted-host index.example", "-f absent", "--use-feature=x"],
)
def test_an_option_that_changes_nothing(read, line):
    assert read(f"{line}\na==1") == read("a==1")


def test_variables_are_filled_in_but_never_the_token_for_github(read, monkeypatch):
    monkeypatch.setenv("HOST", "index.example")
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    assert list(read("-i https://${HOST}/${GITHUB_TOKEN}").sources.values()) == [
        "https://index.example/${GITHUB_TOKEN}"
    ]


def test_the_working_tree_takes_the_place_of_a_pinned_release_of_the_project(read, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "My_App"\n[build-system]')
    cell = with_project(Cell("a", {}), read("my-app==1.0\ntool==2"), Trees(*[tmp_path] * 4))
    assert cell.packages == ("tool==2", str(tmp_path))
