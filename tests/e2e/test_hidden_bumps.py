"""Dependency changes that a file's name does not give away, and names that promise one in vain."""

from contextlib import closing

import pytest
from support.repository import Repository
from support.wheels import write_wheel
from unearth import PackageFinder

from bumpbench.api.branches import NoChange, branch_matrix
from bumpbench.images.backends.venv import VenvBackend
from bumpbench.images.resolve.solver import resolve_all
from bumpbench.matrix.errors import BadInput
from bumpbench.options import BenchmarkOptions, BranchOptions, MeasureOptions


@pytest.fixture
def repository(user, become, url, tool):
    tool("tox")
    tool("hatch")
    become(user, PIP_INDEX_URL=url("plain"))
    return Repository(user)


def branch(bench="python_loop", **options):
    subject = BenchmarkOptions(bench=[bench])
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
        ("conda-packages.txt", "numpy=1.{}"),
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
        ("pyproject.toml", '[tool.pixi.feature.a.target.linux-64.pypi-dependencies]\nnumpy = "==1.{}"'),
        ("pyproject.toml", '[tool.pdm.resolution.overrides]\nnumpy = "1.{}"'),
        ("pyproject.toml", '[tool.uv]\nexclude-newer = "202{}-01-01"'),
        ("asv.conf.json", '{{\n// "repo": "."\n"matrix": {{"numpy": ["1.{}"],}}}}'),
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


def unchanged(**options):
    with branch(**options) as found:
        assert isinstance(found, NoChange), found.title
        return found.reason


@pytest.fixture
def project(repository):
    """Its benchmark imports toytorch through the project's module. Returns the options that name it."""
    repository.write("app.py", "import os, toytorch")
    return {"bench": "benchmarks/bench.py"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tox.ini", "[testenv]\ndeps = toytorch==2.{}.0"),
        ("tox.ini", "[testenv:lint]\ndeps = absent==1.{0}\n[testenv:speed]\ndeps = toytorch==2.{0}.0"),
        ("tox.ini", "[tox]\nenvlist = py3-a\n[testenv]\ndeps =\n  a: toytorch==2.{}.0"),
        ("tox.ini", "[testenv]\nsetenv = V = 2.{}.0\ndeps = toytorch=={{env:V}}"),
        ("tox.toml", '[env.speed]\nset_env.V = "2.{}.0"\ndeps = ["toytorch=={{env:V}}"]'),
        ("tox.toml", '[env.speed]\ndeps = ["toytorch==2.{}.0"]'),
        ("pyproject.toml", '[tool.hatch.envs.speed]\ndependencies = ["toytorch==2.{}.0"]'),
        ("hatch.toml", '[envs.default]\ndependencies = ["toytorch==2.{}.0"]'),
    ],
)
@pytest.mark.long
def test_an_environment_of_tox_or_hatch_overrules_the_projects_pin(repository, project, name, text):
    repository.write("requirements.txt", "toytorch==2.6.0")
    bump(repository, name, text.format(4), text.format(5))
    assert versions(**project) == ["2.4.0", "2.5.0"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("docs/requirements.txt", "toytorch\nsphinx==7.{}"),
        ("manual/requirements.txt", "toytorch==2.{}.0"),
        ("examples/web/pyproject.toml", '[project]\nname = "web"\ndependencies = ["flask==3.{}"]'),
        ("frontend/Dockerfile", "FROM node:2{}\nRUN apk add python3"),
        (".devcontainer/Dockerfile", "FROM example.org/base:{}"),
        ("tests/data/broken/pyproject.toml", "[project\nx = {}"),
        ("docs/.python-version", "3.1{}"),
        ("tools/cli/Cargo.lock", "version = {}"),
        ("Dockerfile.proxy", "FROM nginx:1.{}"),
        ("web/Dockerfile", "FROM example.org/web:{}"),
        ("tox.ini", "[testenv:lint]\nskip_install = true\ndeps = ruff==0.{}"),
        ("tools/release.py", '# /// script\n# dependencies = ["click==8.{}"]\n# ///'),
    ],
)
def test_what_the_benchmarks_do_not_run_on_is_named_and_passes(repository, project, name, text):
    repository.write("web/package.json", "{}")
    repository.write("requirements.txt", "toytorch==2.6.0")
    bump(repository, name, text.format(4), text.format(5))
    assert f"{name} changed, which is not what the benchmarks run on" in unchanged(**project)


