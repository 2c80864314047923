"""`pr` installs a project as it installs itself, for its own tests. Locks are written by their real tools."""

import subprocess
import sys
import tarfile
from contextlib import closing, contextmanager

import pytest
from support import TESTS
from support.repository import Repository
from support.wheels import write_pages, write_wheel
from uv import find_uv_bin

from bumpbench.api.branches import NoChange, branch_matrix
from bumpbench.images.backends.registry import choose_backend
from bumpbench.images.resolve.interpreters import installed_python
from bumpbench.matrix.errors import BadInput
from bumpbench.options import BenchmarkOptions, BranchOptions, MeasureOptions
from bumpbench.study.measure.environments import build_cells, lock_cells
from bumpbench.study.progress import Progress

UV = find_uv_bin()
BUILDING = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = f"""
import pathlib, sys, tomllib
sys.path.append({str(TESTS / "support")!r})
import wheels

def build_wheel(folder, *others, **more):
    own = tomllib.load(open("pyproject.toml", "rb"))["project"]
    return wheels.write_wheel(pathlib.Path(folder), own["name"], "1", "IS_OURS = True", own["dependencies"]).name

build_editable = build_wheel
"""


def project(dependencies, name="app"):
    return f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = {dependencies}\n'


@pytest.fixture
def repository(user, become, index):
    """With a test, and an index that has a stand-in for pytest."""
    own = user.folder.with_name(f"{user.folder.name}-index")
    write_wheel(own / "simple/pytest", "pytest", "9.0")
    write_pages(own)
    user.variables["PIP_EXTRA_INDEX_URL"] = (own / "simple").as_uri()
    become(user)
    repository = Repository(user)
    repository.index = own
    repository.write("tests/test_a.py", "def test_a(): pass")
    return repository


def bump(repository, files, after=lambda: None, old="0", new="5"):
    """Each % in the files goes from `old` on main to `new` in the working tree."""
    for digit in (old, new):
        if digit == new:
            repository.commit("bump")
        for name, text in files.items():
            repository.write(name, text.replace("%", digit))
        after()


@contextmanager
def branch(env=None, backend="auto", **options):
    given = MeasureOptions(env=env, backend=backend)
    with branch_matrix(BranchOptions("main", **options), BenchmarkOptions(), given) as matrix:
        assert not isinstance(matrix, NoChange), matrix
        yield matrix


class Sides:
    """What `pr` builds."""

    def __init__(self, **options):
        with branch(**options) as self.matrix, closing(choose_backend("auto", self.matrix)[0]) as backend:
            locks = lock_cells(self.matrix, backend, Progress(), {})
            self.built = list(build_cells(self.matrix.cells, locks, backend, Progress()).values())

    def of(self, name):
        return [each.lock.versions.get(name) for each in self.built]

    def printed(self, module, name):
        commands = ([each.environment.python, "-Ic", f"import {module}; print({module}.{name})"] for each in self.built)
        return [subprocess.run(command, capture_output=True, text=True).stdout.strip() for command in commands]


def test_the_python_is_one_that_both_sides_resolve_on(repository):
    newer = f"3.{sys.version_info.minor + 1}"
    if not installed_python(newer):
        pytest.skip(f"no Python {newer}")
    for version in ("1.0", "1.5"):
        write_wheel(repository.index / "simple/modern", "modern", version, fields=[f"Requires-Python: =={newer}.*"])
    write_pages(repository.index)
    bump(repository, {"requirements.txt": "modern==1.%"})
    sides = Sides()
    assert ([each.cell.python for each in sides.built], sides.of("modern")) == ([newer] * 2, ["1.0", "1.5"])


