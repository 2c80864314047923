"""environment.yml, pixi.lock, and which changed files reach an image."""

import pytest
from support.project_tools import NO_TOOLS

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Dockerfile
from bumpbench.pulls.dependencies import is_dependency_file, read_file
from bumpbench.pulls.dockerfiles import takes_part
from bumpbench.pulls.formats.pixi_lock import PLATFORM

ENVIRONMENT = """
name: x
channels: [nvidia, nodefaults]
dependencies:
  - numpy=1.26  # a comment
  - pywin32  # [win]
  - sel(osx): clang
  - pip:
      - -r more.txt
variables: {THREADS: 1.10}
"""
LOCK = f"""version: 6
environments:
  default:
    packages:
      {PLATFORM}:
      - conda: https://example.org/c/noarch/six-1.16.0-py_0.conda
      - pypi: git+https://example.org/a.git?tag=v1#abc123
      osx-arm64: []
  mac:
    packages:
      osx-arm64: []
packages:
- conda: https://example.org/c/noarch/six-1.16.0-py_0.conda
  sha256: 00ff
- pypi: git+https://example.org/a.git?tag=v1#abc123
  name: a
"""


def read(folder, name, text, extras=()):
    (folder / name).write_text(text)
    return read_file(folder / name, NO_TOOLS, extras)


def test_an_environment(tmp_path):
    (tmp_path / "more.txt").write_text("six==1.16.0")
    wanted = read(tmp_path, "environment.yml", ENVIRONMENT)
    assert (wanted.conda, wanted.channels) == (["numpy=1.26", "python"], ["nvidia"])
    assert (wanted.packages, wanted.variables) == (["six==1.16.0"], {"THREADS": "1.10"})


@pytest.mark.parametrize("rest", ["\n<<<<<<< HEAD\n  - a\n b: [", " numpy", "\n  - pip: six", "\n  - numpy="])
def test_a_damaged_environment_is_refused(tmp_path, rest):
    with pytest.raises(BadInput, match=r"environment.yml"):
        read(tmp_path, "environment.yml", f"dependencies:{rest}")


def test_names():
    assert all(map(is_dependency_file, ["environment.yaml", "ci/environment-gpu.yml", "conda/cpu.yml", "a/pixi.lock"]))
    assert not any(map(is_dependency_file, [".github/workflows/conda.yml", "mkdocs.yml"]))


def test_a_pixi_lock(tmp_path):
    wanted = read(tmp_path, "pixi.lock", LOCK)
    assert wanted.conda == ["https://example.org/c/noarch/six-1.16.0-py_0.conda#00ff"]
    assert wanted.packages == ["a @ git+https://example.org/a.git@abc123"]
    with pytest.raises(BadInput, match="locks nothing for linux"):
        read(tmp_path, "pixi.lock", LOCK, ["mac"])


@pytest.mark.parametrize(
    ("steps", "name", "expected"),
    [
        ("COPY docker/ /d", "docker/pins.env", True),
        ("COPY docker/ /d", "docker/ignored.env", False),
        ("COPY docker/ /d", "other/pins.env", False),
        ("COPY src /s", "src/app.py", False),
        ("COPY . .", "requirements.txt", True),
        ("COPY . .", "mkdocs.yml", False),
        ("COPY . .\nRUN python tools/fetch.py", "tools/fetch.py", True),
        ("COPY . .\nRUN ./install.sh", "tools/cudnn.sh", True),
    ],
)
def test_which_files_reach_an_image(tmp_path, steps, name, expected):
    (tmp_path / ".dockerignore").write_text("**/ignored.*")
    assert takes_part(Dockerfile(str(tmp_path / "Dockerfile"), f"FROM a\n{steps}", str(tmp_path)), name) == expected
