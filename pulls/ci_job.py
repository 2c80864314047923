"""What the project's own job on GitHub gives its tests. `init` gives the same to the job that measures them."""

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
                    )


def _filled(held: Any, matrix: Mapping[str, Any]) -> Any:
    """With the first value of each of the job's axes."""
    if isinstance(held, dict):
        return {key: _filled(value, matrix) for key, value in held.items()}
    if isinstance(held, str):
        return MATRIX_VALUE.sub(lambda found: str(matrix[found[1]][0]) if found[1] in matrix else found[0], held)
    return held


def find_ci_job(root: Path) -> CiJob:
    """Of the jobs that run tests, the first with the most services."""
    return max(_jobs(root), key=lambda job: len(job.services), default=CiJob())
