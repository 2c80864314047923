"""`pr` and `init` in real repositories, with lock files that the real tools write."""

import os
import subprocess

import pytest
from support import TESTS
from support.marks import long_in_docker
from support.repository import APP, WIDE, Repository
from uv import find_uv_bin


@pytest.fixture
def repository(user):
    return Repository(user)


def state(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@long_in_docker
def test_a_slow_bump_fails_the_check_names_the_package_and_leaves_the_checkout_alone(anywhere):
    repository = Repository(anywhere)
    repository.write(
        "requirements.txt", '-r requirements/base.txt\ntool==1.0.0 ; python_version > "3"\nnone==9 ; os_name == "nt"'
    )
    repository.write("requirements/base.txt", "motor==1.0.0\ngear==1.0.0")
    repository.commit("bump")
    repository.write("requirements/base.txt", "motor==2.0.0\ngear==1.5.0")
    repository.commit()
    repository.git("checkout", "main")
    repository.write("requirements/base.txt", "motor==3.0.0")  # after the merge base, so of no concern
    repository.commit()
    repository.git("checkout", "bump")
    before = state(anywhere.folder)
    command = [
        word
        for word in anywhere.words("pr", "--base=main", "-b", "benchmarks", WIDE, "--check")
        if word not in ("--out", "out")
    ]
    done = subprocess.run(command, cwd=anywhere.folder, env=anywhere.variables, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "because of motor 1.0.0 → 2.0.0. Pin motor==1.0.0." in done.stdout
    assert state(anywhere.folder) == before


@pytest.mark.core
def test_the_gate_has_thresholds_for_single_benchmarks_and_accepts_known_slowdowns(repository):
    repository.write("requirements.txt", "motor==1.0.0")
    repository.commit("bump")
    repository.write("requirements.txt", "motor==2.0.0")
    repository.write("requirements-dev.txt", "tool")
    run = repository.pr("--accept", "time_app=50x")
    assert "also changes requirements-dev.txt, which is not measured" in run.markdown
    assert (run.status, run.report["culprits"], "slower (accepted)" in run.markdown) == (0, [], True)
    repository.write("bumpbench.toml", '[compare]\naccept = { "time_*" = "20%" }')
    assert repository.pr().status == 1
    assert repository.user("report", "out", "--check", "--threshold", "time_a*=5000%").status == 0
    assert repository.user("report", "out", "--check", "--accept", "time_app").status == 0
    assert repository.user("report", "out", "--check", "--accept", "time_other").status == 1


def test_without_a_dependency_change_nothing_is_measured(repository):
    repository.write("requirements.txt", "motor>=1,<2\ngear")
    repository.commit("other")
    for text in ("# reordered\ngear\nmotor>=1,<2", "motor>=1,<1.5\ngear"):
        repository.write("requirements.txt", text)
        run = repository.pr()
        assert (run.status, run.stdout.startswith("No dependency change"), run.folder.exists()) == (0, True, False)
    repository.user.folder /= "benchmarks"
    assert "Run `pr` in its folder" in repository.user("pr", "-b", "bench.py").stderr


def test_a_shallow_clone_gets_the_command_that_mends_it(repository):
    repository.commit("bump")
    repository.commit()
    repository.git("clone", "--depth=1", repository.folder.as_uri(), "clone")
    repository.folder = repository.user.folder = repository.folder / "clone"
    refused = repository.pr()
    assert refused.status == 2
    repository.git(*refused.stderr.split("`")[1].split()[1:])
    assert repository.pr().stdout.startswith("No dependency change")


PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["motor<3", "gear{}"]\n'


@pytest.mark.parametrize(
    "kind", ["uv.lock", "pylock.toml", "requirements.txt", "poetry.lock", "pyproject.toml", "constraints.txt"]
)
@pytest.mark.long
def test_each_format_as_its_tool_writes_it(repository, served, cache, tool, kind):
    uv, project = find_uv_bin(), PROJECT.format("")
    poetry_source = f'[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "own"\nurl = "{served}"'

    def lock(motor):
        repository.write(
            "pyproject.toml", project.replace("motor<3", f"motor=={motor}") + poetry_source * (kind == "poetry.lock")
        )
        if kind == "uv.lock":
            repository.tool(uv, "lock", UV_DEFAULT_INDEX=served)
        elif kind == "poetry.lock":
            repository.tool(
                tool("poetry"), "lock", POETRY_VIRTUALENVS_CREATE="false", POETRY_CACHE_DIR=str(cache / "poetry")
            )
        elif kind != "pyproject.toml":
            repository.tool(
                uv, "pip", "compile", "pyproject.toml", "--generate-hashes", "-o", kind, UV_DEFAULT_INDEX=served
            )
        if kind != "pyproject.toml":  # only the lock differs between the two sides
            repository.write("pyproject.toml", project)

    lock("1.0.0")
    repository.commit("bump")
    lock("1.0.1")
    run = repository.pr()
    assert run.status == 0, run.stdout + run.stderr
    assert [cell["loaded"]["motor"] for cell in run.cells.values()] == ["1.0.0", "1.0.1"]
    assert run.report["title"] == "motor 1.0.0 → 1.0.1"


def test_an_installed_project_runs_its_present_code_on_the_old_dependencies(repository, index):
    backend = f"""
    import sys
    sys.path.append({str(TESTS / "support")!r})
    import pathlib, tomllib, wheels

    def build_wheel(folder, *others, **more):
        needs = tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"]
        return wheels.write_wheel(pathlib.Path(folder), "app", "1", open("app.py").read(), needs).name
    """
    repository.write("backend.py", backend)
    building = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    repository.write("pyproject.toml", PROJECT.format("==1.0.0") + building)
    repository.write("app.py", "raise SystemExit('the code of the base')")
    repository.commit("bump")
    repository.write("pyproject.toml", PROJECT.format("==1.5.0") + building)
    repository.write("app.py", APP)
    run = repository.pr()
    assert run.status == 0, run.stdout + run.stderr
    assert [(cell["loaded"]["gear"], cell["loaded"]["app"]) for cell in run.cells.values()] == [
        ("1.0.0", "1"),
        ("1.5.0", "1"),
    ]


def test_versions_in_a_matrix_file_are_compared_cell_by_cell(repository):
    text = '[matrix]\ngear = ["1.0.0", "1.5.0"]\nmotor = ["{}"]\n[[benchmark]]\nfile = "bench.py"\nimports = ".."'
    repository.write("benchmarks/m.toml", text.format("1.0.0"))
    repository.commit("bump")
    repository.write("benchmarks/m.toml", text.format("1.0.1"))
    run = repository.user("pr", "--base", "main", WIDE)
    loaded = [(cell["loaded"]["gear"], cell["loaded"]["motor"]) for cell in run.cells.values()]
    assert loaded == [(gear, motor) for gear in ("1.0.0", "1.5.0") for motor in ("1.0.0", "1.0.1")]


def test_init_writes_a_matrix_that_runs_and_keeps_what_is_there(repository):
    repository.write("requirements.txt", "motor==1.0.0")
    repository.write("noxfile.py", "import nox  # mine\n")
    assert repository.user("init", "--action", "some/where@v1", "--backend=venv").status == 0
    run = repository.user("run")
    assert (run.status, list(run.results())) == (0, [("time_app", "default")])
    written = state(repository.folder)
    assert repository.user("init", "--workflow").stdout.count("Kept") == 4 and state(repository.folder) == written
    assert (repository.folder / "noxfile.py").read_text().startswith("import nox  # mine\n\n\ntry:")
    assert "uses: some/where@v1" in (repository.folder / ".github/workflows/bumpbench-comment.yml").read_text()


def test_without_a_base_it_takes_the_main_branch_or_else_the_commit_before(repository):
    repository.write("requirements.txt", "motor==1.0.0")
    repository.commit()
    repository.write("spack.yaml", "spack: {}")
    repository.commit()
    repository.write("notes.txt", "More")
    repository.commit()
    os.utime(repository.folder / "spack.yaml", (0, 0))  # a file that cannot be read, and is only touched

    def base():
        return repository.user("pr", "-b", "benchmarks/bench.py", GITHUB_BASE_REF="").stdout.split()[4]

    assert base() == "HEAD~1"
    repository.write("notes.txt", "An edit that is not committed")
    assert base() == "main"
    repository.git("checkout", "-b", "topic")
    repository.commit()
    assert base() == "main"


@pytest.mark.long
def test_a_slowdown_in_one_of_several_rows_is_blamed(repository):
    matrix = 'matrix.env.MODE = ["a", "b"]\n[[benchmark]]\nfile = "benchmarks/bench.py"'
    repository.write("bumpbench.toml", matrix)
    repository.write("requirements.txt", "motor==1.0.0\ngear==1.0.0")
    repository.commit("bump")
    repository.write("requirements.txt", "motor==2.0.0\ngear==1.5.0")
    run = repository.user("pr", WIDE, "--check")
    assert (run.status, len(run.report["groups"])) == (1, 2), run.stderr
    assert "because of motor 1.0.0 → 2.0.0" in run.report["first_line"]
