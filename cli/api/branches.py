"""What `pr` measures: the dependency change between a branch and its base."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from bumpbench.images.errors import CellError
from bumpbench.images.lock import Lock
from bumpbench.images.resolve.local_projects import source_files
from bumpbench.images.scratch import Scratch
from bumpbench.matrix.dockerfiles import is_dockerfile, with_build_options
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.identity import SYSTEM, identity
from bumpbench.matrix.model import Matrix
from bumpbench.matrix.requirements import split_extras
from bumpbench.matrix.selection import extra_packages, one_cell_matrix, unchecked_matrix
from bumpbench.matrix.sides import AXIS
from bumpbench.options import BenchmarkOptions, BranchOptions, MeasureOptions
from bumpbench.pulls.branch import check_choices, matrix_file, project_extras, read_frames
from bumpbench.pulls.change import Trees, with_project
from bumpbench.pulls.choice import Choosing, Compared, Move, joined
from bumpbench.pulls.ci_job import as_in_workflow, tested_pythons
from bumpbench.pulls.code import Code
from bumpbench.pulls.dependencies import usual_recipe
from bumpbench.pulls.dockerfiles import Branch
from bumpbench.pulls.git import find_base, usual_base
from bumpbench.pulls.image_cells import Choice, with_images
from bumpbench.pulls.needs import Needs, names_in, needs_of_tests
from bumpbench.pulls.pythons import named_python, project_python
from bumpbench.pulls.survey import check_nothing_was_missed, check_pins_are_measured, survey
from bumpbench.pulls.ways import Sides, Way, group_ways, moved_in_lock, other_ways, read_sides

from .branch_sides import installed_sides, with_base_code
from .inputs import check_installs, checked, given_variables, project_tools, read_benchmarks
from .project_cells import Resolved, leaving_out, runnable, workable


@dataclass(frozen=True)
class NoChange:
    reason: str


def _moves(found: Resolved) -> list[Move] | None:
    """The versions that differ. None if both sides install the same."""
    cells, moves, differ = found.matrix.cells, dict[Move, None](), False
    for place in range(0, len(cells), 2):
        old, new = found.locks[place : place + 2]
        if not (isinstance(old, Lock) and isinstance(new, Lock)):
            differ = True
            continue
        beside = ("env",) if old.image else (*SYSTEM, "env")
        differ |= old.key != new.key or identity(cells[place], beside) != identity(cells[place + 1], beside)
        before, after = ({"python": lock.python, **lock.all_versions} for lock in (old, new))
        for name in before | after:
            if before.get(name) != after.get(name):
                moves[Move(name, before.get(name, "none"), after.get(name, "none"))] = None
    return list(moves) if differ else None


def _with_mend(found: Resolved, changed: Sequence[str]) -> Matrix:
    """For an image that no engine is there to build. `changed` are the project's files, if they have changed too."""
    mend = f", or leave the image out with --file {changed[0]}" if changed else ""
    reason = f"the branch changes an image, which only the docker backend builds. Start a Docker engine{mend}"
    lacking = [isinstance(lock, CellError) and lock.status == "skipped" for lock in found.locks]
    cells = (
        replace(cell, status="skipped", reason=reason) if cell.dockerfile and lacks else cell
        for cell, lacks in zip(found.matrix.cells, lacking, strict=True)
    )
    return replace(found.matrix, cells=tuple(cells))


