"""The sides of a branch that are not read from its files: what --install installs, and the base's own code."""

import shutil
from dataclasses import replace
from pathlib import Path

from bumpbench.images.resolve.installed import filled_virtualenv, installed_in, run_install
from bumpbench.images.resolve.interpreters import find_python
from bumpbench.images.resolve.local_projects import source_files
from bumpbench.images.scratch import Scratch
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Matrix
from bumpbench.matrix.requirements import Wanted
from bumpbench.matrix.sides import AXIS
from bumpbench.matrix.wheels import code_wheel
from bumpbench.pulls.branch import Frames
from bumpbench.pulls.change import Trees
from bumpbench.pulls.git import Base
from bumpbench.pulls.projects import source_folder
from bumpbench.pulls.ways import Sides

BASE_CODE_NOTE = "The old side runs the base's code, so a change may come from the code as well as from a dependency."


def _copy_working_tree(base: Base, copy: Path) -> None:
    """As a clone, since a command may ask git for the project's version."""
    Base(base.root, "HEAD").check_out(copy)
    for file in source_files(copy):
        file.unlink()
    for file in source_files(base.root):
        target = copy / file.relative_to(base.root)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, target)


def installed_sides(command: str, trees: Trees, base: Base, frames: Frames) -> Sides:
    """The command runs in a copy of each side's repository."""

    def installed(side: str, root: Path, project: Path, python: str) -> Wanted:
        if not (interpreter := find_python(python)):
            raise BadInput(f"--install needs Python {python}, which is not here. Install it, or give --python.")
        with Scratch() as scratch:
            copy, venv = (Path(scratch).resolve() / name for name in ("project", "venv"))
            copy.mkdir()
            base.check_out(copy) if side == "old" else _copy_working_tree(base, copy)
            folder = copy / project.relative_to(root)
            run_install(command, folder, interpreter, venv, side)
            return installed_in(filled_virtualenv(venv, folder), interpreter, copy, root, project)

    new = installed("new", trees.root, trees.new, frames.new.cells[0].python)
    return Sides(trees.in_present(installed("old", trees.old_root, trees.old, frames.old.cells[0].python)), new)


def with_base_code(matrix: Matrix, trees: Trees) -> Matrix:
    """Where the project is not installed, each side gets its modules as a wheel."""
    if any(cell.dockerfile for cell in matrix.cells):
        raise BadInput("--base-code does not work with a Dockerfile. Compare two checkouts with `compare`.")
    matrix, source = replace(matrix, notes=(*matrix.notes, BASE_CODE_NOTE)), str(source_folder(trees.new))
    if any(entry.partition("[")[0] == str(trees.new) for cell in matrix.cells for entry in cell.packages):
        return matrix
    if any(each.kind == "command" for each in matrix.benchmarks):
        raise BadInput(
            "--base-code: a command would run the working tree's files on both sides. "
            "Add a [build-system] to the project, or use -b."
        )
    targets = [Path(each.target) for each in matrix.benchmarks if each.is_apart]
    apart = [path.relative_to(trees.new) for path in targets if path.is_relative_to(trees.new)]
    wheels = {}
    for side, tree in (("old", trees.old), ("new", trees.new)):
        files = [file for file in source_files(tree) if not any(file.is_relative_to(tree / each) for each in apart)]
        wheels[side] = str(code_wheel(trees.old_root.parent / side, source_folder(tree), files))
    return replace(
        matrix,
        cells=tuple(replace(cell, packages=(*cell.packages, wheels[cell.axes[AXIS]])) for cell in matrix.cells),
        benchmarks=tuple(replace(each, imports=None) if each.imports == source else each for each in matrix.benchmarks),
    )
