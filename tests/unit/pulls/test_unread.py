"""The packages that move in files from which no side is built."""

import pytest

from bumpbench.pulls.imports import follow
from bumpbench.pulls.unread import moved_pins


@pytest.mark.parametrize(
    ("name", "text", "moved"),
    [
        ("noxfile.py", 'import nox\nPIN = "NumPy[a]>=1.@"\nOTHER = "six==1"  # "old==@"', {"numpy"}),
        ("app.py", 'raise ImportError("pip install numpy==1.@")', set()),
        ("install.sh", "JOBS=@\npython -m pip install six==1 \\\n  'numpy==1.@'\n# pip install old==@", {"numpy"}),
        ("Makefile", "env:\n\tconda install numpy=1.@", {"numpy"}),
        ("tox.ini", "[testenv]\ncommands_pre = pip install numpy==1.@", {"numpy"}),
        ("README.md", "pip install numpy==1.@", set()),
        ("ci/pins.txt", "six==1\nnumpy==1.@", {"numpy"}),
        ("asv.conf.json", '{"matrix": {"req": {"six": [], "pip+numpy": ["1.@"]}}}', {"numpy"}),
        ("pyproject.toml", '[tool.pdm.resolution.overrides]\nsix = "1"\nnumpy = "1.@"', {"numpy"}),
        ("pyproject.toml", '[project]\ndependencies = ["six==1", "numpy"]\n[tool.uv]\nresolution = "@"', {"numpy"}),
    ],
)
def test_only_a_version_that_is_installed_counts(tmp_path, name, text, moved):
    for side in ("1", "2"):
        (tmp_path / side / name).parent.mkdir(parents=True)
        (tmp_path / side / name).write_text(text.replace("@", side))
    assert moved_pins(tmp_path / "1", tmp_path / "2", name) == moved


def test_the_projects_relative_imports_are_no_packages_and_its_guarded_imports_are_not_direct(tmp_path):
    files = {
        "bench.py": "import app\ndef time_it():\n    import yaml",
        "app/__init__.py": "from .text import wrap\nfrom . import cells\nimport numpy",
        "app/text.py": "try:\n    import attr\nexcept ImportError:\n    pass",
        "app/cells.py": "",
    }
    (tmp_path / "app").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    found = follow([tmp_path / "bench.py"], [], [tmp_path / name for name in files], tmp_path)
    assert (found.modules, found.direct) == ({"yaml", "numpy", "attr"}, {"yaml", "numpy"})
