"""The packages that move in files from which no side is built."""

import pytest

from bumpbench.pulls.scripts import moved_versions
from bumpbench.pulls.unread import moved_pins


@pytest.mark.parametrize(
    ("name", "text", "moved"),
    [
        ("noxfile.py", 'import nox\nPIN = "NumPy[a]>=1.@"\nOTHER = "six==1"  # "old==@"', {"numpy"}),
        ("app.py", 'raise ImportError("pip install numpy==1.@")', set()),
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


@pytest.mark.parametrize(
    ("name", "text", "is_moved"),
    [
        ("tasks.py", 'from invoke import task\ndef env(c): c.run("pip install idna==1.%")', True),
        ("env.py", "subprocess.run([\n    'pip',\n    'install',\n    'idna==1.%',\n])", True),
        ("test_env.py", 'subprocess.run("pip install idna==1.%")', False),
        ("app.py", 'raise ImportError("pip install idna==1.%")', False),
        ("ci.yml", "run: pip install git+https://git.example/kjd/idna.git@v1.%", True),
        ("ci.yml", "run: pip install 'idna @ https://files.example/idna-1.%-py3-none-any.whl'", True),
        ("ci.yml", 'run: pip install idna=="1.%"', True),
        ("ci.yml", "run: poetry add idna@1.%", True),
        ("ci.yml", "run: echo 'idna==1.%' > c.txt; pip install -c c.txt .", True),
        ("ci.yml", "uses: a/setup-micromamba\nwith: {create-args: idna=1.%}", True),
        ("ci.yml", "matrix: {i: ['1.%']}\nenv:\n  V: ${{ matrix.i }}\nrun: pip install idna==$V", True),
        ("ci.yml", "run: pip install -r pins-%.txt", True),
        ("ci.yml", "steps:\n- uses: someone/idna@v%\n- run: pip install idna==1 -r pins-1.txt", False),
        ("Makefile", "DEPS += idna==1.%\nenv:\n\t$(INSTALL) $(DEPS)", True),
        ("pnpm-lock.yaml", "install: idna@1.%", False),
        (".pre-commit-config.yaml", "repo: uv\nadditional_dependencies: [idna==1.%]", False),
        ("env.sh", "pip install idna==${V:-1.%}", True),
        ("env.sh", "pip install idna  # it was idna==1.%", False),
        ("NEWS.md", "idna==1.%", False),
    ],
)
def test_a_version_that_moves_is_seen_in_any_spelling(tmp_path, name, text, is_moved):
    for side in ("1", "2"):
        (tmp_path / side).mkdir()
        (tmp_path / side / name).write_text(text.replace("%", side), encoding="utf-16" if name == "env.sh" else "utf-8")
        for number in ("1", "2"):
            (tmp_path / side / f"pins-{number}.txt").write_text(f"idna==1.{number}")
    assert ("idna" in moved_versions(tmp_path / "1", tmp_path / "2", name)) == is_moved
