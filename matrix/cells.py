"""Expanding a matrix file into cells."""

import hashlib
import itertools
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from .axes import PLACES, Axes, Choice, Condition, check_python, check_variable, matches, normal_key, read_condition
from .conda import axis_spec, checked_spec, conda_name, overruled
from .cuda.stack import filled
from .dockerfiles import built_with, read_dockerfile
from .errors import BadInput, suggest
from .model import STACK, Archive, Cell, Param
from .pins import names_a_path
from .requirements import Wanted, exact_version, name_of, read_requirements
from .schema import ArchiveTable, ImageTable, MatrixFile, OverrideTable, as_text
from .text import missing

MAX_CELLS = 100_000


@dataclass(frozen=True)
class Override:
    when: Condition
    table: OverrideTable
    wanted: Wanted
    where: str


@contextmanager
def at(where: str) -> Iterator[None]:
    """Put the key in front of whatever is wrong with its value."""
    try:
        yield
    except (BadInput, ValueError) as error:
        raise BadInput(f"{where}: {error}") from None


def expand(file: MatrixFile, axes: Axes, folder: Path) -> tuple[Cell, ...]:
    """Every combination in the file's order, excluded ones included."""
    count = math.prod(len(choices) for choices in axes.values())
    if count > MAX_CELLS:
        raise BadInput(f"matrix: {count:,} combinations are more than the limit of {MAX_CELLS:,}. Split the matrix.")
    common = _common(file, folder)
    overrides = [_override(table, axes, folder, f"override {n}") for n, table in enumerate(file.override, 1)]
    excludes = [_exclude(table, axes, f"exclude {n}") for n, table in enumerate(file.exclude, 1)]
    keys = [normal_key(axis) for axis in axes]
    cells = []
    for choices in itertools.product(*axes.values()):
        written = {key: choice.label for key, choice in zip(keys, choices, strict=True)}
        for choice in choices:
            written.update(choice.written)
        cell = _chosen(common, dict(zip(axes, choices, strict=True)), folder)
        for override in overrides:
            if matches(override.when, written):
                _check_keeps_labels(override, written)
                cell = _overridden(cell, override)
        cell = _with_dockerfile(cell, choices, file.image, folder)
        reason = next((reason for condition, reason in excludes if matches(condition, written)), None)
        cells.append(replace(cell, status="excluded", reason=reason) if reason else cell)
    if (file.image.target or file.image.args or file.image.context) and not any(cell.dockerfile for cell in cells):
        raise BadInput("image: `target`, `args` and `context` are for a Dockerfile. Add `dockerfile`, or remove them.")
    for cell in {(cell.base, *cell.pins): cell for cell in cells}.values():
        if unknown := re.search(r"\{(.*?)\}", filled(cell.base, cell)):
            raise BadInput(
                f"image.base: no version is called '{unknown[1]}'. {suggest(unknown[1], ['python', *cell.pins])}"
            )
    return _with_distinct_ids(cells)


def _common(file: MatrixFile, folder: Path) -> Cell:
    with at("packages"):
        wanted = read_requirements(file.packages, folder)
    with at("build_constraints"):
        build_constraints = read_requirements(file.build_constraints, folder).packages
    python = wanted.pins.pop("python", file.python)
    with at("python"):
        check_python(python)
    with at("env"):
        for name in file.env:
            check_variable(name)
    with at("conda"):
        conda = tuple(map(checked_spec, file.conda))
    return Cell(
        id="default",
        axes={},
        python=python,
        pins=wanted.pins,
        packages=tuple(wanted.packages),
        constraints=tuple(wanted.constraints),
        options=tuple(wanted.options),
        sources=wanted.sources,
        build_constraints=tuple(build_constraints),
        as_of=file.as_of,
        env=file.env,
        base=file.image.base,
        apt=tuple(file.image.apt),
        steps=tuple(file.image.run),
        source=file.source,
        archives=tuple(_archive(table, folder, f"archive {n}") for n, table in enumerate(file.archive, 1)),
        allow=tuple(file.allow),
        conda=conda,
        channels=tuple(file.channels),
    )


def _with_dockerfile(cell: Cell, choices: Sequence[Choice], image: ImageTable, folder: Path) -> Cell:
    settings = {key: str(value) for choice in choices for key, value in choice.settings.items()}
    args = {name: filled(value, cell) for name, value in image.args.items()}
    args |= {key[4:]: value for key, value in settings.items() if key.startswith("arg.")}
    name = settings.get("dockerfile", image.dockerfile)
    with at("dockerfile"):
        if name is None:
            if any(key.startswith("arg.") for key in settings):
                raise BadInput("an `arg` axis needs one. Add it under [image].")
            return cell
        if cell.image or cell.interpreter or cell.conda or cell.apt or cell.steps:
            raise BadInput("it is built as written, so its cell takes no image, interpreter, conda, apt or run.")
        context = (folder / image.context).resolve() if image.context else None
        if context and not context.is_dir():
            raise BadInput(f"its context {context} is not a folder.")
        file = read_dockerfile((folder / os.path.expanduser(name)).resolve(), folder.resolve(), context)
        return replace(cell, dockerfile=built_with(file, image.target, args))


