"""What a pyproject.toml asks for, and which Python a project names."""

import pytest
from support.project_tools import NO_TOOLS

from bumpbench.matrix.requirements import Wanted
from bumpbench.pulls.ci_job import tested_pythons as pythons_in_ci
from bumpbench.pulls.dependencies import layered, read_file
from bumpbench.pulls.projects import read_project
from bumpbench.pulls.pythons import project_python


@pytest.mark.parametrize(
    ("written", "entry"),
    [
        ('"^1.2.3"', "a>=1.2.3,<2.0.0"),
        ('"1.2"', "a==1.2"),
        ('"1.2.*"', "a==1.2.*"),
        ('"*"', "a"),
        ('"^1 || ^3"', "a>=1,<4"),
        ('">=1,!=1.5"', "a>=1,!=1.5"),
        ('{ version = "1", extras = ["x"], python = "<3.12" }', 'a[x]==1 ; python_version < "3.12"'),
        ('{ git = "https://git.example/a.git", tag = "v1" }', "a @ git+https://git.example/a.git@v1"),
    ],
)
def test_poetrys_dependencies_in_pips_spelling(tmp_path, written, entry):
    (tmp_path / "pyproject.toml").write_text(f"[tool.poetry.dependencies]\na = {written}")
    assert read_project(tmp_path).dependencies == (entry,)


def test_without_a_lock_a_package_keeps_its_source(tmp_path):
    source = '[[tool.poetry.source]]\nname = "own"\nurl = "https://index.example/simple"\npriority = "explicit"\n'
    (tmp_path / "pyproject.toml").write_text(
        source + '[tool.poetry.dependencies]\na = { version = "1", source = "own" }'
    )
    assert read_file(tmp_path / "pyproject.toml", NO_TOOLS).sources == {"a": "own=https://index.example/simple"}


def test_a_group_includes_other_groups_and_the_projects_extras(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[project]\nname = "App"\noptional-dependencies.fast_io = ["a"]\n'
        '[dependency-groups]\nunit = ["b"]\ntest = [{ include-group = "Unit" }, "app[fast-io]", "-e file:///${PROJECT_ROOT}/c"]'
    )
    assert read_project(tmp_path).added_by(["test"]) == ["b", "./c", "a"]


def test_an_upper_file_overrules_only_the_versions_that_it_excludes():
    lower = Wanted(packages=["a[x]==1", "b==1", "c==1.5"], constraints=["a==1"])
    whole = layered(lower, Wanted(packages=["b>=1", "c==1.*"], constraints=["a==2"]))
    assert (whole.packages, whole.constraints) == (["a[x]", "b==1", "c==1.5", "b>=1", "c==1.*"], ["a==2"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("app/.python-version", "# ours\n3.9.2"),
        (".python-version", "3.9"),
        ("app/runtime.txt", "python-3.9.2"),
        (".tool-versions", "nodejs 22\npython 3.9.2"),
        ("mise.toml", '[tools]\npython = "3.9"'),
        ("app/Pipfile", '[requires]\npython_version = "3.9"'),
        ("app/pyproject.toml", '[tool.poetry.dependencies]\npython = "3.9.5"'),
        ("app/setup.cfg", "[options]\npython_requires = >=3.7, <3.10"),
    ],
)
def test_the_python_is_the_one_that_the_project_names(tmp_path, name, text):
    for folder in (".git", "app"):
        (tmp_path / folder).mkdir()
    (tmp_path / name).write_text(text)
    assert project_python(tmp_path / "app") == "3.9"


@pytest.mark.parametrize(
    "job",
    [
        "strategy: {matrix: {python-version: ['pypy-3.9', '3.18', '3.19']}}, steps: [{run: tox}]",
        "steps: [{with: {python-version: 3.18.1}}, {run: python manage.py test}]",
    ],
)
def test_a_project_that_names_no_python_gets_one_that_its_workflows_test(tmp_path, job):
    (tmp_path / ".github/workflows").mkdir(parents=True)
    lint = "steps: [{with: {python-version: '3.17'}}, {run: ruff check}]"
    (tmp_path / ".github/workflows/ci.yml").write_text(f"jobs: {{lint: {{{lint}}}, test: {{{job}}}}}")
    assert project_python(tmp_path, pythons_in_ci(tmp_path)) == "3.18"
