"""Nox sessions for any noxfile:

    from bumpbench.sessions import add_sessions

    add_sessions("bumpbench.toml")

This module needs only Nox and the standard library, so a checkout can load it before anything is installed.
"""

import itertools
import json
import sys
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import nox
import nox.registry

Install = Callable[[nox.Session], None]


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _combinations(path: Path) -> list[str]:
    """A name for each cell, in the order of `bumpbench plan`. A bad file gives none; running it says what is wrong."""
    try:
        data = path.read_bytes()
        document = tomllib.loads(data.decode(json.detect_encoding(data)), parse_float=str)
    except (OSError, ValueError):
        return []
    axes = [
        [
            ", ".join(f"{key}={item}" for key, item in _flat({axis: value} if not isinstance(value, dict) else value))
            for value in (values if isinstance(values, list) else [values])
        ]
        for axis, values in _flat(document.get("matrix", {}))
    ]
    return [", ".join(names) or "default" for names in itertools.islice(itertools.product(*axes), 1000)]


def _free_name(name: str) -> str:
    """The noxfile's own session of that name stays."""
    return f"bumpbench-{name}" if name in nox.registry.get() else name


def add_sessions(
    file: str | None = None, *, builds: str | Path | None = None, install: Install | None = None, default: bool = True
) -> None:
    """Add `matrix`, and a `build` session for each combination.

    `file` is what `nox -s matrix` runs when it is given none, and `builds` is the matrix file of the build sessions
    where that is another one. bumpbench runs in Nox's own interpreter unless `install` puts it into the session's.
    `default` says whether a bare `nox` runs `matrix`.
    """
    built = Path(builds or file or "bumpbench.toml")
    if not built.exists():
        built = next((Path(__file__).parent / "matrix/examples").glob(f"{built.name}.toml"), built)
    options: dict[str, Any] = {"reuse_venv": True} if install else {"venv_backend": "none"}

    def bumpbench(session: nox.Session, *arguments: str) -> None:
        if install:
            install(session)
        session.run("python" if install else sys.executable, "-P", "-m", "bumpbench", *arguments)

    @nox.session(name=_free_name("matrix"), default=default, **options)
    def matrix(session: nox.Session) -> None:
        """Build, measure and report: nox -s matrix -- [FILE] [OPTIONS]"""
        names_a_file = any(
            not word.startswith("-") and (number == 0 or word.endswith(".toml"))
            for number, word in enumerate(session.posargs)
        )
        bumpbench(session, "run", *([] if names_a_file or file is None else [file]), *session.posargs)

    if names := _combinations(built):

        @nox.session(name=_free_name("build"), default=False, **options)
        @nox.parametrize("number", [nox.param(number, id=name) for number, name in enumerate(names, 1)])
        def build(session: nox.Session, number: int) -> None:
            """Build this combination's environment."""
            bumpbench(session, "build", str(built), "--cell", str(number), *session.posargs)