def _archive(table: ArchiveTable, folder: Path, where: str) -> Archive:
    if bool(table.path) == bool(table.url):
        raise BadInput(f"{where}: give either `path` or `url`.")
    path = (folder / os.path.expanduser(table.path or "")).resolve()
    if not path.exists():
        raise BadInput(f"{where}.path: {missing(path)}")
    return Archive(table.library, table.version, table.url or str(path), table.sha256, table.cuda)


def _override(table: OverrideTable, axes: Axes, folder: Path, where: str) -> Override:
    when = read_condition(table.when, axes, f"{where}.when")
    with at(where):
        for spec in table.conda:
            checked_spec(spec)
        read_requirements([*(entry for entry in table.force if entry not in STACK), *table.build_constraints], folder)
        if table.python:
            check_python(table.python)
        for name in table.env:
            check_variable(name)
        return Override(when, table, read_requirements(table.packages, folder), where)


def _exclude(table: Mapping[str, object], axes: Axes, where: str) -> tuple[Condition, str]:
    condition = read_condition({key: value for key, value in table.items() if key != "reason"}, axes, where)
    if not condition:
        raise BadInput(f"{where}: it names no axis, so it would exclude every cell. Add one, or remove it.")
    rule = ", ".join(f"{key} = {' or '.join(sorted(values))}" for key, values in condition.items())
    with at(f"{where}.reason"):
        return condition, as_text(table.get("reason") or f"the matrix file excludes {rule}")


def _chosen(common: Cell, choices: Mapping[str, Choice], folder: Path) -> Cell:
    pins, env = dict(common.pins), dict(common.env)
    params: dict[str, Param] = {}
    places: dict[str, str] = {}
    conda = []
    for choice in choices.values():
        for key, value in choice.settings.items():
            if key.startswith("param."):
                params[key[6:]] = value
            elif key.startswith("env."):
                env[key[4:]] = str(value)
            elif key.startswith("conda."):
                conda.append(axis_spec(key[6:], str(value)))
            elif not key.startswith("arg."):
                (places if key in PLACES else pins)[key] = str(value)
    for name, written in pins.items():
        if names_a_path(written):
            path = (folder / os.path.expanduser(written)).resolve()
            if not path.exists():
                raise BadInput(f"matrix.{name}: {missing(path)}")
            pins[name] = str(path)
    if "python" in pins and "python" in map(conda_name, (*common.conda, *conda)):  # the axis `python` decides
        conda = list(overruled(conda, [f"python={pins['python']}"]))
    interpreter = places.get("interpreter")
    if interpreter and "/" in interpreter:
        # Not resolved: a virtualenv's python is a link, and following it would leave the virtualenv.
        interpreter = str((folder / os.path.expanduser(interpreter)).absolute())
    axes = {axis: choice.label for axis, choice in choices.items()}
    return replace(
        common,
        id=cell_id(axes),
        axes=axes,
        python=pins.pop("python", common.python),
        pins=pins,
        env=env,
        params=params,
        image=places.get("image"),
        interpreter=interpreter,
        source=places.get("source", common.source),
        conda=overruled(common.conda, conda),
    )


def _check_keeps_labels(override: Override, written: Mapping[str, str]) -> None:
    """An override that changed what an axis says would make that cell's label false."""
    table = override.table
    settings = {"python": table.python, "source": table.source, **override.wanted.pins}
    settings |= {f"env.{name}": value for name, value in table.env.items()}
    settings |= {f"param.{name}": as_text(value) for name, value in table.params.items()}
    # A bare name in `force` takes the axis's version.
    settings |= {
        name_of(entry) or "": exact_version(entry) or entry for entry in table.force if re.search("[<>=@]", entry)
    }
    for key, value in settings.items():
        if value is not None and written.get(key, value) != value:
            raise BadInput(
                f"{override.where}: it sets {key} to {value} in a cell whose axis says {written[key]}. "
                "Narrow its `when`, or change the axis."
            )


def _overridden(cell: Cell, override: Override) -> Cell:
    table, wanted = override.table, override.wanted
    return replace(
        cell,
        python=table.python or wanted.pins.get("python", cell.python),
        pins={**cell.pins, **{name: version for name, version in wanted.pins.items() if name != "python"}},
        packages=(*cell.packages, *wanted.packages),
        constraints=(*cell.constraints, *wanted.constraints),
        force=(*cell.force, *table.force),
        options=(*cell.options, *wanted.options),
        sources={**cell.sources, **wanted.sources},
        build_constraints=(*cell.build_constraints, *table.build_constraints),
        env={**cell.env, **table.env},
        params={**cell.params, **table.params},
        base=table.base or cell.base,
        source=table.source or cell.source,
        allow=(*cell.allow, *table.allow),
        conda=(*cell.conda, *table.conda),
    )


def cell_id(axes: Mapping[str, str]) -> str:
    """A readable name that is safe as a file name."""
    words = "_".join(value if "=" in value[1:-1] else f"{axis}-{value}" for axis, value in axes.items())
    return re.sub(r"[^\w.]+", "-", words.replace(" ", "_"), flags=re.ASCII)[:120].strip("-.") or "default"


def _with_distinct_ids(cells: list[Cell]) -> tuple[Cell, ...]:
    seen = Counter(cell.id.lower() for cell in cells)
    return tuple(
        replace(cell, id=f"{cell.id}-{hashlib.sha256(repr(cell.axes).encode()).hexdigest()[:8]}")
        if seen[cell.id.lower()] > 1
        else cell
        for cell in cells
    )