def test_an_application_that_is_no_package_runs_from_its_folder(repository, served, tool, become):
    (repository.folder / "app.py").unlink()
    core = tool("poetry").parents[1] / f"lib/python3.{sys.version_info.minor}/site-packages/poetry/core"
    files = {f"poetry/core/{path.relative_to(core)}": path.read_bytes() for path in core.rglob("*.*") if path.is_file()}
    write_wheel(repository.index / "simple/poetry-core", "poetry-core", "2", files=files)
    write_pages(repository.index)
    text = f'[tool.poetry]\nname = "site"\nversion = "1"\nsource = [{{ name = "own", url = "{served}" }}]\n'
    text += '[tool.poetry.dependencies]\npython = "^3.11"\ngear = "1.%.0"\n'
    text += '[build-system]\nrequires = ["poetry-core"]\nbuild-backend = "poetry.core.masonry.api"'
    bump(repository, {"pyproject.toml": text}, lambda: poetry_lock(repository, tool))
    sides = Sides()
    assert (sides.of("gear"), sides.of("site")) == (["1.0.0", "1.5.0"], [None, None])
    assert [each.imports for each in sides.matrix.benchmarks] == [str(repository.folder)]
    assert "No file/folder found for package site" in " ".join(sides.matrix.notes)


def poetry_lock(repository, tool):
    cache = str(repository.index / "poetry")
    repository.tool(tool("poetry"), "lock", POETRY_CACHE_DIR=cache, POETRY_VIRTUALENVS_CREATE="false")


def test_an_application_whose_setup_py_does_not_build_runs_from_its_folder(repository):
    repository.write("backend.py", "import sys\nprint('error: two packages', file=sys.stderr)\nsys.exit(1)")
    repository.write("pyproject.toml", BUILDING)
    bump(repository, {"requirements.txt": "gear==1.%.0"})
    sides = Sides()
    assert sides.of("gear") == ["1.0.0", "1.5.0"]
    assert "runs from its folder: two packages." in " ".join(sides.matrix.notes)


def test_a_package_that_poetry_locks_for_an_extra_and_for_a_group(repository, served, tool):
    text = project([]) + f'[tool.poetry]\npackage-mode = false\nsource = [{{ name = "own", url = "{served}" }}]\n'
    text += '[project.optional-dependencies]\nidn = ["gear"]\n[tool.poetry.group.dev.dependencies]\ngear = "1.%.0"'
    bump(repository, {"pyproject.toml": text}, lambda: poetry_lock(repository, tool))
    assert 'markers = {main = "extra == \\"idn\\""}' in (repository.folder / "poetry.lock").read_text()
    assert Sides().of("gear") == ["1.0.0", "1.5.0"]


def test_the_tests_get_pipenvs_packages_for_development(repository, served, tool):
    text = f'[[source]]\nname = "own"\nurl = "{served}"\n[packages]\ngear = "==1.%.0"\n[dev-packages]\ntool = "*"'
    places = dict.fromkeys(("PIPENV_CACHE_DIR", "WORKON_HOME"), str(repository.index / "pipenv"))
    bump(
        repository,
        {"Pipfile": text},
        lambda: repository.tool(tool("pipenv"), "lock", "--python", sys.executable, **places),
    )
    sides = Sides()
    assert (sides.of("gear"), sides.of("tool")) == (["1.0.0", "1.5.0"], ["1.0.0"] * 2)


def test_the_tests_get_hatchs_environment_for_tests(repository, tool):
    tool("hatch")
    bump(
        repository,
        {"pyproject.toml": project(["gear==1.%.0"]) + '[tool.hatch.envs.hatch-test]\ndependencies = ["tool"]'},
    )
    assert Sides().of("tool") == ["1.0.0"] * 2


def test_the_tests_get_a_workspaces_group_although_a_member_has_an_extra_of_its_name(repository, served):
    root = project(["gear==1.%.0"]) + '[dependency-groups]\ntest = ["tool"]\n[tool.uv.workspace]\nmembers = ["part"]'
    part = project([], "part") + '[project.optional-dependencies]\ntest = ["motor==1.0.0"]'
    files = {"pyproject.toml": root, "part/pyproject.toml": part}
    bump(repository, files, lambda: repository.tool(UV, "lock", UV_DEFAULT_INDEX=served))
    sides = Sides()
    assert (sides.of("tool"), sides.of("motor")) == (["1.0.0"] * 2, ["1.0.0"] * 2)


