"""What `pr` installs for each kind of dependency file. Locks are written by their real tools."""

import re
import sys
from contextlib import closing

import pytest
from support import TESTS
from support.repository import APP, Repository
from support.wheels import write_wheel
from uv import find_uv_bin

from bumpbench.api.branches import NoChange, branch_matrix
from bumpbench.api.project_cells import Resolved
from bumpbench.images.backends.venv import VenvBackend
from bumpbench.images.lock import Lock
from bumpbench.images.resolve.solver import resolve_all
from bumpbench.matrix.errors import BadInput
from bumpbench.options import BenchmarkOptions, BranchOptions, MeasureOptions

UV = find_uv_bin()
OTHER_TOOLS = ("poetry", "poetry<2", "pdm", "pipenv", "pylock")
BUILDING = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = f"""
import pathlib, sys, tomllib
sys.path.append({str(TESTS / "support")!r})
import wheels

def build_wheel(folder, *others, **more):
    own = tomllib.load(open("pyproject.toml", "rb"))["project"]
    code = "".join(path.read_text() for path in pathlib.Path().glob("app.py"))
    return wheels.write_wheel(pathlib.Path(folder), own["name"], "1", code, own["dependencies"]).name

build_editable = build_wheel
"""


def project(dependencies, name="app", python=">=3.11"):
    return f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = "{python}"\ndependencies = {dependencies}\n'


@pytest.fixture
def repository(user, become):
    become(user)
    return Repository(user)


def branch(**options):
    subject = BenchmarkOptions(bench=["python_loop"])
    return branch_matrix(BranchOptions("main", **options), subject, MeasureOptions(backend="venv"))


def sides(**options):
    """The versions that each side installs."""
    with branch(**options) as matrix:
        assert not isinstance(matrix, NoChange), matrix
        with closing(VenvBackend(matrix.access)) as backend:
            locks = list(resolve_all(matrix.cells, backend.target).values())
    assert all(isinstance(lock, Lock) for lock in locks), locks
    return [lock.all_versions for lock in locks]


def of(name, **options):
    return [side.get(name) for side in sides(**options)]


def fork(repository, folder):
    """A git repository of the package `fork`. Returns its URL."""
    for_poetry_1 = '[tool.poetry]\nname = "fork"\nversion = "1"\ndescription = ""\nauthors = []'
    (folder / "backend.py").write_text(BACKEND)
    (folder / "pyproject.toml").write_text(project([], "fork") + BUILDING + for_poetry_1)
    for arguments in (["init"], ["add", "-A"], ["commit", "-m", "first"]):
        repository.git("-C", folder, *arguments)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("setup.py", "from setuptools import setup\nsetup(install_requires=['gear==@'])"),
        ("setup.py", "import setuptools\nneeds = ['gear==' + '@']\nsetuptools.setup(install_requires=needs)"),
        ("setup.cfg", "[options]\ninstall_requires =\n  gear==@  # pinned\n  none; os_name == 'nt'"),
        ("Pipfile", '[packages]\ngear = "==@"\nnone = { version = "*", os_name = "== \'nt\'" }'),
        ("requirements.lock", "gear==@"),
        ("sub/pyproject.toml", project(["gear==@"])),
    ],
)
def test_a_bump_in_a_file_that_people_edit_is_found(repository, monkeypatch, tool, name, text):
    if name == "Pipfile":
        tool("pipenv")
    monkeypatch.setattr("bumpbench.pulls.change.is_package", lambda folder: False)  # the index has no setuptools
    repository.write(name, text.replace("@", "1.0.0"))
    repository.commit("bump")
    repository.write(name, text.replace("@", "1.5.0"))
    assert of("gear") == ["1.0.0", "1.5.0"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("Cargo.lock", "version = 4", "cannot read it"),
        ("spack.yaml", "spack: {}", "cannot read it"),
        ("Pipfile.lock", "<<<<<<< HEAD", "not valid JSON"),
        ("pdm.lock", "", "not a lock file of pdm's"),
        ("uv.lock", "<<<<<<< HEAD", "not valid TOML"),
        ("setup.py", "import setuptools, absent\nsetuptools.setup(install_requires=absent.x)", "No module named"),
        (".python-version", "pypy3.10", "not a version of CPython"),
    ],
)
def test_a_changed_file_that_cannot_be_read_is_never_no_change(repository, name, text, message):
    repository.write("requirements.txt", "gear")
    repository.commit("bump")
    repository.write(name, text)
    with pytest.raises(BadInput, match=message), branch():
        pass


