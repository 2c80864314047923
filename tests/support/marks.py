"""Marks that several test files share."""

import pytest

# For a test on the `anywhere` fixture: `nox -s e2e` runs it in virtualenvs, and `nox -s long` in Docker.
long_in_docker = pytest.mark.parametrize(
    "anywhere", ["venv", pytest.param("docker", marks=[pytest.mark.engine, pytest.mark.long])], indirect=True
)
