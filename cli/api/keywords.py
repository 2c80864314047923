"""From the API's keywords to the options that the command line would have given."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from decimal import Decimal
from enum import StrEnum
from pathlib import Path
from typing import TypedDict, TypeVar

from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.matrix.secrets import redacted_command
from bumpbench.options import BackendName, Basis, BenchmarkOptions, ExecutorOptions, MeasureOptions, Setup

PathName = str | os.PathLike[str]
OneOrMore = PathName | Iterable[PathName]
Name = TypeVar("Name", bound=StrEnum)
FLAGS = {"packages": "--with", "bench": "-b"}  # all others are named after their field


class Keywords(TypedDict, total=False):
    """The options that `run` and `compare` share. docs/commands.md says what each does."""

    backend: str
    out: PathName | None
    budget: float | str | None  # seconds, or "10m"
    threshold: float | str | Iterable[str] | Mapping[str, float | str] | None  # 0.05, "5%", or one for each benchmark
    accept: str | Iterable[str] | Mapping[str, str] | None  # "time_load=20%", or {"time_load": "20%"}
    only: str | Iterable[str] | None
    check: bool
    check_memory: bool
    strict: bool
    basis: str | None  # "clock" or "any"
    packages: OneOrMore | None
    python: str | None
    image: str | None
    tolerance: float | None
    locks: PathName | None
    template: PathName | None
    target: str | None
    build_arg: str | Iterable[str] | Mapping[str, str] | None  # "CUDA=12.4", or {"CUDA": "12.4"}
    context: PathName | None
    setup: str | None  # "each" or "once"
    env: str | Iterable[str] | Mapping[str, str] | None  # "NAME", "NAME=VALUE", or {"NAME": "VALUE"}


def text(value: object) -> str:
    """A value as it would be typed. Numbers get no exponent, which the options' parsers do not read."""
    if isinstance(value, float):
        return format(Decimal(str(value)), "f")
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def words(value: object) -> list[str] | None:
    """The values of an option that may be repeated. A mapping gives NAME=VALUE."""
    if value is None:
        return None
    if isinstance(value, Mapping):
        return [f"{name}={text(each)}" for name, each in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [text(each) for each in value]
    return [text(value)]


def one_of(names: type[Name], keyword: str, value: str) -> Name:
    try:
        return names(value)
    except ValueError:
        raise BadInput(f"{keyword}: there is no {keyword} '{value}'. {suggest(str(value), names)}") from None


def _path(value: PathName | None) -> Path | None:
    return None if value is None else Path(value)


def measure_options(given: Keywords) -> MeasureOptions:
    known = Keywords.__annotations__
    for keyword in given:
        if keyword not in known:
            raise BadInput(f"there is no option '{keyword}'. {suggest(keyword, known)}")
    budget, tolerance, python = given.get("budget"), given.get("tolerance"), given.get("python")
    if tolerance is not None and not (isinstance(tolerance, int | float) and tolerance >= 0):
        raise BadInput(f"tolerance: {tolerance!r} is not a number of zero or more. Write it like 1e-6.")
    if not isinstance(python, str | None):
        raise BadInput(f'python: {python!r} is not text. Write it like "3.10", since the number 3.10 is 3.1.')
    return MeasureOptions(
        out=_path(given.get("out")),
        threshold=words(given.get("threshold")),
        check=given.get("check", False),
        check_memory=given.get("check_memory", False),
        strict=given.get("strict", False),
        basis=one_of(Basis, "basis", basis) if (basis := given.get("basis")) else None,
        accept=words(given.get("accept")),
        template=_path(given.get("template")),
        backend=one_of(BackendName, "backend", given.get("backend", "auto")),
        image=given.get("image"),
        python=python,
        packages=words(given.get("packages")),
        only=words(given.get("only")),
        budget=None if budget is None else text(budget),
        tolerance=tolerance,
        locks=_path(given.get("locks")),
        target=given.get("target"),
        build_arg=words(given.get("build_arg")),
        context=_path(given.get("context")),
        setup=one_of(Setup, "setup", setup) if (setup := given.get("setup")) else None,
        env=words(given.get("env")),
    )


def command_line(start: Sequence[str], *groups: MeasureOptions | BenchmarkOptions | ExecutorOptions) -> str:
    """The command that repeats a call of the API. It has no --out, which would continue the run instead."""
    line, end = ["bumpbench", *start], []
    for group in groups:
        for field in fields(group):
            value = getattr(group, field.name)
            if field.name == "out" or value == field.default:
                continue
            flag = FLAGS.get(field.name, "--" + field.name.replace("_", "-"))
            if field.name == "command":
                end = ["--", *value]
            elif value is True:
                line.append(flag)
            else:
                for word in words(value) or ():
                    line += [flag, word]
    return redacted_command([*line, *end])
