"""What to add to the command when the tests fail with the old versions."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from bumpbench.matrix.model import Benchmark
from bumpbench.matrix.variables import withheld

WITHHELD_SHOWN = 4
NO_TABLE = r"UndefinedTable|no such table|relation \S+ does not exist|Table \S+ doesn't exist"
# What the tests print, the file that shows which tool the project has, and the command that is missing.
PREPARATIONS = (
    (NO_TABLE, "alembic.ini", "alembic upgrade head"),
    (NO_TABLE, "migrations/alembic.ini", "flask db upgrade"),
    ("Missing staticfiles manifest entry", "manage.py", "python manage.py collectstatic --noinput"),
)
EXAMPLE = re.compile(r"\.env[._-](test(ing)?|ci|example|sample|dist|template)")
NO_SERVICE = re.compile(r"Connection refused|Connect call failed|Can't connect to \w+ server")
BASE_CODE = "Only the old side failed, and it ran the branch's code. If the bump needed new code, add --base-code"


def _words(reasons: str, log: str = "") -> set[str]:
    """A test that fails for lack of a variable usually names it. pydantic does so in lower case."""
    return {*re.findall(r"\w+", f"{reasons.upper()}\n{reasons}\n{log}")}


def _variables(reasons: str, log: str) -> list[str]:
    words = _words(reasons, log)
    return [name for name in withheld() if name in words]


def _preparations(entry: Benchmark, reasons: str, log: str) -> Iterator[str]:
    folder = Path(entry.folder or entry.target)
    for symptom, file, command in PREPARATIONS:
        if (
            re.search(symptom, f"{reasons}\n{log}")
            and (folder / file).is_file()
            and command not in (entry.prepare or "")
        ):
            yield command
    for example in (
        () if (folder / ".env").exists() or ".env" in (entry.prepare or "") else sorted(folder.glob(".env?*"))
    ):
        if EXAMPLE.fullmatch(example.name) and example.is_file():
            names = re.findall(
                r"(?m)^(?:export )?([A-Z]\w{3,})=", example.read_text(encoding="utf-8", errors="replace")
            )
            if _words(reasons).intersection(names):
                yield f"cp {example.name} .env"


def mend(entry: Benchmark, reasons: Sequence[str], log: str, is_broad: bool, is_old_only: bool = False) -> str:
    """Without a full stop. `is_broad` says that most tests fail, or that none starts.

    Then it also names what the project's own workflow has, since each missing piece hides the next.
    """
    why, usual = "\n".join(reasons), entry.usual
    if is_broad and is_old_only and usual.has_new_code:
        return BASE_CODE
    names, commands = _variables(why, log), [*_preparations(entry, why, log)][:1]
    if NO_SERVICE.search(why) and not names:
        return "Start the service that the tests connect to, or set the variable that says where it is"
    if is_broad:
        names += [name for name in usual.variables if name in withheld() and name not in names]
        commands = [usual.prepare] if usual.prepare and usual.prepare not in (entry.prepare or "") else commands
    options = " ".join([*(f"--env {name}" for name in names), *(f"--prepare {shlex.quote(c)}" for c in commands)])
    if names:
        return f"Variables that look like credentials are withheld: add {options}"
    if commands:
        return f"The tests need a step before them: add {options}"
    if is_broad and withheld() and "No module named" not in why:  # settings may fail without naming the variable
        shown = ", ".join(withheld()[:WITHHELD_SHOWN]) + (" and more" if withheld()[WITHHELD_SHOWN:] else "")
        return f"Withheld as credentials: {shown}. --env NAME passes one on"
    return ""
