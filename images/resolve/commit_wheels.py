"""Building a commit into a wheel, once."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bumpbench.images.cache import cached, digest, make_once
from bumpbench.images.errors import CellError
from bumpbench.matrix.model import Cell
from bumpbench.matrix.pins import CommitPin, pins_of

from .interpreters import version_of
from .repositories import SUBDIRECTORY, GitError, copy_of, git
from .uv import UvError, listed, uv


def has_commits(cell: Cell) -> bool:
    return any(isinstance(pin, CommitPin) for pin in pins_of(cell).values())


def with_wheels(cell: Cell, interpreter: str | None) -> Cell:
    """The cell with a wheel's path in place of each commit. Raises CellError."""
    if interpreter is None:
        raise CellError("skipped", f"building a commit needs Python {cell.python} on this machine. Install it")
    commits = {name: pin for name, pin in pins_of(cell).items() if isinstance(pin, CommitPin)}
    wheels = {name: str(_wheel(pin, interpreter, cell)) for name, pin in commits.items()}
    return replace(cell, pins={**cell.pins, **wheels})


def _wheel(pin: CommitPin, interpreter: str, cell: Cell) -> Path:
    url, _, inside = pin.repository.partition(SUBDIRECTORY)

    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=cached("scratch")) as scratch:
            tree = Path(scratch, "tree")
            _check_out(url, pin.commit, tree)
            if not any((tree / inside / file).is_file() for file in ("pyproject.toml", "setup.py")):
                where = f"in {inside}" if inside else "at its top"
                hint = f"Name the project's folder: --git 'URL{SUBDIRECTORY}DIR'"
                raise CellError("failed", f"the commit has no pyproject.toml or setup.py {where}. {hint}")
            options = [f"--python={interpreter}", f"--out-dir={folder}", "--no-sources", *cell.build_options]
            options += listed("--build-constraints", cell.build_constraints, Path(scratch))
            _build(tree / inside, options, git(tree, "show", "--no-patch", "--format=%cI"))

    key = digest(pin.commit, inside, version_of(interpreter), cell.build_constraints, cell.build_options)
    try:
        return next(make_once("wheels", key, build).glob("*.whl"))
    except GitError as error:
        raise CellError("failed", f"git cannot check it out: {error}") from None
    except UvError as error:
        reason = re.sub(r"^Failed to build `[^`]*`: ", "", error.reason)  # that is the scratch folder, which is gone
        raise CellError("failed", f"it does not build: {reason}", error.log) from None


def _check_out(url: str, commit: str, tree: Path) -> None:
    """A clone, since a project's version may come from its tags."""
    git(tree.parent, "clone", "--quiet", "--shared", "--no-checkout", str(copy_of(url)), tree.name)
    git(tree, "checkout", "--quiet", "--detach", commit)
    if (tree / ".gitmodules").exists():
        git(tree, "remote", "set-url", "origin", url)  # which a submodule's address may be relative to
        try:
            git(tree, "submodule", "update", "--quiet", "--init", "--recursive")
        except GitError:  # many hold only tests or documents, so the build is tried without
            return


def _build(project: Path, options: Sequence[str], date: str) -> None:
    """An old commit may not build with today's tools, so it is tried again with those of its day."""
    try:
        uv("build", "--wheel", *options, project)
    except UvError as error:
        try:
            uv("build", "--wheel", *options, f"--exclude-newer={date}", project)
        except UvError:
            raise error from None
