"""What `init` writes, without its trial."""

import pytest
import yaml
from support.project_tools import NO_TOOLS

from bumpbench.matrix.selection import unchecked_matrix
from bumpbench.matrix.thresholds import is_skipped
from bumpbench.pulls.fitting import shortest_names, within_budget
from bumpbench.pulls.init import add_skip, find_workload, write_files

PROJECT = """
[build-system]
[project]
name = "app"
dependencies = ["numpy"]
[dependency-groups]
dev = ["pytest>=8", "pytest-benchmark", "ruff", "mypy", "types-requests", "sphinx-rtd-theme", "freezegun"]
"""


def written(folder, files):
    files = {"pyproject.toml": PROJECT} | files
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    write_files(folder, find_workload(folder, [folder / name for name in files], NO_TOOLS), None)
    return read(folder)


def read(folder):
    return unchecked_matrix(str(folder / "bumpbench.toml"), None, None, None)


def test_benchmarks_come_before_tests_and_get_no_linters(tmp_path):
    matrix = written(tmp_path, {"bench/test_a.py": "def test_a(benchmark): pass", "tests/test_b.py": "def test_b(): 1"})
    assert [(each.kind, each.target) for each in matrix.benchmarks] == [("file", str(tmp_path / "bench"))]
    assert set(matrix.cells[0].packages) == {str(tmp_path), "pytest", "pytest-benchmark", "freezegun"}
    assert matrix.basis == "any"


def test_a_password_in_a_url_is_not_copied(tmp_path):
    project = '[project]\ndependencies = ["foo @ https://bob:Hunter2Secret@example.org/foo-1.0-py3-none-any.whl"]'
    matrix = written(tmp_path, {"pyproject.toml": project})
    assert "Hunter2Secret" not in (tmp_path / "bumpbench.toml").read_text()
    assert matrix.cells[0].packages == ("foo @ https://example.org/foo-1.0-py3-none-any.whl",)


def test_a_package_that_is_tied_to_a_source_is_never_written_by_its_bare_name(tmp_path):
    (tmp_path / "local").mkdir()
    sources = '[tool.uv.sources]\nfreezegun = { path = "local" }\npytest = { index = "own" }\n'
    index = '[[tool.uv.index]]\nname = "own"\nurl = "https://index.example/simple"'
    matrix = written(tmp_path, {"pyproject.toml": PROJECT + sources + index, "test_a.py": "def test_a(): pass"})
    assert set(matrix.cells[0].packages) == {str(tmp_path), "pytest-benchmark", str(tmp_path / "local")}


CI = """
on: push
env: { CI_MODE: strict }
jobs:
  lint:
    steps: [{ run: pip install pytest ruff }]
  test:
    strategy: { matrix: { postgres: [16, 15] } }
    services:
      db: { image: "postgres:${{ matrix.postgres }}", ports: ["5432:5432"] }
    steps:
      - run: poetry run alembic upgrade head
      - run: poetry run pytest
        env: { SECRET_KEY: testing, DEPLOY_TOKEN: "${{ secrets.DEPLOY }}" }
"""


@pytest.mark.parametrize("name", ["bumpbench-measure.yml", "bumpbench-nightly.yml"])
def test_a_workflow_gets_the_services_and_variables_of_the_projects_own_job(tmp_path, name):
    (tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / ".github/workflows/ci.yml").write_text(CI)
    (tmp_path / "test_a.py").write_text("def test_a(): pass")
    write_files(tmp_path, find_workload(tmp_path, [tmp_path / "test_a.py"], NO_TOOLS), "o/r@v1", [name])
    job = yaml.safe_load((tmp_path / ".github/workflows" / name).read_text())["jobs"]["measure"]
    (step,) = [each for each in job["steps"] if each.get("uses") == "o/r@v1"]
    assert job["services"] == {"db": {"image": "postgres:16", "ports": ["5432:5432"]}}
    assert step["env"] == {"CI_MODE": "strict", "SECRET_KEY": "testing"}
    assert (step["with"]["prepare"], step["with"]["env"]) == ("alembic upgrade head", "SECRET_KEY")


def test_no_built_in_stands_in_for_a_project(tmp_path):
    assert not written(tmp_path, {"app.py": "import numpy"}).benchmarks


def test_every_benchmark_keeps_a_case_before_any_has_two():
    seconds = {"a(1)": 1, "a(2)": 2, "a(3)": 4, "b[x]": 6, "b[y]": 7, "c(1)": 11, "c(2)": 12}
    kept = within_budget(seconds, 10)
    assert kept == {"a(1)", "a(2)", "b[x]"}
    assert shortest_names([name for name in seconds if name not in kept], kept) == ["a(3)", "b[y]", "c"]


@pytest.mark.parametrize(
    ("name", "skipped"),
    [("time_a", True), ("time_a(2)", True), ("Suite.time_a", False), ('b["x"]', True), ("bx", False), ("io.c", True)],
)
def test_what_is_skipped_reads_back_and_is_noted(tmp_path, name, skipped):
    written(tmp_path, {"bench.py": "def time_a(): pass"})
    add_skip(tmp_path / "bumpbench.toml", {"Failed.": ["time_a"], "None.": [], "Slow.": ['b["x"]', "io.*"]})
    matrix = read(tmp_path)
    assert is_skipped(name, matrix.skip) == skipped
    assert matrix.notes == ("Not measured, because `skip` in bumpbench.toml says so: time_a and 2 more.",)
