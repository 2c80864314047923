"""Each side gets what its label says. Most of these resolve in this process, since a lock shows what is installed."""

import subprocess
import tarfile
from contextlib import closing

import pytest
from support import TESTS
from support.wheels import write_pages, write_wheel

from bumpbench.images.backends.venv import VenvBackend
from bumpbench.images.errors import CellError
from bumpbench.images.resolve.releases import between
from bumpbench.images.resolve.solver import resolve_all
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.loader import load
from bumpbench.matrix.model import Cell

BACKEND = f"""
import pathlib, sys
sys.path.append({str(TESTS / "support")!r})
import wheels

def build_wheel(folder, config_settings=None, *others):
    code = f"BUILT = {{dict(config_settings or ())}}"
    return wheels.write_wheel(pathlib.Path(folder), "toy", "1.0", code).name
"""
PROJECT = (
    '[project]\nname = "toy"\nversion = "1.0"\n'
    '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
)


def locks(user, text):
    matrix = load(user.write("m.toml", text))
    with closing(VenvBackend(matrix.access)) as backend:
        return list(resolve_all(matrix.cells, backend.target).values())


def versions(user, text, name):
    return [lock.all_versions[name] for lock in locks(user, text)]


def test_commits_wheels_and_latest_are_axis_values_and_differences(user):
    def git(*arguments):
        command = ["git", "-C", user.folder / "toy", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    user.write("toy/backend.py", BACKEND)
    user.write("toy/pyproject.toml", PROJECT)
    git("init")
    git("add", "-A")
    values, commits = [], []
    for tag in ("first", "second"):
        git("commit", "--allow-empty", "-m", tag)
        git("tag", tag)
        values.append(f"git+{(user.folder / 'toy').as_uri()}@{tag}")
        commits.append(f"1.0 (commit {git('rev-parse', 'HEAD')[:10]})")
    wheel = write_wheel(user.folder / "dist", "toy", "1.0")
    user.write("bench.py", "import toy\ndef track_one():\n    return 1")
    text = f'gear = "latest"\ntoy = {[*values, f"dist/{wheel.name}"]}'
    run = user("run", user.write("m.toml", f'[matrix]\n{text}\n[[benchmark]]\nfile = "bench.py"'))
    labels = [cell["packages"]["toy"] for cell in run.cells.values()]
    assert (run.status, labels[:2], labels[2][:11]) == (0, commits, "1.0 (sha256")
    assert {cell["loaded"]["gear"] for cell in run.cells.values()} == {"2.0.0"}
    assert commits[1] in run.markdown


def test_a_wheel_of_another_package_is_no_value_of_the_axis(user, become):
    become(user)
    wheel = write_wheel(user.folder, "other", "1.0")
    (outcome,) = locks(user, f'[matrix]\nmotor = "{wheel.as_uri()}"')
    assert isinstance(outcome, CellError) and "other" in outcome.reason


@pytest.mark.parametrize("file", ["pyproject.toml", "uv.toml"])
def test_uv_settings_in_the_current_folder_reach_neither_side(user, become, url, file):
    settings = (
        'override-dependencies = ["toytorch==2.6.0"]\nconstraint-dependencies = ["toytorch>2.5"]\n'
        f'required-version = "==0.1.0"\nindex = [{{ url = "{url("plain")}", default = true }}]'
    )
    user.write(file, f"[tool.uv]\n{settings}" if file == "pyproject.toml" else settings)
    become(user, UV_NO_CONFIG="")
    assert versions(user, '[matrix]\ntoytorch = ["2.4.0", "2.5.0"]', "toytorch") == ["2.4.0", "2.5.0"]


def test_a_bisection_stays_in_its_family_of_builds(user, become, url):
    become(user, PIP_INDEX_URL=url("all"))
    releases = list(between("toytorch", "2.4.0+cu121", "2.6.0+cu121", Cell("", {})))
    assert releases == ["2.4.0+cu121", "2.5.0+cu121", "2.6.0+cu121"]
    assert versions(user, f"[matrix]\ntoytorch = {releases}", "toytorch") == releases
    for first, last, message in (("2.4.0", "2.6.0", "Name one build"), ("2.4.0+cpu", "2.6.0+cu121", "different")):
        with pytest.raises(BadInput, match=message):
            between("toytorch", first, last, Cell("", {}))


@pytest.mark.parametrize(("name", "cause"), [("private", "refuses the login.* 401"), ("down", "is down.* 503")])
def test_a_refusal_or_an_outage_is_named(user, become, url, name, cause):
    become(user, PIP_INDEX_URL=url(name), UV_HTTP_RETRIES="0")
    with pytest.raises(CellError, match=cause):
        between("toytorch", "2.4.0", "2.6.0", Cell("", {}))
    with pytest.raises(CellError, match=cause):
        raise locks(user, 'packages = "toytorch"')[0]


def test_the_login_of_a_named_index_is_used(user, become, url):
    login = {"UV_INDEX_MY_CORP_USERNAME": "demo", "UV_INDEX_MY_CORP_PASSWORD": "demo"}
    become(user, UV_DEFAULT_INDEX=f"my-corp={url('private')}", **login)
    assert list(between("toytorch", "2.4.0", "2.6.0", Cell("", {}))) == ["2.4.0", "2.5.0", "2.6.0"]
    assert versions(user, 'packages = "toytorch"', "toytorch") == ["2.6.0"]


def test_as_of_holds_for_ranges_and_needs_upload_times(user, become, url, dated):
    become(user, PIP_INDEX_URL=dated)
    text = 'as_of = 2021-06-01\n[matrix]\ntoy = [">=1", "latest", "3.0"]'
    assert versions(user, text, "toy") == ["2.0", "2.0", "3.0"]
    become(user, PIP_INDEX_URL=url("plain"))
    assert "needs upload times" in locks(user, 'as_of = 2021-06-01\npackages = "toytorch"')[0].reason


def test_pre_no_binary_and_config_settings_work_as_in_pip(user, become):
    folder = user.folder / "index/simple"
    for name, version in (("toy", "1.0"), ("early", "1.0"), ("early", "2.0rc1")):
        write_wheel(folder / name, name, version, "BUILT = 'the wheel'")
    write_pages(folder.parent)
    user.write("toy-1.0/backend.py", BACKEND)
    user.write("toy-1.0/pyproject.toml", PROJECT)
    with tarfile.open(folder / "toy/toy-1.0.tar.gz", "w:gz") as archive:
        archive.add(user.folder / "toy-1.0", "toy-1.0")
    with (folder / "toy/index.html").open("a") as page:
        page.write('<a href="toy-1.0.tar.gz">toy-1.0.tar.gz</a>')
    user.write("r.txt", "--pre\n--no-binary toy\nearly\ntoy==1.0 --config-settings 'level=very high'")
    become(user, PIP_INDEX_URL=folder.as_uri())
    (lock,) = locks(user, 'packages = "-r r.txt"')
    with closing(VenvBackend(load(user.folder / "m.toml").access)) as backend:
        built = backend.build([(Cell("c", {}), lock)], lambda cell: None)["c"]
    said = subprocess.run([built.python, "-c", "import toy; print(toy.BUILT)"], capture_output=True, text=True)
    assert (lock.versions["early"], said.stdout) == ("2.0rc1", "{'level': 'very high'}\n")


def test_two_pythons_come_from_one_builder_and_a_bisection_names_them_in_full(online, become):
    become(online)
    pair = locks(online, '[matrix]\npython = ["3.11.7", "3.12"]')
    assert [[each.version for each in lock.conda if each.name == "python"] for lock in pair] == [
        ["3.11.7"],
        [pair[1].python],
    ]
    assert list(between("python", "3.11.7", "3.13.0", Cell("", {}))) == ["3.11.7", pair[1].python, "3.13.0"]


@pytest.mark.stacks
def test_a_free_threaded_python_gets_its_own_wheels(online):
    online.write("bench.py", "import sys, markupsafe._speedups\ndef track_gil():\n    return 1 + sys._is_gil_enabled()")
    text = 'packages = "markupsafe"\n[matrix]\npython = ["3.13", "3.13t"]\n[[benchmark]]\nfile = "bench.py"'
    run = online("run", online.write("m.toml", text))
    with_gil, without = (cell["loaded"]["python"] for cell in run.cells.values())
    assert (run.status, with_gil[-1].isdigit(), without[:5], without[-1]) == (0, True, "3.13.", "t")