@pytest.mark.parametrize("locked", [True, False])
def test_an_override_of_one_packages_dependencies(repository, served, locked):
    override = '[tool.uv]\noverride-dependencies = [{ package = { name = "motor" }, dependencies = ["gear>=2"] }]'
    files = {"pyproject.toml": project(["motor==%.0.0"]) + override}  # motor 2 asks for gear<2
    bump(
        repository,
        files,
        lambda: locked and repository.tool(UV, "lock", UV_DEFAULT_INDEX=served, UV_NO_CONFIG="0"),
        "1",
        "2",
    )
    assert Sides().of("gear") == ["2.0.0", "2.0.0"]


@pytest.mark.parametrize(
    "line", ["--extra-index-url http://demo:demo@{}", "--index-url http://demo:${{OWN_PASSWORD}}@{}"]
)
def test_the_login_of_a_files_index_serves_its_wheels(repository, become, url, line, tmp_path_factory):
    become(repository.user, OWN_PASSWORD="demo", BUMPBENCH_CACHE=str(tmp_path_factory.mktemp("cache")))
    bump(repository, {"requirements.txt": line.format(url("private")[7:]) + "\ntoytorch==2.%.0"}, old="4")
    assert Sides().printed("toytorch", "__version__") == ["2.4.0", "2.5.0"]


@pytest.mark.parametrize("folder", ["", "backend/"])
def test_a_pin_in_a_workflow_is_never_no_change(repository, monkeypatch, folder):
    repository.write(f"{folder}requirements.txt", "tool")
    bump(repository, {".github/workflows/ci.yml": "jobs:\n  test:\n    steps:\n      - run: pip install gear==1.%.0"})
    monkeypatch.chdir(repository.folder / folder)
    with (
        pytest.raises(BadInput, match=r"version of gear in \.github/workflows/ci\.yml.*--install"),
        branch(backend="venv"),
    ):
        pass


def test_tests_run_on_the_host_whether_or_not_an_engine_answers(repository):
    bump(repository, {"requirements.txt": "gear==1.%.0"})
    with branch() as matrix:
        backend, sentence = choose_backend("auto", matrix)
    backend.close()
    assert (backend.name, "reach this machine's services" in sentence) == ("venv", True)


@pytest.mark.parametrize("is_package", [False, True])
def test_a_private_package_that_the_branch_adds_is_not_taken_from_the_index(repository, is_package):
    """The index has a stranger's `tool`."""
    for added in (False, True):
        if added:
            repository.commit("bump")
            write_wheel(repository.folder / "wheels", "tool", "0.1", "IS_OURS = True")
            repository.write("tests/test_b.py", "import tool\ndef test_b(): pass")
        if is_package:
            repository.write("backend.py", BACKEND)
            repository.write("pyproject.toml", project(["tool"] * added) + BUILDING)
        repository.write("requirements.txt", f"gear==1.{5 * added}.0" + "\n--find-links wheels\ntool==0.1" * added)
    assert Sides().of("tool") == ["0.1" if is_package else None, "0.1"]


@pytest.mark.parametrize("locked", [True, False])
def test_a_test_package_with_a_local_source_is_the_local_one(repository, served, locked):
    repository.write("helper/backend.py", BACKEND)
    repository.write("helper/pyproject.toml", project([], "tool") + BUILDING)
    text = (
        project(["gear==1.%.0"]) + '[dependency-groups]\ndev = ["tool"]\n[tool.uv.sources]\ntool = { path = "helper" }'
    )
    bump(repository, {"pyproject.toml": text}, lambda: locked and repository.tool(UV, "lock", UV_DEFAULT_INDEX=served))
    assert Sides().printed("tool", "IS_OURS") == ["True", "True"]


def unbuildable(repository):
    """Put `native` on the index, as a source archive that fails to build."""
    folder = repository.index / "native-1"
    folder.mkdir()
    (folder / "backend.py").write_text("def build_wheel(*others, **more):\n    raise OSError('pg_config is missing')")
    (folder / "pyproject.toml").write_text(project([], "native") + BUILDING)
    (repository.index / "simple/native").mkdir()
    with tarfile.open(repository.index / "simple/native/native-1.tar.gz", "w:gz") as archive:
        archive.add(folder, folder.name)
    (repository.index / "simple/native/index.html").write_text('<a href="native-1.tar.gz">native-1.tar.gz</a>')