def test_a_uv_workspace_is_measured_from_its_root_and_from_a_member(repository, served, monkeypatch):
    root = '[tool.uv.workspace]\nmembers = ["parts/*"]\n[tool.uv.sources]\ncore = { workspace = true }\n'
    repository.write("pyproject.toml", root + '[tool.uv]\nrequired-version = ">=0.5"')
    for name, needs in (("core", ["gear"]), ("web", ["core"]), ("other", ["tool"])):
        repository.write(f"parts/{name}/pyproject.toml", project(needs, name) + BUILDING)
        repository.write(f"parts/{name}/backend.py", BACKEND)
    repository.tool(UV, "lock", "-P", "gear==1.0.0", UV_DEFAULT_INDEX=served)
    repository.commit("bump")
    repository.tool(UV, "lock", "-P", "gear==1.5.0", UV_DEFAULT_INDEX=served)
    assert [(side["gear"], "tool" in side) for side in sides()] == [("1.0.0", True), ("1.5.0", True)]
    monkeypatch.chdir(repository.folder / "parts/web")
    assert [(side["gear"], sorted(side)) for side in sides()] == [
        (version, ["core", "gear", "web"]) for version in ("1.0.0", "1.5.0")
    ]


@pytest.mark.parametrize("locked", [True, False])
def test_explicit_indexes_and_conflicting_extras_give_what_uv_sync_installs(repository, url, become, locked):
    text = (
        project([])
        + '[project.optional-dependencies]\ncpu = ["toytorch==@"]\ngpu = ["toytorch==@"]\n'
        + '[tool.uv]\nconflicts = [[{ extra = "cpu" }, { extra = "gpu" }]]\n'
        + '[tool.uv.sources]\ntoytorch = [{ index = "cpu", extra = "cpu" }, { index = "cu121", extra = "gpu" }]\n'
        + "".join(f'[[tool.uv.index]]\nname = "{n}"\nurl = "{url(n)}"\nexplicit = true\n' for n in ("cpu", "cu121"))
    )
    become(repository.user, PIP_INDEX_URL=url("plain"), UV_NO_CONFIG="")
    for version in ("2.4.0", "2.5.0"):
        if version == "2.5.0":
            repository.commit("bump")
        repository.write("pyproject.toml", text.replace("@", version))
        if locked:
            repository.tool(UV, "lock", UV_DEFAULT_INDEX=url("plain"), UV_NO_CONFIG="0")
    assert of("toytorch", extra=["gpu"]) == ["2.4.0+cu121", "2.5.0+cu121"]
    assert of("toytorch", extra=["cpu"]) == ["2.4.0+cpu", "2.5.0+cpu"]


@pytest.mark.parametrize("locked", [True, False])
def test_each_side_has_its_own_overrides(repository, served, become, locked):
    def write(version):
        overrides = f'[tool.uv]\noverride-dependencies = ["gear=={version}"]'
        repository.write("pyproject.toml", project(["motor==2.0.0"]) + overrides)  # which asks for gear<2
        if locked:
            repository.tool(UV, "lock", UV_DEFAULT_INDEX=served, UV_NO_CONFIG="0")

    become(repository.user, UV_NO_CONFIG="")
    write("1.0.0")
    repository.commit("bump")
    write("2.0.0")
    assert of("gear") == ["1.0.0", "2.0.0"]