@pytest.mark.parametrize("own", [None, "toytorch"])
def test_a_file_in_any_folder_counts_if_it_decides_what_is_imported(repository, project, own):
    if own:
        repository.write("requirements.txt", own)
    bump(repository, "docs/requirements.txt", "toytorch==2.4.0", "toytorch==2.5.0")
    assert versions(**project) == ["2.4.0", "2.5.0"]


def test_a_file_counts_if_it_moves_a_dependency_of_a_dependency(repository, become, index):
    become(repository.user)
    repository.write("requirements.txt", "motor==1.0.0")
    bump(repository, "ci/constraints.txt", "gear==1.0.0", "gear==1.5.0")
    with branch(bench="benchmarks/bench.py") as matrix:
        assert matrix.title == "gear 1.0.0 → 1.5.0"


def test_a_dockerfile_that_only_copies_the_requirements_is_not_built(repository, project):
    repository.write("tools/testing/Dockerfile", "FROM python\nADD ./requirements ./requirements\nADD Makefile .")
    repository.write("Makefile", "docs:\n\tbuild them")
    bump(repository, "requirements/base.txt", "toytorch==2.4.0", "toytorch==2.5.0")
    repository.write("Makefile", "docs:\n\tbuild them all")
    assert versions(**project) == ["2.4.0", "2.5.0"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".github/workflows/python-package-conda.yml", "jobs:\n  a:\n    runs-on: ubuntu-2{}.04"),
        ("compose.yaml", "services:\n  db:\n    image: acme/secondary-db:{}"),
        ("asv.conf.json", '{{"html_dir": "html{}", "matrix": {{"numpy": []}}}}'),
        ("noxfile.py", 'import nox\ndef lint(session):\n    session.install("ruff==0.{}")'),
        ("secondary.yaml", "replicas: {}"),
        ("notes/anaconda.txt", "Chapter {}"),
        ("system-requirements.txt", "You need {} GB of memory.\nAny disk will do."),
        ("deploy/environment.yaml", "dependencies:\n  - name: redis\n    version: {}"),
        ("ci/pins.txt", "# Checked {} times\ntoytorch==2.4.0"),
        (".tool-versions", "nodejs 2{}\npython 3.12.1"),
        ("tox.ini", "[flake8]\nmax-line-length = 9{}\n[testenv]\ndeps = {{unknown}}"),
    ],
)
def test_a_name_alone_is_no_dependency_change(repository, name, text):
    bump(repository, name, text.format(4), text.format(5))
    assert unchanged().startswith("No dependency change")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("compose.yaml", "services:\n  a:\n    build: .", "services:\n  a:\n    build:\n      args: [CUDA=12.4]"),
        ("stack.yml", "services:\n  a:\n    build:\n      args: {CUDA: 12}", "services:\n  a:\n    build: ."),
        ("tox.ini", *(f"[testenv:a]\ncommands_pre = pip install b=={n}" for n in (1, 2))),
        ("mise.toml", *(f'[tools.python]\nversion = "3.1{n}"' for n in (1, 2))),
        (".tool-versions", "cuda 12.4", "cuda 12.6"),
        ("hatch.toml", *(f'[envs.default]\npython = "3.1{n}"' for n in (1, 2))),
    ],
)
def test_a_first_or_last_setting_that_is_not_measured_is_never_no_change(repository, name, old, new):
    bump(repository, name, old, new)
    with pytest.raises(BadInput, match=f"in {name}, and `pr` cannot measure that"), branch():
        pass


