"""Packages that people use on a project, and that the project itself seldom runs."""

import re

# Linters, type checkers, formatters, debuggers, and tools for documentation, packaging and releases.
BESIDE_TESTS = re.compile(
    r"(ruff|black|isort|flake8|pylint|pyflakes|pycodestyle|pydocstyle|pyupgrade|autopep8|autoflake|yapf|bandit|codespell"
    r"|mypy|pyright|basedpyright|ty|pyrefly|pytype|pyre|djlint|vulture|deptry|interrogate|safety|pre-commit|prek|tox|nox"
    r"|twine|build|hatch|poetry|pdm|pipenv|pipx|cibuildwheel|towncrier|bump2version|bumpversion|tbump|commitizen"
    r"|mkdocs\w*|sphinx\w*|myst|furo|pdoc\w*|types|ipython|ipdb|ipykernel|jupyter\w*|notebook|coveralls|codecov)(-.+)?"
    r"|.+-(stubs|sphinx.*|styleguide)|pip(-audit|-tools)?|uv|wheel|awscli|check-manifest|bump-my-version"
    r"|python-semantic-release"
)
TEST_TOOLS = re.compile(r"(pytest|pluggy|iniconfig|coverage|hypothesis|asv|pyperf|virtualenv)(-.+)?")


def is_development_tool(name: str) -> bool:
    """`name` is normalised. The answer only sets an order, so a tool that is missing here does no harm."""
    return bool(BESIDE_TESTS.fullmatch(name) or TEST_TOOLS.fullmatch(name))
