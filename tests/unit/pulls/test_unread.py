"""The packages that move in files from which no side is built."""

import pytest

from bumpbench.pulls.unread import moved_pins


@pytest.mark.parametrize(
    ("name", "text", "moved"),
    [
        ("noxfile.py", 'import nox\nPIN = "NumPy[a]>=1.@"\nOTHER = "six==1"  # "old==@"', {"numpy"}),
        ("app.py", 'raise ImportError("pip install numpy==1.@")', set()),
        ("tasks.py", 'from invoke import task\ndef env(c): c.run("pip install numpy==1.@")', {"numpy"}),
        ("tools/env.py", 'subprocess.run([python, "-m", "pip", "install", "numpy==1.@"])', {"numpy"}),
        ("test_env.py", 'subprocess.run("pip install numpy==1.@")', set()),
        ("install.sh", "JOBS=@\npython -m pip install six==1 \\\n  'numpy==1.@'\n# pip install old==@", {"numpy"}),
        ("Makefile", "env:\n\tconda install numpy=1.@", {"numpy"}),
        ("tox.ini", "[testenv]\ncommands_pre = pip install numpy==1.@", {"numpy"}),
        ("Makefile", "V ?= 1.@\nenv:\n\t$(PIP) install numpy==$(V)", {"numpy"}),
        ("ci.yml", "steps:\n- run: |\n    pip install six==1 \\\n      numpy==1.@", {"numpy"}),
        ("ci.yml", "steps:\n- run: >\n    pip install six==1\n    numpy==1.@", {"numpy"}),
        ("ci.yml", "matrix:\n  np:\n  - '1.@'\nrun: pip install numpy==${{ matrix.np }}", {"numpy"}),
        ("ci.yml", "include: [{pin: numpy<1.@}]\nrun: uv pip install '${{ matrix.pin }}'", {"numpy"}),
        ("ci.yml", "env: {NP: 1.@}\nrun: uv run --with numpy~=$NP pytest", {"numpy"}),
        ("ci.yml", "matrix: {python: [3.@]}\nrun: pip install numpy==1", set()),
        ("sub/tox.ini", "[testenv]\ndeps = numpy==1.@", {"numpy"}),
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
