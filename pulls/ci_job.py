"""What the project's own job on GitHub gives its tests. They get the same when they are measured."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Benchmark, Usual
from bumpbench.matrix.text import read_text

RUNS_TESTS = re.compile(
    r"(?m)^(?!.*\binstall\b).*(\b(pytest|unittest|tox|nox|coverage run)\b|(manage\.py|make|hatch|run) test|/tests?\b)"
)
# Django migrates its test database by itself.
PREPARES = re.compile(
    r"(?m)\b(?:alembic upgrade|flask db upgrade|python manage\.py (?:collectstatic|compilemessages))\b[^\n&;|$]*"
)
# Steps that only make a folder or a file in the project. Their paths are plain, and lead nowhere else.
MAKES = re.compile(r"(?m)^ *(mkdir(?: -p)?|cp)((?: (?!\S*\.\.)[\w.][\w./-]*)+) *$")
MATRIX_VALUE = re.compile(r"\$\{\{\s*matrix\.([\w-]+)\s*\}\}")


@dataclass(frozen=True)
class CiJob:
    services: Mapping[str, Any] = field(default_factory=dict)
    variables: Mapping[str, Any] = field(default_factory=dict)
    prepare: str = ""
    pythons: tuple[str, ...] = ()
    # For each mkdir and cp before its tests: the folder in which it runs, the program, and the paths.
    making: tuple[tuple[str, str, str], ...] = ()

    def files_made(self, root: Path, here: Path) -> str:
        """A line for the shell that makes those of them which the project in `here` lacks."""
        lines = []
        for folder, program, listed in self.making:
            paths = listed.split()
            if root / folder != here or all((here / each).exists() for each in paths):
                continue
            if program != "cp":
                lines.append(f"mkdir -p{listed}")
            elif len(paths) == 2 and (here / paths[0]).is_file() and (here / paths[1]).parent.is_dir():
                lines.append(f"cp{listed}")
        return " && ".join(lines)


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
                    defaults = job.get("defaults") or workflow.get("defaults", {})
                    usual_folder = defaults.get("run", {}).get("working-directory", ".")
                    yield CiJob(
                        _filled(job.get("services", {}), matrix),
                        # Its secrets are not handed to another job unasked.
                        {name: value for name, value in _filled(variables, matrix).items() if "${{" not in str(value)},
                        " && ".join(commands),
                        _pythons(job),
                        tuple(
                            (step.get("working-directory", usual_folder), *found)
                            for step in steps[: steps.index(tests) + 1]
                            for found in MAKES.findall(re.split(r"\bcd ", step["run"])[0])
                        ),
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


def as_in_workflow(entry: Benchmark, root: Path, has_new_code: bool) -> Benchmark:
    """Tests get the folders and files that the job makes. A migration changes a database, so it is only advised."""
    if not entry.tests:
        return entry
    job = find_ci_job(root)
    made = job.files_made(root, Path(entry.folder)) if entry.folder else ""
    prepare = " && ".join(filter(None, (made, entry.prepare))) or None
    return replace(entry, prepare=prepare, usual=Usual(tuple(job.variables), job.prepare, has_new_code))
