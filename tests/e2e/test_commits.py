"""`bisect --git` and `--deep`, on a real repository."""

import shlex

import pytest
from support.histories import BROKEN, SIXTY, ancestors
from support.made_up_repository import code, write_repository
from support.marks import long_in_docker
from support.repository import Repository
from support.wheels import write_pages, write_wheel

from bumpbench.images.resolve import repositories

GUILTY, URL = "b05", "https://example.org/works/pump"
OPTIONS = ("-b", "bench.py", "--threshold=60%")


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    """The repository, its hashes, and an index with the releases 1.0, 1.1 and 2.0."""
    folder, index = tmp_path_factory.mktemp("pump"), tmp_path_factory.mktemp("pump-index")
    tags = {"v1.0": "m00", "v1.1": "m10", "v2.0": "m47"}

    def code_at(name):
        return "import absent" if name in BROKEN else code(GUILTY in ancestors(name))

    for tag, name in tags.items():
        metadata = [f"Project-URL: Source, {URL}", "Provides-Extra: fast"]
        write_wheel(index / "simple/pump", "pump", tag[1:], code_at(name), ["gear; extra == 'fast'"], None, metadata)
    for version in ("1.0", "2.0"):
        write_wheel(index / "simple/gear", "gear", version)
    write_pages(index)
    return folder, write_repository(folder, SIXTY, code_at, tags), index


@pytest.fixture
def hashes(user, upstream):
    folder, hashes, index = upstream
    user.write("bench.py", "import pump\ndef time_pump():\n    return pump.work()")
    user.variables |= {"PIP_INDEX_URL": (index / "simple").as_uri(), "GIT_CONFIG_COUNT": "1"}
    user.variables |= {"GIT_CONFIG_KEY_0": f"url.{folder}.insteadOf", "GIT_CONFIG_VALUE_0": URL}
    return hashes


@long_in_docker
@pytest.mark.long
def test_the_commit_is_found_in_a_merged_branch_past_broken_ones(anywhere, hashes):
    arguments = "bisect", "pump[fast]", "1.0", "2.0", "--git", URL, *OPTIONS, "--check"
    run = anywhere(*arguments)
    (step,) = run.report["steps"]
    assert (step["before"], step["after"], step["between"]) == (hashes["b04"], hashes[GUILTY], [])
    assert (run.status, len(run.cells) <= 14) == (1, True)
    assert all("gear" in cell["packages"] for cell in run.cells.values())
    assert f"commit {hashes[GUILTY][:12]} (“Edit {GUILTY}”, 2026-01-02)" in run.report["conclusion"]
    assert "failed" not in run.report["conclusion"]
    assert f"{URL}/commit/{hashes[GUILTY]}" in run.markdown
    if anywhere.backend == "venv":
        rounds = len(run.records("round"))
        assert len(anywhere(*arguments).records("round")) == rounds
        (text,) = (path.read_text() for path in run.folder.glob("explain/*/upstream-*.md"))
        (command,) = (line for line in text.splitlines() if line.startswith("bumpbench compare"))
        assert anywhere(*shlex.split(command)[1:], out="again").comparisons()["time_pump"]["verdict"] == "slower"


def test_extras_are_kept_between_releases(user, hashes):
    run = user("bisect", "pump[fast]", "1.0", "2.0", *OPTIONS)
    assert [step["after"] for step in run.report["steps"]] == ["2.0"]
    assert all("gear" in cell["packages"] for cell in run.cells.values())


@pytest.mark.parametrize(
    ("ends", "source", "words"),
    [
        ("1.0 9.9", URL, "no tag, branch or commit for '9.9'"),
        ("2.0 1.0", URL, "reversed"),
        ("1.0 2.0", ".", "cannot fetch"),
    ],
)
def test_a_bad_range_is_refused(user, hashes, ends, source, words):
    run = user("bisect", "pump", *ends.split(), "--git", source, *OPTIONS)
    assert (run.status, words in run.stderr) == (2, True), run.stderr


@pytest.mark.long
def test_pr_goes_from_the_bump_to_the_commit_and_the_function(user, hashes):
    repository = Repository(user)
    repository.write("requirements.txt", "pump==1.0\ngear==1.0")
    repository.commit("bump")
    repository.write("requirements.txt", "pump==2.0\ngear==2.0")
    run = user("pr", "--base", "main", *OPTIONS, "--deep", "--check")
    assert run.status == 1, run.stderr
    for words in ("first in pump 2.0", f"commit {hashes[GUILTY][:12]}", "pump: churn (pump/__init__.py:2)"):
        assert words in run.report["conclusion"]
    assert "+    return sum(range(100000))" in run.markdown


@pytest.mark.long
def test_deep_without_the_repository_still_names_the_release_and_the_function(user, hashes):
    run = user("blame", "pump==1.1", "pump==2.0", *OPTIONS, "--deep", GIT_CONFIG_KEY_0="url./absent.insteadOf")
    for words in ("first in pump 2.0", "no commit is named: git cannot fetch", "pump: churn"):
        assert words in run.report["conclusion"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pyproject.toml", '[project]\nname = "my_toy"  # the name\n'),
        ("pyproject.toml", '[project]\r\nname = "my-toy"\r\n'),
        ("setup.py", "setup(name='my-toy', version='1')\n"),
        ("setup.cfg", "[metadata]\nname = my-toy\n"),
    ],
)
def test_the_projects_folder_is_found_by_its_name(tmp_path, file, text):
    others = {"setup.cfg": "[flake8]\n", "b/pyproject.toml": 'name = "my-toy-extra"\n'}
    for name, content in (others | {f"libs/cœur/{file}": text}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    repositories.git(tmp_path, "init", "--quiet")
    repositories.git(tmp_path, "add", ".")
    tree = repositories.git(tmp_path, "write-tree")
    assert repositories.Repository("", tmp_path).subdirectory("my-toy", tree) == "libs/cœur"
