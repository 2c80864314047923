"""Packages that people use on a project, and that the project itself seldom runs."""

import re

# Linters, type checkers, formatters, and tools for documentation, packaging and automation.
BESIDE_TESTS = re.compile(
    r"(ruff|black|isort|flake8|pylint|pyflakes|pycodestyle|pydocstyle|pyupgrade|autopep8|yapf|bandit|codespell|mypy"
    r"|pyright|basedpyright|ty|pyrefly|pre-commit|prek|tox|nox|twine|build|hatch|towncrier|bump2version|bumpversion"
    r"|mkdocs\w*|sphinx\w*|myst|furo|pdoc\w*|types)(-.+)?|.+-stubs"
)
TEST_TOOLS = re.compile(r"(pytest|pluggy|iniconfig|coverage|hypothesis|asv|pyperf|pip|uv|wheel|virtualenv)(-.+)?")


def is_development_tool(name: str) -> bool:
    """`name` is normalised. The answer only sets an order, so a tool that is missing here does no harm."""
    return bool(BESIDE_TESTS.fullmatch(name) or TEST_TOOLS.fullmatch(name))