class PullRequest:
    """The project's own way of being installed is compared first. `Choosing` adds the branch's other changes."""

    def __init__(
        self, trees: Trees, branch: Branch, asked: BranchOptions, subject: BenchmarkOptions, given: MeasureOptions
    ) -> None:
        self.trees, self.branch, self.asked, self.subject, self.given = trees, branch, asked, subject, given
        here, self.tools = trees.new, project_tools()
        check_choices(here, asked.file or (), asked.extra or (), self.tools)
        self.changed = [os.path.relpath(path, here) for path in branch.changed]
        self.file = matrix_file(asked.matrix, [name for name in self.changed if not name.startswith("../")], here)
        self.frames = read_frames(trees, self.file, self._read_matrix, bool(given.python))
        self.benchmarks = read_benchmarks(subject, required=False) or list(self.frames.new.benchmarks)
        targets = [path for each in self.benchmarks if (path := Path(each.target)).is_relative_to(here)]
        self.code = Code(here, *([path.relative_to(here) for path in each] for each in (source_files(here), targets)))
        if not self.benchmarks and self.code.tests:  # the project's runner finds them
            self.benchmarks = read_benchmarks(replace(subject, tests=[here]))
        files = [path.resolve() for path in asked.file or ()]
        dockerfiles = [path for path in files if is_dockerfile(path.name)]
        self.images = Choice(dockerfiles, len(files) > len(dockerfiles), given.target, given.context)
        named = tuple(os.path.relpath(path, here) for path in files if path not in dockerfiles)
        extras = tuple(dict.fromkeys([*(asked.extra or ()), *project_extras(self.frames.new, here)]))
        self.own = Way("", named or usual_recipe(here), extras)
        self.read = cache(lambda way: read_sides(trees, way, self.needs, self.tools))

    def _read_matrix(self, file: Path | None) -> Matrix:
        given = self.given
        if file:
            return unchecked_matrix(str(file), given.python, given.packages, given.image)
        python = given.python or project_python(self.trees.new, tested_pythons(self.trees.root))
        return one_cell_matrix("pr", python, given.packages, given.image)

    @cached_property
    def needs(self) -> Needs:
        if self.asked.install or not any(each.tests for each in self.benchmarks):
            return Needs()
        return needs_of_tests(self.code, self.tools).sparing_none_of(names_in(extra_packages(self.given.packages)))

    @cached_property
    def own_sides(self) -> Sides:
        if self.asked.install:
            return installed_sides(self.asked.install, self.trees, self.branch.base, self.frames)
        return self.read(self.own)

    def _resolved(self, matrix: Matrix, sides: Sides) -> Resolved:
        """Once a Python has been chosen, every comparison has it."""
        trees, frames = self.trees, self.frames
        matrix = leaving_out(replace(matrix, benchmarks=tuple(self.benchmarks)), self.needs.spare)
        if self.asked.install and str(trees.new) not in sides.new.packages:
            matrix = leaving_out(matrix, (), [trees.old, trees.new])
        matrix = runnable(matrix, trees.new, [trees.old, trees.new])
        matrix = checked(with_base_code(matrix, trees) if trees.base_code and len(matrix.cells) > 1 else matrix)
        is_settled = self.asked.install or any(cell.dockerfile or cell.conda for cell in matrix.cells)
        pythons, is_named = () if is_settled else frames.pythons, bool(named_python(trees.new)[1])
        found = workable(matrix, pythons, is_named, self.needs.added, self.given.backend)
        if pythons and not found.errors:
            self.frames = frames.on(found.matrix.cells[0].python)
        return found

    def compare(self, way: Way, sides: Sides) -> Compared | None:
        matrix, names, given = self.frames.compared(self.trees, sides), way.name, self.given
        if way is self.own:
            matrix, names = with_images(matrix, self._own_names(), self.frames.new.cells, self.branch, self.images)
        if not matrix.cells:
            return None
        if any(cell.dockerfile for cell in matrix.cells):
            matrix = with_build_options(matrix, given.target, given.build_arg or (), given.context)
        read_benchmarks(self.subject, required=not self.benchmarks)
        found = self._resolved(matrix, sides)
        matrix = _with_mend(found, self.own.recipe if way is self.own and sides.asked else ())
        return None if (moves := _moves(found)) is None else Compared(matrix, names, moves)

    def _own_names(self) -> str:
        if self.asked.install:
            return "what --install installs"
        files = [name for name in self.own.recipe if (self.trees.new / name).exists()]
        files += [name for name in self.needs.files if name in self.changed]
        others = [self.file.name] if self.file else [named_python(self.trees.new)[0] or "the Python"]
        return ", ".join(files if files and self.own_sides.asked else others)

    @cached_property
    def _installed(self) -> set[str]:
        cells = (with_project(cell, self.own_sides.new, self.trees) for cell in self.frames.new.cells)
        cell = next((cell for cell in cells if cell.status == "ok" and not cell.dockerfile), None)
        (lock,) = self._resolved(replace(self.frames.new, cells=(cell,)), self.own_sides).locks if cell else [None]
        return set(lock.all_versions) if isinstance(lock, Lock) else names_in(self.own_sides.new.packages)

    def _is_installed(self, package: str) -> bool:
        return self.code.imports_from_outside(package) or package in self._installed

    def _is_used(self, package: str) -> bool:
        return self.code.may_import(package) or self._is_installed(package)

    def _check_the_command_follows(self, changed: tuple[str, ...]) -> None:
        """Before `pr` says that --install gives the same on both sides."""
        for way in (self.own, *other_ways(self.own, changed, self.trees, self.code, self.tools)):
            try:
                moved = [name for name, _ in self.read(way).asked if not way.is_aside and self._is_installed(name)]
            except BadInput:  # which may be why the command was given
                continue
            if moved:
                raise BadInput(
                    f"the branch changes {min(moved)} in {way.name or way.recipe[0]}, but --install gives the same on "
                    "both sides. Make it install that file into the active virtualenv, or leave --install out."
                )

    def _other_ways(self, changed: tuple[str, ...], choosing: Choosing) -> Iterator[Way]:
        asked, trees = self.asked, self.trees
        if asked.install or self.images.asks_for_images:
            return
        measured = {name for each in choosing.measured for name in each.names.split(", ")} - {*self.needs.files}
        own = replace(self.own, recipe=usual_recipe(trees.new)) if asked.file else self.own
        # A neighbour that the project installs is the working tree's on both sides, and so are its requirements.
        installed = {split_extras(each)[0] for each in self.own_sides.new.packages}
        outside = (name for name in self.changed if name.startswith("../"))
        changed += tuple(name for name in outside if os.path.normpath((trees.new / name).parent) in installed)
        for way in other_ways(own, changed, trees, self.code, self.tools):
            is_named = not asked.file or (way.old_extras and way.name.rpartition(" in ")[2] in self.own.recipe)
            if is_named and way.name not in measured:
                yield way
        locked = moved_in_lock(own, trees) if choosing.measured else None
        if not (asked.file or asked.extra) and (locked is None or choosing.counting(locked - choosing.moved)):
            yield from (way for way in group_ways(own, self.changed, trees) if way.extras[-1] not in self.needs.lists)

    def matrix(self) -> Matrix | NoChange:
        trees, branch = self.trees, self.branch
        found = survey(trees, branch, self.code, self.tools)
        choosing = Choosing(self.own_sides, self.read, self.compare, self._is_used)
        choosing.measured += filter(None, [self.compare(self.own, self.own_sides)])
        choosing.add(self._other_ways(found.changed, choosing))
        if not (self.asked.file or self.images.asks_for_images):
            if not choosing.measured:
                check_nothing_was_missed(found, trees, branch)
                if self.asked.install:
                    self._check_the_command_follows(found.changed)
            check_pins_are_measured(found, trees, branch, self.code, choosing, self._is_installed)
        left_out = [*found.elsewhere, *choosing.left_out]
        if choosing.measured:
            names = {name for each in choosing.measured for name in each.names.split(", ")}
            unmeasured = [each for each in (*found.unmeasured, *found.unreadable, *left_out) if each not in names]
            matrix = joined(choosing.measured, unmeasured)
            has_new_code = not trees.base_code and any(name.endswith(".py") for name in self.changed)
            entries = (as_in_workflow(each, trees.root, has_new_code) for each in matrix.benchmarks)
            return replace(matrix, benchmarks=tuple(entries))
        since = f"since {self.asked.base} ({branch.base.commit[:10]})"
        if left_out:
            return NoChange(
                f"Nothing to measure {since}: {', '.join(left_out)} changed, which is not what the benchmarks run on. "
                "--file or --extra measures it all the same."
            )
        if self.own_sides.asked:
            return NoChange(f"No dependency change {since}: both sides install the same packages for the benchmarks.")
        return NoChange(f"No dependency change {since}, so there is nothing to measure.")