@pytest.mark.parametrize("kind", ["uv", *(pytest.param(kind, marks=pytest.mark.environments) for kind in OTHER_TOOLS)])
def test_a_lock_gives_its_versions_and_leaves_out_other_groups(repository, served, tool, tmp_path_factory, kind):
    address = fork(repository, tmp_path_factory.mktemp("fork"))
    commit = repository.git("-C", address.removeprefix("git+file://"), "rev-parse", "HEAD").decode()
    name_in_group, label = "fork", f"1 (commit {commit[:10]})"
    if kind in ("pdm", "pylock"):  # PDM cannot clone from a folder
        name_in_group, label, address = "tool", "1.0.0 (sha256", f"{served}/tool/tool-1.0.0-py3-none-any.whl"
    scratch = str(tmp_path_factory.mktemp("scratch"))
    variables = dict.fromkeys(("POETRY_CACHE_DIR", "PDM_CACHE_DIR", "PIPENV_CACHE_DIR", "WORKON_HOME"), scratch)
    variables |= {"UV_DEFAULT_INDEX": served, "PDM_PYPI_URL": served, "PDM_CHECK_UPDATE": "0", "PDM_USE_VENV": "0"}
    variables |= {"POETRY_VIRTUALENVS_PATH": scratch, "POETRY_KEYRING_ENABLED": "false", "PDM_PYTHON": sys.executable}
    if kind == "pipenv":
        name, command = "Pipfile", [tool(kind), "lock", "--python", sys.executable]
        text = f'[[source]]\nname = "own"\nurl = "{served}"\n[packages]\ngear = "RANGE"\n'
        text += f'[dev-packages]\nfork = {{ git = "{address}" }}'
    elif kind.startswith("poetry"):
        tool("poetry")
        name, command = "pyproject.toml", [tool(kind), "lock"]
        text = f'[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "own"\nurl = "{served}"\n'
        text += '[tool.poetry.dependencies]\npython = "^3.11"\ngear = "RANGE"\n'
        text += f'[tool.poetry.group.dev.dependencies]\nfork = {{ git = "{address[4:]}" }}'
    else:
        name, command = "pyproject.toml", [UV, "lock"] if kind == "uv" else [tool("pdm"), "lock"]
        if kind == "pylock":  # PDM's has the marker `"default" in dependency_groups`
            variables["PDM_LOCK_FORMAT"] = "pylock"
        text = project(["gearRANGE"]) + f'[dependency-groups]\ndev = ["{name_in_group} @ {address}"]\n'
    for version in ("1.0.0", "1.5.0"):
        if version == "1.5.0":
            repository.commit("bump")
        repository.write(name, text.replace("RANGE", f"=={version}"))
        repository.tool(*command, **variables)
        repository.write(name, text.replace("RANGE", ">=1"))  # so only the lock differs
    assert sides() == [{"gear": "1.0.0"}, {"gear": "1.5.0"}]
    assert [each[: len(label)] for each in of(name_in_group, extra=["dev"])] == [label] * 2


@pytest.mark.environments
def test_a_poetry_1_lock_with_two_versions_gives_the_one_for_this_python(repository, served, tool, tmp_path_factory):
    text = f'[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "own"\nurl = "{served}"\n'
    tool("poetry")
    text += '[tool.poetry.dependencies]\npython = "^3.8"\n'
    text += 'gear = [{ version = "@", python = ">=3.11" }, { version = "2.0.0", python = "<3.11" }]'
    scratch = str(tmp_path_factory.mktemp("scratch"))
    for version in ("1.0.0", "1.5.0"):
        if version == "1.5.0":
            repository.commit("bump")
        repository.write("pyproject.toml", text.replace("@", version))
        repository.tool(tool("poetry<2"), "lock", POETRY_CACHE_DIR=scratch, POETRY_VIRTUALENVS_CREATE="false")
    assert (repository.folder / "poetry.lock").read_text().count('name = "gear"') == 2
    assert of("gear") == ["1.0.0", "1.5.0"]


@pytest.fixture
def unresolved(monkeypatch):
    """For tests of the cells alone, which need no other Python to be here."""
    monkeypatch.setattr("bumpbench.api.branches.workable", lambda matrix, *others: Resolved(matrix, [None, None]))


def test_each_side_has_the_python_that_it_pins(repository, unresolved):
    repository.write("bumpbench.toml", 'python = "3.11"')
    repository.write(".python-version", "3.11.7\n")
    repository.commit("bump")
    repository.write(".python-version", "# newer\ncpython@3.13t\n")
    with branch() as matrix:
        assert [cell.python for cell in matrix.cells] == ["3.11.7", "3.13t"]


def test_both_sides_have_a_python_that_the_project_allows(repository, unresolved):
    repository.write("pyproject.toml", project(["gear==1.0.0"], python=">=3.9"))
    repository.commit("bump")
    repository.write("pyproject.toml", project(["gear==1.5.0"], python=">=3.16"))
    with branch() as matrix:
        assert [cell.python for cell in matrix.cells] == ["3.16", "3.16"]
    assert repository.user("init", "--no-trial").status == 0
    assert 'python = "3.16"' in (repository.folder / "bumpbench.toml").read_text()


def test_a_later_as_of_is_a_bump(repository, become, dated):
    become(repository.user, PIP_INDEX_URL=dated)
    repository.write("bumpbench.toml", 'packages = "toy"\nas_of = 2020-06-01')
    repository.commit("bump")
    repository.write("bumpbench.toml", 'packages = "toy"\nas_of = 2021-06-01')
    assert of("toy") == ["1.0", "2.0"]