def test_pips_options_do_not_stop_a_branch_that_changes_no_dependency(repository, url):
    write_wheel(repository.folder / "wheels", "toytorch", "9.0")
    repository.write("wheels/NOTES.txt", "Our own builds.")
    repository.write("setup.py", "")
    public = PackageFinder().sources[0]["url"]
    repository.write(
        "requirements.txt", f"-i {public}\n--find-links wheels\n-e file:.\n-c {url('down')}/c.txt\ntoytorch"
    )
    bump(repository, "README", "old", "new")
    assert "so there is nothing to measure" in unchanged()


def test_a_files_own_index_comes_before_the_users(repository, url):
    bump(repository, "requirements.txt", *(f"-i {url(name)}\ntoytorch<2.5" for name in ("cpu", "cu121")))
    assert versions() == ["2.4.0+cpu", "2.4.0+cu121"]


@pytest.mark.parametrize(
    ("options", "old", "new"), [("-f wheels", "8.0", "9.0"), ("--no-index -f wheels", "1.0", "1.1")]
)
def test_a_wheel_that_is_added_to_a_folder_of_links_is_a_bump(repository, options, old, new):
    write_wheel(repository.folder / "wheels", "toytorch", old)
    repository.write("requirements.txt", f"{options}\ntoytorch")
    repository.commit("bump")
    write_wheel(repository.folder / "wheels", "toytorch", new)
    assert [each.split()[0] for each in versions()] == [old, new]


def test_constraints_at_a_url_are_applied(repository, index, served):
    urls = []
    for minor in (4, 5):
        (index / f"simple/constraints-{minor}.txt").write_text(f"toytorch==2.{minor}.0")
        urls.append(f"{served}/constraints-{minor}.txt")
    bump(repository, "requirements.txt", *(f"-c {each}\ntoytorch" for each in urls))
    assert versions() == ["2.4.0", "2.5.0"]


def test_an_included_file_is_not_called_unmeasured(repository, project):
    repository.write("requirements.txt", "-r requirements/base.txt")
    bump(repository, "requirements/base.txt", "toytorch==2.4.0", "toytorch==2.5.0")
    with branch(**project) as matrix:
        assert (matrix.title, matrix.notes) == ("toytorch 2.4.0 → 2.5.0", ())


def test_options_choose_among_the_environments(repository, project):
    text = "[testenv:a]\ndeps = toytorch==2.{0}.0\n[testenv:b]\ndeps = toytorch==2.{1}.0\n[testenv:c]"
    bump(repository, "tox.ini", text.format(4, 5), text.format(5, 6))
    assert versions(file=[repository.folder / "tox.ini"], **project) == ["2.4.0", "2.5.0", "2.5.0", "2.6.0"]
    assert versions(extra=["tox:b"], **project) == ["2.5.0", "2.6.0"]
    assert unchanged(extra=["tox:c"], **project).startswith("No dependency change")


def test_an_environment_that_is_renamed_for_its_version(repository, project):
    text = '[envs.speed]\ndependencies = ["toytorch=={{matrix:release}}"]\nmatrix = [{{ release = ["2.{}.0"] }}]'
    bump(repository, "hatch.toml", text.format(4), text.format(5))
    assert versions(**project) == ["2.4.0", "2.5.0"]


def test_a_renamed_file_is_no_bump(repository, project):
    repository.write("ci/requirements-a.txt", "toytorch==2.4.0")
    repository.commit("bump")
    repository.git("mv", "ci/requirements-a.txt", "ci/requirements-b.txt")
    assert unchanged(**project).startswith("No dependency change")


def test_a_file_that_tox_includes(repository, project):
    repository.write("tox.ini", "[testenv]\ndeps = -r {toxinidir}/ci/pins")
    bump(repository, "ci/pins", "toytorch==2.4.0", "toytorch==2.5.0")
    assert versions(**project) == ["2.4.0", "2.5.0"]


def test_the_lock_of_a_crate_that_the_project_builds_is_never_no_change(repository, project):
    repository.write("requirements.txt", "toytorch")
    repository.write("rust/Cargo.toml", '[dependencies]\npyo3 = "0.22"')
    bump(repository, "rust/Cargo.lock", "version = 3", "version = 4")
    with pytest.raises(BadInput, match="has changed"), branch(**project):
        pass