@contextmanager
def branch_matrix(
    asked: BranchOptions, subject: BenchmarkOptions, given: MeasureOptions
) -> Iterator[Matrix | NoChange]:
    """The matrix to measure. Its old cells refer to a temporary copy of the base, which lasts until the block ends."""
    check_installs(given, "pr")
    if asked.install and (asked.file or asked.extra):
        raise BadInput("--install says what is installed, so it takes neither --file nor --extra. Put them in CMD.")
    given_variables(given)
    here = Path.cwd().resolve()
    asked = replace(asked, base=asked.base or usual_base(here))
    base = find_base(here, str(asked.base))
    with Scratch() as name:
        old_root, store = (Path(name).resolve() / each for each in ("base", "store"))
        old_root.mkdir()
        (base.check_out if asked.base_code else base.lay_out)(old_root)
        trees = Trees(here, old_root / here.relative_to(base.root), base.root, old_root, asked.base_code)
        try:
            found = PullRequest(trees, Branch(base, here, store), asked, subject, given).matrix()
        except BadInput as error:
            raise BadInput(str(error).replace(f"{old_root}/", f"{base.commit[:10]}:")) from None
        yield found


def only_the_old_side_failed(run: Path) -> bool:
    from bumpbench.reports.files import read_findings

    found = read_findings(run)
    failed = {each.cell for each in found.results if each.status == "failed"}
    failed |= {cell.id for cell in found.cells if cell.status in ("failed", "excluded")}
    return {cell.axes.get(AXIS) for cell in found.cells if cell.id in failed} == {"old"}
