"""What the project's own job on GitHub gives its tests. They get the same when they are measured."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.text import read_text

RUNS_TESTS = re.compile(
    r"(?m)^(?!.*\binstall\b).*(\b(pytest|unittest|tox|nox|coverage run)\b|(manage\.py|make|hatch|run) test|/tests?\b)"
)
# Django migrates its test database by itself.
PREPARES = re.compile(
    r"(?m)\b(?:alembic upgrade|flask db upgrade|python manage\.py (?:collectstatic|compilemessages))\b[^\n&;|$]*"
)
MATRIX_VALUE = re.compile(r"\$\{\{\s*matrix\.([\w-]+)\s*\}\}")


@dataclass(frozen=True)
class CiJob:
    services: Mapping[str, Any] = field(default_factory=dict)
    variables: Mapping[str, Any] = field(default_factory=dict)
    prepare: str = ""
    pythons: tuple[str, ...] = ()


def _jobs(root: Path) -> Iterator[CiJob]:
    import yaml

    for path in sorted(root.glob(".github/workflows/*.y*ml")):
        with suppress(BadInput, yaml.YAMLError, AttributeError, TypeError):  # GitHub would not run it either
            workflow = yaml.safe_load(read_text(path))
            for job in workflow.get("jobs", {}).values():
                steps = [step for step in job.get("steps", ()) if "run" in step]
                if tests := next((step for step in steps if RUNS_TESTS.search(step["run"])), None):
                    matrix = job.get("strategy", {}).get("matrix", {})
                    variables = {name: v for part in (workflow, job, tests) for name, v in part.get("env", {}).items()}
                    commands = (each.strip() for step in steps for each in PREPARES.findall(step["run"]))
                    yield CiJob(
                        _filled(job.get("services", {}), matrix),
                        # Its secrets are not handed to another job unasked.
                        {name: value for name, value in _filled(variables, matrix).items() if "${{" not in str(value)},
                        " && ".join(commands),
                        _pythons(job),
                    )


def _pythons(job: Mapping[str, Any]) -> tuple[str, ...]:
    """The minor versions in its matrix, and those that its steps set up."""
    matrix = job.get("strategy", {}).get("matrix", {})
    tables = (matrix, *matrix.get("include", ()), *(step.get("with", {}) for step in job["steps"]))
    values = (
        value for table in tables for key, value in table.items() if re.fullmatch(r"py(thon)?([-_]version)?", key)
    )
    # YAML takes an unquoted 3.10 for 3.1.
    return tuple(re.findall(r"(?<![\w.-])3\.(?:[6-9]|[1-9]\d)(?!\d)", " ".join(map(str, values))))


def _filled(held: Any, matrix: Mapping[str, Any]) -> Any:
    """With the first value of each of the job's axes."""
    if isinstance(held, dict):
        return {key: _filled(value, matrix) for key, value in held.items()}
    if isinstance(held, str):
        return MATRIX_VALUE.sub(lambda found: str(matrix[found[1]][0]) if found[1] in matrix else found[0], held)
    return held


def tested_pythons(root: Path) -> list[str]:
    return [python for job in _jobs(root) for python in job.pythons]


def find_ci_job(root: Path) -> CiJob:
    """Of the jobs that run tests, the first with the most services."""
    return max(_jobs(root), key=lambda job: len(job.services), default=CiJob())