def test_a_package_for_development_that_does_not_build_is_left_out(repository):
    unbuildable(repository)
    bump(repository, {"requirements.txt": "gear==1.%.0", "requirements-dev.txt": "native\ntool\nruff==0"})
    sides = Sides()
    assert (sides.of("tool"), sides.of("native")) == (["1.0.0"] * 2, [None] * 2)
    assert "native is left out" in " ".join(sides.matrix.notes)


def test_a_failed_build_names_its_cause_and_its_mend_in_the_first_line(repository):
    unbuildable(repository)
    bump(repository, {"requirements.txt": "gear==1.%.0\nnative"})
    run = repository.user("pr", "--base=main", "--check")
    assert run.status == 3
    assert all(words in run.report["first_line"] for words in ("native==1", "pg_config is missing", "--python"))


def test_what_a_command_installs_is_that_sides_pins(repository):
    write_wheel(repository.folder / "wheels", "tool", "1.0.0", "IS_OURS = True", requires=["absent"])
    recipe = "install:\n\tpip install gear==1.%.0\n\tuv pip install --no-deps --no-index -f wheels tool\n\ttouch made"
    bump(repository, {"Makefile": recipe, "app.py": "import gear"})
    with pytest.raises(BadInput, match="--install"), branch():
        pass
    sides = Sides(install="make install")
    assert (sides.matrix.title, sides.printed("tool", "IS_OURS")) == ("gear 1.0.0 → 1.5.0", ["True", "True"])
    assert not (repository.folder / "made").exists()


@pytest.mark.long
def test_a_noxfile_may_make_a_virtualenv_of_its_own(repository):
    noxfile = "import nox\n@nox.session(venv_backend='uv')\ndef tests(session):\n    session.install('gear==1.%.0')"
    bump(repository, {"noxfile.py": noxfile})
    with branch(install=f"{sys.executable} -m nox --install-only -s tests") as matrix:
        assert matrix.title == "gear 1.0.0 → 1.5.0"


@pytest.mark.parametrize(
    ("command", "words"), [("uv pip install absent", "status 1 on the new side: .*absent"), ("true", "put nothing")]
)
def test_a_command_that_fails_or_installs_nothing_is_refused(repository, command, words):
    repository.commit("bump")
    with pytest.raises(BadInput, match=words), branch(install=command):
        pass


def test_a_withheld_variable_reaches_the_cells_once_it_is_named(user):
    user.write(
        "bench.py", "import os\ndef track_length():\n    return len(os.environ['SECRET_KEY'] + os.environ['MODE'])"
    )
    options = "gear==1.0.0", "gear==1.5.0", "-b", "bench.py", "--env", "SECRET_KEY", "--env", "MODE=a=b"
    assert "SECRET_KEY is not set" in user("compare", *options).stderr
    run = user("compare", *options, SECRET_KEY="Hunter2-Hunter2")
    assert run.status == 0, run.stdout + run.stderr
    assert not [path for path in run.folder.rglob("*") if path.is_file() and b"Hunter2" in path.read_bytes()]


WORKFLOW = """
jobs:
  test:
    steps:
      - run: |
          mkdir data
          cp .env.example .env
          mkdir ../outside
          mkdir $HOME/outside
      - { run: mkdir built, working-directory: frontend }
      - run: poetry run alembic upgrade head
      - { run: pytest, env: { SECRET_KEY: testing } }
"""


def unittest_of(line):
    return f"import os, unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        {line}"


