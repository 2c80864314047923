from pathlib import Path

import pytest

from bumpbench.pulls.discovery import Suites
from bumpbench.pulls.suites import find_tests

TEST = "def test_it(): pass"
PROJECT = '[build-system]\n[project]\nname = "app"\ndependencies = ["attrs"]\n'


def found(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return find_tests(folder, [folder / name for name in files])


@pytest.mark.parametrize(
    ("files", "path"),
    [
        (["tests/test_a.py", "examples/tests/test_b.py", "app/testing.py"], "tests"),
        (["app/tests/test_a.py", "app/io/tests/test_b.py"], "app"),
        (["tests.py"], "tests.py"),
        (["a_test.py", "test_b.py"], "."),
        (["app.py"], None),
    ],
)
def test_the_tests_are_found_as_one_path(tmp_path, files, path):
    assert found(tmp_path, dict.fromkeys(files, TEST)).paths == ((Path(path),) if path else ())


@pytest.mark.parametrize(
    ("files", "extras", "packages"),
    [
        ({"pyproject.toml": PROJECT + '[dependency-groups]\ntest = ["pytest"]\ndev = ["ruff"]'}, ("test",), ()),
        (
            {"pyproject.toml": PROJECT + '[dependency-groups]\ndev = ["pytest<9", "ruff", "types-six", "responses"]'},
            (),
            ("pytest<9", "responses"),
        ),
        ({"pyproject.toml": PROJECT + '[dependency-groups]\ndev = ["pytest<9"]', "uv.lock": ""}, (), ("pytest",)),
        ({"requirements-dev.txt": "mypy\nsix", "tests/requirements.txt": "mock==5.1.0"}, (), ("mock==5.1.0",)),
        ({"tox.ini": "[testenv]\ndeps =\n  pytest-mock\n  flake8"}, (), ("pytest-mock",)),
        ({"pyproject.toml": PROJECT + 'optional-dependencies = { fast = ["numpy"], gui = ["qt"] }'}, ("fast",), ()),
    ],
)
def test_they_get_their_own_packages_and_no_linter(tmp_path, files, extras, packages):
    files = {**files, "tests/test_a.py": f"import attr\nimport numpy\n{TEST}"}
    assert found(tmp_path, files) == Suites((Path("tests"),), extras, packages)
