"""What to add to the command when the tests fail with the old versions."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from bumpbench.matrix.model import Benchmark
from bumpbench.matrix.text import any_text
from bumpbench.matrix.variables import WITHHOLDING, given, is_credential, withheld

WITHHELD_SHOWN = 4
NO_TABLE = r"UndefinedTable|no such table|relation \S+ does not exist|Table \S+ doesn't exist"
# What the tests print, the file that shows which tool the project has, and the command that is missing.
PREPARATIONS = (
    (NO_TABLE, "alembic.ini", "alembic upgrade head"),
    (NO_TABLE, "migrations/alembic.ini", "flask db upgrade"),
    ("Missing staticfiles manifest entry", "manage.py", "python manage.py collectstatic --noinput"),
)
# The files from which people make their .env, the likeliest first.
EXAMPLES = [f".env{dot}{kind}" for kind in ("test", "ci", "example", "sample", "dist", "template") for dot in ".-_"]
NO_SERVICE = re.compile(r"Connection refused|Connect call failed|Can't connect to \w+ server")
NO_PROGRAM = re.compile(r"([\w.-]+): (command )?not found")
OF_CREDENTIALS = re.compile(r"(?i)token|secret|passw|credential|\bkey\b|authenticat")
BASE_CODE = "Only the old side failed, and it ran the branch's code. If the bump needed new code, add --base-code"


def words_in(reasons: str, log: str = "") -> set[str]:
    """A test that fails for lack of a variable usually names it. pydantic does so in lower case."""
    return {*re.findall(r"\w+", f"{reasons.upper()}\n{reasons}\n{log}")}


def _preparations(entry: Benchmark, reasons: str, log: str) -> Iterator[str]:
    folder = Path(entry.folder or entry.target)
    for symptom, file, command in PREPARATIONS:
        if re.search(symptom, f"{reasons}\n{log}") and (folder / file).is_file():
            yield command
    for name in () if (folder / ".env").exists() else EXAMPLES:
        if words_in(reasons).intersection(re.findall(r"(?m)^(?:export )?([A-Z]\w{3,})=", any_text(folder / name))):
            yield f"cp {name} .env"
            return


def _options(entry: Benchmark, reasons: str, log: str, is_broad: bool) -> Iterator[tuple[str, str]]:
    """Each with its cause. If most tests fail, also what the workflow has, since each missing piece hides the next."""
    words, usual = words_in(reasons, log), dict(entry.usual.variables)
    for name in withheld():
        if name in words or (is_broad and name in usual):
            yield WITHHOLDING, f"--env {name}"
    unset = [name for name in usual if name in words and name not in (*os.environ, *given())]
    for name in unset:
        value = "VALUE" if is_credential(name, usual[name]) else usual[name]
        yield "The project's workflow sets variables that are not set here", f"--env {shlex.quote(f'{name}={value}')}"
    commands = [entry.usual.prepare] * is_broad + ([] if unset else [*_preparations(entry, reasons, log)])
    if command := next((each for each in commands if each not in (entry.prepare or "")), None):
        yield "The tests need a step before them", f"--prepare {shlex.quote(command)}"


def mend(entry: Benchmark, reasons: Sequence[str], log: str, is_broad: bool, is_old_only: bool = False) -> str:
    """Without a full stop. `is_broad` says that most tests fail, or that none starts; their error is then shown too."""
    why = "\n".join(reasons)
    if is_broad and is_old_only and entry.usual.has_new_code:
        return BASE_CODE
    if NO_SERVICE.search(why):
        return "Start the service that the tests connect to, or set the variable that says where it is"
    if options := list(_options(entry, why, log, is_broad)):
        return f"{options[0][0]}: add {' '.join(option for _, option in options)}"
    if program := NO_PROGRAM.search(why):
        return f"Install {program[1]}, or add its package with --with"
    if not is_broad:
        return next((each for each in reasons if "--with" in each), "")
    if withheld() and OF_CREDENTIALS.search(why):
        shown = ", ".join(withheld()[:WITHHELD_SHOWN]) + (" and more" if withheld()[WITHHELD_SHOWN:] else "")
        return f"Withheld as credentials: {shown}. --env NAME passes one on"
    return ""