@pytest.mark.long
def test_the_tests_get_the_files_that_the_projects_workflow_makes(repository):
    repository.write(".github/workflows/ci.yml", WORKFLOW)
    repository.write(".env.example", "A=1")
    repository.write("tests/test_a.py", unittest_of("assert os.path.isdir('data') and open('.env').read()"))
    bump(repository, {"requirements.txt": "gear==1.%.0"})
    with branch() as matrix:
        assert matrix.benchmarks[0].prepare == "mkdir -p data && cp .env.example .env"
    run = repository.user("pr", "--base=main", "--budget=10s")
    assert (run.report["tests"]["timed"], run.report["tests"]["failing"]) == (1, []), run.stdout
    assert not (repository.folder / "data").exists()


def test_the_first_line_names_all_that_the_projects_workflow_has_and_the_run_lacks(repository):
    repository.write(".github/workflows/ci.yml", WORKFLOW)
    repository.write("tests/test_a.py", unittest_of("raise ValueError('bad settings')"))
    bump(repository, {"requirements.txt": "gear==1.%.0"})
    run = repository.user("pr", "--base=main", SECRET_KEY="testing", OTHER_TOKEN="a-made-up-value")
    assert run.status == 3
    assert run.report["first_line"].endswith(": add --env SECRET_KEY --prepare 'alembic upgrade head'."), run.stdout


def test_the_first_line_names_base_code_when_the_bump_needed_new_code(repository):
    repository.write("tests/test_a.py", "import app\n" + unittest_of("pass"))
    bump(repository, {"requirements.txt": "gear==1.%.0", "app.py": "import gear\nassert gear.__version__ == '1.%.0'"})
    run = repository.user("pr", "--base=main")
    assert (run.status, run.report["first_line"].endswith("add --base-code.")) == (3, True), run.stdout


@pytest.mark.parametrize(("tag", "builds_image"), [("3.1%-slim", False), ("3.1%-slim-%", True)])
def test_a_dockerfile_that_only_follows_the_projects_python_is_not_built(repository, tag, builds_image):
    if not installed_python("3.12"):
        pytest.skip("no Python 3.12")
    repository.write("requirements.txt", "gear==1.0.0")
    bump(repository, {".python-version": "3.1%", "Dockerfile": f"FROM image.example/python:{tag}"}, old="1", new="2")
    with branch(backend="venv") as matrix:
        assert any(cell.dockerfile for cell in matrix.cells) == builds_image
        assert builds_image or [cell.python for cell in matrix.cells] == ["3.11", "3.12"]


@pytest.mark.long
def test_a_command_may_upgrade_pip_before_it_fills_a_virtualenv_of_its_own(repository):
    write_wheel(repository.folder / "wheels", "tox", "1.0.0")
    bump(repository, {"requirements.txt": "gear==1.%.0"})
    command = "uv pip install -f wheels tox && uv venv env && uv pip install -p env -r requirements.txt"
    with branch(install=command) as matrix:
        assert matrix.title == "gear 1.0.0 → 1.5.0"


def test_a_command_that_misses_the_changed_file_is_never_no_change(repository):
    bump(repository, {"requirements.txt": "gear==1.%.0"})
    with (
        pytest.raises(BadInput, match=r"gear in requirements\.txt, but --install"),
        branch(install="uv pip install gear"),
    ):
        pass


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"api/requirements.txt": "gear", "Makefile": "DEPS += gear==1.%.0\ninstall:"}, "gear in Makefile"),
        ({"api/pyproject.toml": "[tool.ruff]", "requirements.txt": "gear==1.%.0"}, "Run `pr` in its folder"),
    ],
)
def test_a_pin_above_the_projects_folder_is_never_no_change(repository, monkeypatch, files, words):
    bump(repository, files)
    monkeypatch.chdir(repository.folder / "api")
    with pytest.raises(BadInput, match=words), branch(backend="venv"):
        pass


def test_the_only_python_of_the_workflow_is_measured_when_it_moves(repository):
    steps = "[{ uses: actions/setup-python@v5, with: { python-version: 3.1% } }, { run: pytest }]"
    bump(
        repository,
        {"requirements.txt": "gear", ".github/workflows/ci.yml": f"jobs: {{ a: {{ steps: {steps} }} }}"},
        old="1",
        new="2",
    )
    with branch() as matrix:
        assert [cell.python for cell in matrix.cells] == ["3.11", "3.12"]
