"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class BackendName(StrEnum):
    auto = "auto"
    docker = "docker"
    venv = "venv"
    current = "current"


File = Annotated[str, Argument(metavar="FILE", help="A matrix file, or the name of an example.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The run folder. The same one again continues that run.")]
Threshold = Annotated[str | None, Option(metavar="PERCENT", help="The smallest change that counts; 2% by default.")]
Check = Annotated[bool, Option("--check", help="Exit with 1 if something is slower or its output differs.")]
CheckMemory = Annotated[bool, Option("--check-memory", help="As --check, and more memory counts too.")]
Backend = Annotated[BackendName, Option(help="Where cells run. auto takes Docker if it can, otherwise virtualenvs.")]
Image = Annotated[str | None, Option(metavar="NAME", help="The base image.")]
Python = Annotated[str | None, Option(metavar="VERSION", help="The Python of every cell.")]
With = Annotated[list[str] | None, Option("--with", metavar="REQUIREMENT", help="One more package for every cell.")]
Only = Annotated[list[str] | None, Option(metavar="PATTERN", help="Run only the benchmarks whose name matches.")]
Budget = Annotated[str | None, Option(metavar="TIME", help="Measuring time, without building, such as 10m.")]
Tolerance = Annotated[float | None, Option(min=0, help="Relative tolerance for comparing outputs.")]
Locks = Annotated[Path | None, Option(metavar="RUN", help="Take the locks of that run folder, and resolve nothing.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Cells = Annotated[
    list[str] | None, Option("--cell", metavar="ID", help="Only this cell: its id, or its place in the plan.")
]
