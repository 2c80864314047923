"""No test or benchmark changes the user's files, whether they are copied or shown through an overlay."""

import os
import shutil
import subprocess

import pytest
from support.repository import Repository

BENCH = """
import os, shutil, subprocess

def git(*words):
    return subprocess.check_output(["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *words])

def setup():
    assert os.path.getsize("large") >= 3_000_000 and open("many/7").read().startswith("7")
    assert not os.path.exists("many/__pycache__")
    if not os.path.exists("done"):
        shutil.rmtree(".out")
        os.rename("many/8", "done")
        assert b"work" in git("log")
        git("commit", "--allow-empty", "-m", "more")

def time_write():
    for name in ("large", ".state/notes.txt", "../x", "link", "many/7"):
        with open(name, "r+") as file:
            file.seek(1)
            file.write("!")

def track_overlays():
    return 1 + sum(" overlay " in line and os.getcwd() in line for line in open("/proc/self/mounts"))
"""


def state(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def can_mount(folder):
    command = ["unshare", "-Urm", "mount", "-t", "overlay", "-olowerdir=many:.state", "overlay", ".out"]
    return shutil.which("unshare") and not subprocess.run(command, cwd=folder, capture_output=True).returncode


@pytest.mark.parametrize("how", [pytest.param("copy", marks=pytest.mark.core), "overlay", "worktree"])
def test_a_benchmark_that_writes_everywhere_changes_nothing(user, how):
    home = user.folder = user.folder / "home"
    for name in ("x", "far/target", "project/.state/notes.txt", "project/.out/old"):
        user.write(name, "mine")
    user.folder = home / "project"
    for number in range(9):
        user.write(f"many/{number}", str(number))
    user.write("many/__pycache__/stale.pyc", "")
    user.write("large", "1" * 3_000_000)
    user.write("bench.py", BENCH)
    user.write("m.toml", 'matrix.env.X = ["old", "new"]\ncompare.threshold = "500%"\nbenchmark.file = "bench.py"')
    (user.folder / "link").symlink_to(home / "far/target")
    repository = Repository(user)
    repository.commit()
    if how == "worktree":
        repository.git("worktree", "add", "../tree")
        user.folder = home / "tree"
    if how == "overlay":
        if not can_mount(user.folder):
            pytest.skip("overlays cannot be mounted here")
        for number in range(9, 5001):
            os.link(user.folder / "many/0", user.folder / f"many/{number}")
    before = state(home)
    run = user("run", "m.toml", "--budget=20s", out=str(home.parent / "out"))
    assert run.status == 0, run.stdout + run.stderr
    assert state(home) == before
    mounted = {each["value"] for each in run.report["results"] if each["benchmark"] == "track_overlays"}
    assert mounted == {2 if how == "overlay" else 1}


@pytest.mark.engine
def test_a_container_changes_nothing_in_the_folder_that_it_mounts(user, engine):
    user.backend = "docker"
    user.write("project/large", "1" * 3_000_000)
    user.write("project/.state/notes.txt", "mine")
    (user.folder / "project/link").symlink_to(".state/notes.txt")
    user.write(
        "project/bench.py", "def time_write():\n    for name in 'large', 'link':\n        open(name, 'r+').write('!')"
    )
    before = state(user.folder / "project")
    run = user("run", user.write("m.toml", 'benchmark.file = "project/bench.py"'))
    assert run.status == 0, run.stdout + run.stderr
    assert state(user.folder / "project") == before
