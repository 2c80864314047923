"""What the project's own job on GitHub gives its tests. They get the same when they are measured."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Benchmark, Usual

from .formats.conda_environment import read_yaml

RUNS_TESTS = re.compile(
    r"^(?!.*\binstall\b)(.*\b(pytest|unittest|tox|nox|coverage run)\b"
    r"|.*(manage\.py|make|just|hatch|(pdm|poetry|pipenv|hatch) run) test|(.*\b(run|bash|sh) )?\S*/tests?\b)"
)
# Django migrates its test database by itself.
PREPARES = re.compile(r"\b(alembic upgrade|flask db upgrade|python manage\.py (collectstatic|compilemessages))\b.*")
# Steps that only make a folder or a file in the project. Their paths are plain, and lead nowhere else.
MAKES = re.compile(r"(mkdir(?: -p)?|cp)((?: (?!\S*\.\.)[\w.][\w./-]*)+)")
MATRIX_VALUE = re.compile(r"\$\{\{\s*matrix\.([\w-]+)\s*\}\}")
# A secret is not handed to another job unasked, and the other expressions would mean nothing there.
NOT_COPIED = re.compile(r"\$\{\{(?!\s*((job|runner|vars)\.|github\.workspace)[\w.'\[\]-]*\s*\}\})")


@dataclass(frozen=True)
class CiJob:
    services: Mapping[str, Any] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    # Up to the one that runs the tests, each with its folder.
    commands: tuple[tuple[Path, str], ...] = ()
    pythons: tuple[str, ...] = ()
    # The names of its settings that another job cannot take over.
    own: tuple[str, ...] = ()

    def prepare(self, here: Path) -> str:
        """Its migrations and the like, as a line for the shell in `here`."""
        steps = ((folder, found[0]) for folder, line in self.commands if (found := PREPARES.search(line)))
        return " && ".join(
            line if folder == here else f"(cd {shlex.quote(os.path.relpath(folder, here))} && {line})"
            for folder, line in steps
            if "${{" not in line
        )

    def files_made(self, here: Path) -> str:
        """A line for the shell with its mkdir and cp, for the paths that the project in `here` lacks."""
        lines, made = [], set[Path]()
        for found in filter(None, (MAKES.fullmatch(line) for folder, line in self.commands if folder == here)):
            paths = [here / name for name in found[2].split()]
            if all(path.exists() for path in paths):
                continue
            if found[1] != "cp":
                lines.append(f"mkdir -p{found[2]}")
                made |= {*paths}
            elif len(paths) == 2 and paths[0].is_file() and (paths[1].parent in made or paths[1].parent.is_dir()):
                lines.append(found[0])
        return " && ".join(lines)


def _commands(script: str, folder: Path) -> Iterator[tuple[Path, str]]:
    for line in re.split(r"\n|&&|\|\|?|;", re.sub(r"(?m)(^|\s)#.*|\\\n", " ", script)):
        line = " ".join(line.split())
        folder = Path(os.path.normpath(folder / line[3:])) if line.startswith("cd ") else folder
        yield folder, line


def _job(workflow: Mapping[str, Any], job: Mapping[str, Any], root: Path) -> CiJob | None:
    """None if it runs no tests."""
    matrix = (job.get("strategy") or {}).get("matrix")
    matrix, own = matrix if isinstance(matrix, dict) else {}, ["container"] if job.get("container") else []
    usual = (job.get("defaults") or workflow.get("defaults") or {}).get("run", {}).get("working-directory", ".")

    def filled(held: Any) -> Any:
        """With the first value of each of the job's axes."""
        if isinstance(held, dict):
            table = {key: filled(value) for key, value in held.items()}
            lost = [
                key for key, value in table.items() if not isinstance(value, dict) and NOT_COPIED.search(str(value))
            ]
            own.extend(lost)
            return {key: value for key, value in table.items() if key not in lost}
        if isinstance(held, list):
            return list(map(filled, held))
        return MATRIX_VALUE.sub(lambda found: str((matrix.get(found[1]) or [found[0]])[0]), held)

    commands = []
    for step in job.get("steps", ()):
        for folder, line in _commands(filled(step.get("run", "")), root / filled(step.get("working-directory", usual))):
            commands.append((folder, line))
            if RUNS_TESTS.match(line):
                variables = filled({k: v for part in (workflow, job, step) for k, v in (part.get("env") or {}).items()})
                services = filled(job.get("services") or {})
                own += [found[1] for _, each in commands if "${{" in each and (found := PREPARES.search(each))]
                return CiJob(services, variables, tuple(commands), _pythons(job, matrix), tuple(own))
    return None


def _jobs(root: Path) -> Iterator[CiJob]:
    for path in sorted(root.glob(".github/workflows/*.y*ml")):
        with suppress(BadInput, AttributeError, TypeError, LookupError):  # GitHub would not run it either
            workflow = read_yaml(path)
            yield from filter(None, (_job(workflow, job, root) for job in workflow.get("jobs", {}).values()))


def _pythons(job: Mapping[str, Any], matrix: Mapping[str, Any]) -> tuple[str, ...]:
    """The minor versions in its matrix, and those that its steps set up."""
    tables = (matrix, *matrix.get("include", ()), *(step.get("with") for step in job["steps"]))
    items = (item for table in tables if isinstance(table, dict) for item in table.items())
    values = (str(value) for key, value in items if re.fullmatch(r"py(thon)?([-_]version)?", key))
    return tuple(re.findall(r"(?<![\w.-])3\.(?:[6-9]|[1-9]\d)(?!\d)", " ".join(values)))


def tested_pythons(root: Path) -> list[str]:
    return [python for job in _jobs(root) for python in job.pythons]


def find_ci_job(root: Path, here: Path) -> CiJob:
    """Of the jobs that run tests nearest to the project in `here`, the first with the most services."""
    near = (
        job for job in _jobs(root) if (folder := job.commands[-1][0]) in here.parents or folder.is_relative_to(here)
    )
    return max(near, key=lambda job: (job.commands[-1][0] == here, len(job.services)), default=CiJob())


def as_in_workflow(entry: Benchmark, root: Path, has_new_code: bool) -> Benchmark:
    """Tests get the folders and files that the job makes. A migration changes a database, so it is only advised."""
    if not entry.tests:
        return entry
    here = Path(entry.folder or entry.target)
    job = find_ci_job(root, here)
    variables = tuple((name, value) for name, value in job.variables.items() if "${{" not in str(value))
    prepare = " && ".join(filter(None, (job.files_made(here), entry.prepare))) or None
    return replace(entry, prepare=prepare, usual=Usual(variables, job.prepare(here), has_new_code))