def test_a_raised_minimum_is_measured_at_the_two_minimums(repository, served):
    repository.write("backend.py", BACKEND)
    repository.write("pyproject.toml", project(["gear>=0.9", "tool"]) + BUILDING)
    repository.commit("bump")
    repository.write("pyproject.toml", project(["gear>=1.5", "tool"]) + BUILDING)
    assert of("gear") == ["1.0.0", "1.5.0"]
    with branch() as matrix:
        assert "measured at their two minimums: gear 0.9 → 1.5" in matrix.notes[0]
    repository.tool(UV, "lock", UV_DEFAULT_INDEX=served)
    repository.git("add", "uv.lock")
    repository.git("commit", "-m", "lock")
    repository.git("branch", "-f", "main")
    with branch() as matrix:  # the lock holds 2.0.0 on both sides
        assert isinstance(matrix, NoChange)


@pytest.mark.parametrize("building", [BUILDING, ""])
@pytest.mark.long
def test_base_code_serves_a_bump_that_needed_new_code(repository, building):
    repository.write("backend.py", BACKEND)
    for version in ("1.0.0", "1.0.1"):
        if version == "1.0.1":
            repository.commit("bump")
        repository.write("pyproject.toml", project([f"motor=={version}"]) + building)
        repository.write("app.py", f"{APP}\nassert motor.__version__ == {version!r}")
    if building:
        refused = repository.pr()
        assert (refused.status, "--base-code" in refused.stdout) == (3, True)
    run = repository.pr("--base-code", "--out", "other")
    assert (run.status, "old side runs the base's code" in run.stdout) == (0, True), run.stdout + run.stderr


def title(repository, files):
    """Of a branch on which each @ goes from 0 to 5, for the benchmark that imports motor."""
    for digit in "05":
        if digit == "5":
            repository.commit("bump")
        for name, text in files.items():
            repository.write(name, text.replace("@", digit))
    subject = BenchmarkOptions(bench=["benchmarks/bench.py"])
    with branch_matrix(BranchOptions("main"), subject, MeasureOptions(backend="venv")) as found:
        return None if isinstance(found, NoChange) else re.sub(r" \(sha256 \w+\)", "", found.title)


@pytest.mark.parametrize(
    ("name", "text", "counts"),
    [
        ("requirements-bench.txt", "gear==1.@.0", True),
        ("tox.ini", "[testenv]\ndeps = gear==1.@.0", True),
        ("pyproject.toml", '[dependency-groups]\nbench = ["gear==1.@.0"]', True),
        ("requirements-dev.txt", "other==1.@", False),
        ("requirements-lint.txt", "ruff==0.@", False),
    ],
)
def test_a_second_change_is_measured_if_the_benchmarks_run_it(repository, tool, name, text, counts):
    if name == "tox.ini":
        tool("tox")
    for version in ("1.0", "1.5"):
        write_wheel(repository.folder / "wheels", "other", version)
    found = title(repository, {"requirements.txt": "-f wheels\nmotor==1.0.0\nother==1.@", name: text})
    assert ("other 1.0 → 1.5" in found, "gear 1.0.0 → 1.5.0" in found) == (True, counts)


def test_another_bump_does_not_hide_a_pin_that_cannot_be_measured(repository):
    files = {"requirements.txt": "motor<2\ngear==1.@.0", "install.sh": "pip install gear==1.@.0 motor==1.0.@"}
    with pytest.raises(BadInput, match=r"the version of motor in install\.sh"):
        title(repository, files)


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ('[project.optional-dependencies]\nfast = ["gear==1.@.0"]', True),
        ('[tool.poetry.group.dev.dependencies]\ngear = "1.@.0"', True),
        ('[tool.pdm.dev-dependencies]\nbench = ["gear==1.@.0"]', True),
        ('[dependency-groups]\ndev = ["motor", "ruff==1.@"]', False),
    ],
)
def test_a_group_counts_if_it_moves_what_the_benchmarks_run(repository, text, counts):
    found = title(repository, {"pyproject.toml": project(["motor==1.0.0"]) + text})
    assert found == ("gear 1.0.0 → 1.5.0" if counts else None)


def test_ranges_that_move_with_the_lock_are_no_second_comparison(repository, served):
    for asked in (["motor==1.0.0", "gear>=1"], ["motor==1.0.1", "gear>=1.5"]):
        repository.commit("bump" if "gear>=1.5" in asked else None)
        repository.write("pyproject.toml", project(asked))
        repository.tool(UV, "lock", UV_DEFAULT_INDEX=served)
    repository.write("pyproject.toml", project(["motor==1.0.1", "gear>=1.5,<2"]))  # which is not locked
    with branch() as matrix:
        assert (matrix.title, len(matrix.cells)) == ("motor 1.0.0 → 1.0.1", 2)


