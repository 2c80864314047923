"""Which lists of packages a project's tests get."""

from pathlib import Path

import pytest
from support.project_tools import NO_TOOLS

from bumpbench.pulls.code import Code
from bumpbench.pulls.needs import needs_of_tests

PROJECT = '[build-system]\n[project]\nname = "app"\ndependencies = ["attrs"]\n'
GROUPS = PROJECT + "[dependency-groups]\n"


@pytest.mark.parametrize(
    ("files", "lists", "packages"),
    [
        ({"pyproject.toml": GROUPS + 'test = ["pytest"]\ndev = ["ruff", "six"]\nx = ["y"]'}, "test dev", "pytest six"),
        ({"pyproject.toml": GROUPS + 'qa = ["pytest<9", "types-six", "responses"]'}, "qa", "pytest responses"),
        ({"pyproject.toml": GROUPS + 'dev = ["black", "mypy"]', "app.py": "import black"}, "dev", "black"),
        ({"pyproject.toml": GROUPS + 'plots = ["numpy", "qt"]'}, "plots", "numpy"),
        ({"pyproject.toml": PROJECT + 'optional-dependencies = { fast = ["numpy"], gui = ["qt"] }'}, "fast", "numpy"),
        ({"pyproject.toml": PROJECT + 'optional-dependencies = { tests = ["a"], dev = ["b"] }'}, "tests", "a"),
        ({"requirements.txt": "attrs", "pyproject.toml": GROUPS + 'test = ["mock"]'}, "test", "mock"),
        ({"setup.py": "import setuptools\nsetuptools.setup(extras_require={'test': ['mock']})"}, "test", "mock"),
        ({"requirements-dev.txt": "mypy\nsix", "tests/requirements.txt": "mock==5"}, "tests/requirements.txt", "mock"),
        ({"requirements/local.txt": "mypy\nsix", "docs/requirements.txt": "numpy"}, "requirements/local.txt", "six"),
    ],
)
def test_they_get_their_own_packages_and_no_linter(tmp_path, files, lists, packages):
    files = {**files, "tests/test_a.py": "import attr, numpy\ndef test_it(): pass"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    needs = needs_of_tests(Code(tmp_path, list(map(Path, files))), NO_TOOLS)
    assert (list(needs.lists), needs.added - needs.spare) == (lists.split(), set(packages.split()))
