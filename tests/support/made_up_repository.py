"""A real git repository of the package `pump`, whose commits build with no other package."""

import os
import subprocess

BACKEND = """
import zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    info, name = "pump-1.0.dist-info", "pump-1.0-py3-none-any.whl"
    metadata = "Metadata-Version: 2.1\\nName: pump\\nVersion: 1.0\\n"
    with zipfile.ZipFile(f"{wheel_directory}/{name}", "w") as wheel:
        wheel.write("pump.py", "pump/__init__.py")
        wheel.writestr(f"{info}/METADATA", metadata + "Provides-Extra: fast\\nRequires-Dist: gear; extra == 'fast'\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/RECORD", "pump/__init__.py,,\\n")
    return name
"""
PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def code(is_slow):
    return f"def churn():\n    return sum(range({100_000 if is_slow else 20_000}))\ndef work():\n    churn()\n"


def write_repository(folder, graph, code_at, tags):
    """`graph` has each commit's parents, oldest first, and `tags` each tag's commit. Returns the commits' hashes."""
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-01-02T12:00:00Z")

    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
        return subprocess.check_output(command, cwd=folder, env=os.environ | dates, text=True).strip()

    git("init", "--quiet", "-b", "main")
    (folder / "backend.py").write_text(BACKEND)
    (folder / "pyproject.toml").write_text(PROJECT)
    hashes = {}
    for name, parents in graph.items():
        (folder / "pump.py").write_text(code_at(name))
        git("add", "-A")
        hashes[name] = git("commit-tree", git("write-tree"), "-m", f"Edit {name}", *(f"-p{hashes[p]}" for p in parents))
    git("update-ref", "refs/heads/main", hashes[name])
    for tag, name in tags.items():
        git("tag", tag, hashes[name])
    return hashes