def test_a_move_to_another_tool_is_one_comparison(repository, served):
    repository.write("requirements.txt", "motor==1.0.0\ngear==2.0.0")
    repository.commit("bump")
    repository.git("rm", "requirements.txt")
    repository.write("pyproject.toml", project(["motor==1.0.1"]))
    repository.tool(UV, "lock", UV_DEFAULT_INDEX=served)
    with branch() as matrix:
        assert (matrix.title, len(matrix.cells)) == ("motor 1.0.0 → 1.0.1", 2)


def test_a_group_counts_if_only_its_lock_moves(repository, served):
    repository.write("pyproject.toml", project([]) + '[dependency-groups]\nbench = ["motor"]\nlint = ["tool"]')
    repository.tool(UV, "lock", "-P", "motor==1.0.0", UV_DEFAULT_INDEX=served)
    repository.commit("bump")
    repository.tool(UV, "lock", "-P", "motor==1.0.1", UV_DEFAULT_INDEX=served)
    subject = BenchmarkOptions(bench=["benchmarks/bench.py"])
    with branch_matrix(BranchOptions("main"), subject, MeasureOptions(backend="venv")) as matrix:
        assert matrix.title == "motor 1.0.0 → 1.0.1"


def test_a_lone_change_is_measured_although_nothing_seems_to_import_it(repository):
    files = {"app.py": "import zeta", "requirements.txt": "tool", "requirements/bench.txt": "gear==1.@.0"}
    assert title(repository, files) == "gear 1.0.0 → 1.5.0"


OLD_PDM_LOCK = """metadata = { lock_version = "4.3", groups = ["default", "bench"] }
package = [{ name = "motor", version = "1.0.0", dependencies = ["gear"] }, { name = "gear", version = "1.@.0" }]
"""


@pytest.mark.parametrize(("name", "text"), [("pdm.lock", OLD_PDM_LOCK), ("constraints.txt", "gear==1.@.0")])
def test_a_group_counts_if_only_what_it_brings_along_moves(repository, name, text):
    files = {"pyproject.toml": project([]) + '[tool.pdm.dev-dependencies]\nbench = ["motor==1.0.0"]', name: text}
    assert title(repository, files) == "gear 1.0.0 → 1.5.0"


def test_a_bump_in_a_neighbour_that_the_project_installs(repository, monkeypatch):
    repository.write("lib/backend.py", BACKEND)
    repository.write("web/requirements.txt", "-e ../lib")
    for version in ("1.0.0", "1.5.0"):
        repository.commit("bump" if version == "1.5.0" else None)
        repository.write("lib/pyproject.toml", project([f"gear=={version}"], "lib") + BUILDING)
    monkeypatch.chdir(repository.folder / "web")
    assert [side["gear"] for side in sides()] == ["1.0.0", "1.5.0"]


@pytest.mark.parametrize("name", ["notes.txt", "system-requirements.txt", "app/setup.py"])
def test_a_changed_file_in_another_encoding_does_not_hide_the_bump(repository, name):
    for version in ("1.0.0", "1.5.0"):
        repository.commit("bump" if version == "1.5.0" else None)
        repository.write("requirements.txt", f"gear=={version}")
        text = f"# coding: latin-1\nNAME = 'Größe {version}'" if ".py" in name else f"Die Größe ist {version}"
        repository.write(name, "")
        (repository.folder / name).write_text(text, encoding="latin-1")
    assert [side["gear"] for side in sides()] == ["1.0.0", "1.5.0"]


@pytest.mark.parametrize(
    ("name", "text", "taken"),
    [
        ("deps.py", "ALL = ['gear==1.@.0']", "__import__('deps').ALL"),
        ("deps.json", '["gear==1.@.0"]', "load(open('deps.json'))"),
    ],
)
def test_a_bump_in_a_file_from_which_setup_py_computes_its_list(repository, name, text, taken):
    setup = f"from json import load\nfrom setuptools import setup\nsetup(install_requires={taken})"
    files = {"pyproject.toml": project([]) + BUILDING, "backend.py": BACKEND, "setup.py": setup, name: text}
    assert title(repository, files) == "gear 1.0.0 → 1.5.0"


def test_a_list_for_the_benchmarks_counts_if_a_file_that_it_includes_moves(repository):
    files = {
        "requirements.txt": "motor==1.0.0",
        "requirements/bench.txt": "-r pins",
        "requirements/pins": "gear==1.@.0",
    }
    assert title(repository, files) == "gear 1.0.0 → 1.5.0"
