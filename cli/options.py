"""Options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bumpbench.images.backends.registry import BACKENDS
from bumpbench.matrix.model import BasisChoice

BackendName = StrEnum("BackendName", list(BACKENDS))  # type: ignore[misc]


class ExecutorName(StrEnum):
    local = "local"
    slurm = "slurm"


class Setup(StrEnum):
    each = "each"
    once = "once"


class Basis(StrEnum):
    clock = "clock"
    any = "any"


class BisectOn(StrEnum):
    speed = "speed"
    output = "output"


File = Annotated[str, Argument(metavar="FILE", help="A matrix file, or the name of an example.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The run folder. The same one again continues that run.")]
Threshold = Annotated[
    list[str] | None,
    Option(metavar="PERCENT", help="The smallest change that counts; 2% by default. NAME=5% is for one benchmark."),
]
Accept = Annotated[
    list[str] | None, Option(metavar="NAME[=LIMIT]", help="A known slowdown, up to 20% or 3x, that passes --check.")
]
Template = Annotated[Path | None, Option(metavar="FILE", help="Your own Jinja2 template for the Markdown.")]
Check = Annotated[bool, Option("--check", help="Exit with 1 if something got worse, and 3 if it cannot tell.")]
Strict = Annotated[bool, Option("--strict", help="As --check, and each part must rule out its own threshold.")]
CheckMemory = Annotated[bool, Option("--check-memory", help="As --check, and any rise in memory counts.")]
Backend = Annotated[BackendName, Option(help="Where cells run. auto takes Docker if it can, otherwise virtualenvs.")]
Image = Annotated[str | None, Option(metavar="NAME", help="The base image.")]
Python = Annotated[str | None, Option(metavar="VERSION", help="The Python of every cell.")]
With = Annotated[list[str] | None, Option("--with", metavar="REQUIREMENT", help="One more package for every cell.")]
Only = Annotated[list[str] | None, Option(metavar="PATTERN", help="Run only the benchmarks whose name matches.")]
Budget = Annotated[str | None, Option(metavar="TIME", help="Measuring time, without building, such as 10m.")]
Tolerance = Annotated[float | None, Option(min=0, help="Relative tolerance for comparing outputs.")]
Locks = Annotated[Path | None, Option(metavar="RUN", help="Take the locks of that run folder, and resolve nothing.")]
Deep = Annotated[bool, Option("--deep", help="Find all of the cause: function, package, release and commit.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Cells = Annotated[
    list[str] | None, Option("--cell", metavar="ID", help="Only this cell: its id, or its place in the plan.")
]
Old = Annotated[
    str, Argument(metavar="OLD", help='Requirements ("numpy==2.2.6 scipy"), a dependency file or a Dockerfile.')
]
New = Annotated[str, Argument(metavar="NEW", help="The same for the other side.")]
Bench = Annotated[
    list[str] | None, Option("-b", "--bench", metavar="BENCH", help="A Python file, a folder or a built-in.")
]


@dataclass(frozen=True)
class BenchmarkOptions:
    """What to measure when there is no matrix file."""

    bench: Bench = None
    command: Annotated[list[str] | None, Argument(metavar="[-- COMMAND]", help="A command, in place of -b.")] = None
    metric: Annotated[
        list[str] | None, Option(metavar="'NAME[UNIT]=REGEX'", help="A figure that the command prints.")
    ] = None
    reader: Annotated[str | None, Option(metavar="FORMAT", help="The format of the command's results, or auto.")] = None
    source: Annotated[str | None, Option(metavar="FILE", help="Where the results are: stdout, stderr or a file.")] = (
        None
    )
    output: Annotated[str | None, Option(metavar="REGEX", help="What the command prints that must not change.")] = None
    tests: Annotated[
        list[Path] | None, Option(metavar="PATH", help="A file or folder of ordinary pytest or unittest tests.")
    ] = None
    test_command: Annotated[
        str | None, Option(metavar="CMD", help="How the project runs its tests, where that is not found.")
    ] = None
    prepare: Annotated[
        str | None, Option(metavar="CMD", help="Runs in each side's copy before its tests: a migration or a seed.")
    ] = None


@dataclass(frozen=True)
class ExecutorOptions:
    """Where `run` measures."""

    executor: Annotated[ExecutorName, Option(help="Where groups of cells are measured.")] = ExecutorName.local
    detach: Annotated[bool, Option("--detach", help="Submit the jobs and return; the same command collects.")] = False


@dataclass(frozen=True)
class BranchOptions:
    """Where `pr` looks for the change."""

    base: Annotated[
        str | None, Option(metavar="REF", help="The branch or commit that this one goes into; main by default.")
    ] = None
    file: Annotated[list[Path] | None, Option(help="A dependency file, in place of those that are found.")] = None
    extra: Annotated[list[str] | None, Option(metavar="NAME", help="An extra or a group of the project.")] = None
    matrix: Annotated[Path | None, Option(metavar="FILE", help="The matrix file; bumpbench.toml if there is one.")] = (
        None
    )
    base_code: Annotated[bool, Option("--base-code", help="The old side runs the base's code too.")] = False
    install: Annotated[
        str | None, Option(metavar="CMD", help="How the project installs itself, in place of the files that are found.")
    ] = None


@dataclass(frozen=True)
class WatchOptions:
    """Where `watch` keeps its nights, and what it takes for the newest."""

    history: Annotated[Path, Option(metavar="DIR", help="The folder of all nights.")]
    pre: Annotated[bool, Option("--pre", help="Take pre-releases too.")] = False
    as_of: Annotated[str | None, Option(metavar="DAY", help="Take the newest releases of that day.")] = None


@dataclass(frozen=True)
class ReportOptions:
    """The options of every command that writes a report."""

    out: Out = None
    threshold: Threshold = None
    check: Check = False
    check_memory: CheckMemory = False
    accept: Accept = None
    template: Template = None
    strict: Strict = field(default=False, kw_only=True)  # so that MeasureOptions keeps its order
    basis: Annotated[
        Basis | None, Option(help="With clock, running the same code clears no benchmark. --strict alone means clock.")
    ] = field(default=None, kw_only=True)

    def basis_over(self, chosen: BasisChoice | None) -> BasisChoice | None:
        """`chosen` is that of a matrix file or of a run folder."""
        if self.basis:
            return "clock" if self.basis == Basis.clock else "any"
        return chosen or ("clock" if self.strict else None)


@dataclass(frozen=True)
class MeasureOptions(ReportOptions):
    """The options of every command that measures."""

    backend: Backend = BackendName["auto"]
    image: Image = None
    python: Python = None
    packages: With = None
    only: Only = None
    budget: Budget = None
    tolerance: Tolerance = None
    locks: Locks = None
    target: Annotated[str | None, Option(metavar="STAGE", help="The stage of a Dockerfile to build.")] = None
    build_arg: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="An argument of a Dockerfile.")] = None
    context: Annotated[Path | None, Option(metavar="DIR", help="The folder that a Dockerfile is built in.")] = None
    setup: Annotated[Setup | None, Option(help="Run asv's setup before each call, or once in a process.")] = None
    env: Annotated[
        list[str] | None, Option(metavar="NAME[=VALUE]", help="A variable for the cells, also one that is withheld.")
    ] = None


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take dataclasses of options. Typer sees each field as an option of the command."""
    declared = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in reversed(list(declared)) if is_dataclass(each.annotation)
    }
    parameters = [each for each in declared if each.name not in groups]
    parameters += [each for group in groups.values() for each in inspect.signature(group).parameters.values()]

    def spread(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{each.name: values.pop(each.name) for each in fields(group)})
        command(**values)

    spread.__name__, spread.__doc__ = command.__name__, command.__doc__
    spread.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(spread)["__signature__"] = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    return spread
