"""Two cells without a matrix file: the OLD and NEW of the command line."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from .axes import check_python
from .cells import at, cell_id
from .conda import with_python
from .dockerfiles import is_dockerfile, read_dockerfile
from .model import DEFAULT_BASE, RUNNING_PYTHON, Benchmark, Cell, Matrix
from .requirements import Wanted, name_of, read_requirements
from .secrets import redacted

AXIS, ROW = "side", "cell"


def split_requirements(text: str) -> list[str]:
    """``"numpy == 2.2.6 scipy>=1,<2"`` as a list; the name of a requirements or lock file becomes ``-r FILE``."""
    text = text.strip()
    if text.endswith((".txt", ".in", ".toml", ".lock")) and not re.search(r"(^|\s)-[rc]\s", text):
        return [f"-r {text}"]
    if ";" in text:  # a marker has spaces of its own
        return [text]
    tight = re.sub(r"\s*(===|[<>=!~]=|[<>@,])\s*", r"\1", text)
    return re.findall(
        r"(?:(?:-[rce]|--no-binary|--config-settings)\s+)?\S+", re.sub(r",(?=[A-Za-z])(?![^\[]*\])", " ", tight)
    )


def names_dockerfile(text: str) -> bool:
    """Packages have such names too, so the file must exist or be spelled with Docker's capital."""
    name = text.strip()
    return is_dockerfile(name) and (os.path.isfile(name) or bool(re.search("Dockerfile|Containerfile", name)))


def side(name: str, text: str | Wanted, common: Sequence[str], python: str | None, base: str | None) -> Cell:
    if isinstance(text, str) and names_dockerfile(text):
        with at(name.upper()):
            file = read_dockerfile(Path(text.strip()).resolve(), Path.cwd().resolve())
        return replace(side(name, "", common, python, base), dockerfile=file)
    with at(name.upper()):
        own = text if isinstance(text, Wanted) else read_requirements(split_requirements(text), Path.cwd())
    with at("--with"):
        shared = read_requirements(common, Path.cwd())
    named = {name_of(entry) for entry in own.packages} - {None}
    pins = {**shared.pins, **own.pins}
    pins_python = pins.pop("python", None)
    version = pins_python or python or RUNNING_PYTHON
    with at("python"):
        check_python(version)
    return Cell(
        id=name,
        axes={AXIS: name},
        python=version,
        pins=pins,
        packages=(*own.packages, *(entry for entry in shared.packages if name_of(entry) not in named)),
        constraints=(*own.constraints, *shared.constraints),
        base=base or DEFAULT_BASE,
        force=tuple(own.force),
        options=(*own.options, *shared.options),
        sources={**shared.sources, **own.sources},
        conda=with_python(own.conda, pins_python or python),
        channels=tuple(own.channels),
        env=own.variables,
    )


def two_sides(
    old: str,
    new: str,
    benchmarks: Sequence[Benchmark],
    python: str | None = None,
    packages: Sequence[str] = (),
    base: str | None = None,
    read: Callable[[str], str | Wanted] = str,
) -> Matrix:
    """A matrix of two cells. `read` turns a side that names a lock or a project file into its requirements."""
    return Matrix(
        title=redacted(f"{old} → {new}"),
        origin="compare",
        axes={AXIS: ("old", "new")},
        cells=(side("old", read(old), packages, python, base), side("new", read(new), packages, python, base)),
        benchmarks=tuple(benchmarks),
        compare_axis=AXIS,
    )


def in_row(row: str | None, old: Cell, new: Cell) -> list[Cell]:
    """The two cells as the sides of one comparison. `row` tells it from the others, if there are any."""
    both = [{**({ROW: row} if row else {}), AXIS: side} for side in ("old", "new")]
    return [
        replace(cell, id=cell_id(axes).replace(f"{AXIS}-", ""), axes=axes)
        for cell, axes in zip((old, new), both, strict=True)
    ]
