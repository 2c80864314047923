"""Which of a project's dependency files and images its benchmarks run on. In doubt, they do."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bumpbench.matrix.conda import conda_name
from bumpbench.matrix.development_tools import is_development_tool
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Benchmark, Cell, Dockerfile
from bumpbench.matrix.requirements import Wanted, exact_version, name_of, split_extras

from .change import Trees
from .dependencies import read_file, read_recipe
from .dockerfiles import PYTHON_STACK, is_for_another_language
from .formats.registry import format_by_name
from .formats.requirements import Requirements
from .imports import Imports, follow
from .projects import choices, declared, read_toml

# A folder with one of these holds a program in another language.
OTHER_PROJECTS = ("package.json", "go.mod", "Cargo.toml", "pom.xml", "build.gradle", "Gemfile", "composer.json")
BUILDS_RUST = re.compile(r"maturin|setuptools.rust|\bcargo\b|pyo3|cdylib")


def _entries(wanted: Wanted | Cell, trees: Trees) -> set[tuple[str | None, str]]:
    """Each with its package's name. A path has none."""
    return {
        *((name_of(each), trees.present(each)) for each in (*wanted.packages, *wanted.constraints, *wanted.force)),
        *((conda_name(spec), spec) for spec in wanted.conda),
        *wanted.pins.items(),
    }


def differences(old: Wanted | Cell, new: Wanted | Cell, trees: Trees) -> set[tuple[str, str]]:
    """The entries that only one side has, each with its package's name."""
    return {(package, entry) for package, entry in _entries(old, trees) ^ _entries(new, trees) if package}


def pinned_by(cells: Iterable[Cell]) -> set[str]:
    entries = (each for cell in cells for each in (*cell.packages, *cell.constraints))
    return {name for each in entries if exact_version(each.partition(";")[0]) and (name := name_of(each))}


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


@dataclass
class Use:
    trees: Trees
    # The project's files.
    sources: Sequence[Path]
    benchmarks: Sequence[Benchmark]
    # The modules that built-in benchmarks may import.
    frameworks: Collection[str]
    # The cells that the project's usual files and its matrix file make.
    cells: Sequence[Cell]
    # The names of all packages that those install. None if they cannot be resolved.
    resolve: Callable[[], Collection[str] | None]

    @cached_property
    def _installed(self) -> Collection[str] | None:
        return self.resolve()

    @cached_property
    def _asked(self) -> list[str]:
        return [entry for cell in self.cells for entry in (*cell.packages, *cell.conda)]

    @cached_property
    def _pinned(self) -> set[str]:
        return pinned_by(self.cells)

    @cached_property
    def imports(self) -> Imports:
        code = [path for path in self.sources if path.suffix == ".py"]
        starts, names = set[Path](), list[str]()
        for each in self.benchmarks:
            if each.kind == "file":
                target = Path(each.target)
                starts |= set(target.rglob("*.py")) if target.is_dir() else {target}
                starts |= {path for path in code if path.name == "conftest.py" and target.is_relative_to(path.parent)}
            else:
                names += self.frameworks if each.kind == "builtin" else re.findall(r"\w{3,}", each.target)
        if not self.benchmarks or any(each.kind != "file" for each in self.benchmarks):
            # What they run cannot be seen, so start from the top folder's modules and from all packages.
            starts |= {path for path in code if path.parent == self.trees.new or path.name == "__init__.py"}
        return follow([path for path in starts if path.is_file()], names, code, self.trees.new)

    def reaches(self, folder: Path) -> bool:
        """Whether it is the project's top folder, or holds a benchmark, code that one imports, or a local package."""
        if self.trees.new.is_relative_to(folder):
            return True
        local = (Path(split_extras(entry)[0]) for entry in self._asked if entry.startswith("/"))
        return any(path.is_relative_to(folder) for path in (*self.imports.files, *local))

    @cached_property
    def _unexplained(self) -> set[str]:
        """The sure imports that no installed or declared package seems to hold. Any package may hold them."""
        if any(each.kind != "file" for each in self.benchmarks):
            return set()
        modules = {name for name in self.imports.direct if not is_development_tool(name.strip("_").replace("_", "-"))}
        project = read_toml(self.trees.new / "pyproject.toml")
        known = filter(None, map(name_of, (*self._asked, *declared(project, choices(project)))))
        modules -= {"bumpbench", *self.imports.provided_by([*self._pinned, *known])}
        return modules and modules - self.imports.provided_by(self._installed or ())

    def runs(self, packages: Iterable[str | None]) -> set[str]:
        """Those that the benchmarks import or the project installs, and those that may hold an unexplained import."""
        names = set(filter(None, packages))
        unexplained = names and self._unexplained - self.imports.provided_by(names)
        return {
            name
            for name in names
            if self.imports.provided_by([name])
            or (unexplained and not is_development_tool(name))
            or (name in self._installed if self._installed is not None else not is_development_tool(name))
        }

    def can_do_without(self, package: str) -> bool:
        """Whether the project does not install it, and the benchmarks do not surely import it."""
        modules = self.imports.provided_by([package])
        is_absent = self._installed is not None and package not in self._installed
        return is_absent and self.imports.direct.isdisjoint(modules or self._unexplained)

    def is_apart(self, folder: Path) -> bool:
        """Whether the project has its own dependencies, and the benchmarks seem to need nothing from that folder."""
        return bool(self._asked) and not self.reaches(folder)

    def may_build(self, crate: Path) -> bool:
        """Whether a folder of Rust code may become a module that the benchmarks import."""
        folders = [each for each in (crate, *crate.parents) if each.is_relative_to(self.trees.new)]
        settings = (_text(folder / name) for folder in folders for name in ("pyproject.toml", "setup.py"))
        return not self.is_apart(crate) or any(map(BUILDS_RUST.search, (*settings, _text(crate / "Cargo.toml"))))

    def _has_no_other_source(self) -> bool:
        """Whether the project asks for nothing, and none of its requirements files explains an import."""
        if self._asked or any(each.kind != "file" for each in self.benchmarks):
            return not self._asked
        listed: list[str] = []
        for path in self.sources:
            if isinstance(format_by_name(str(path.relative_to(self.trees.new))), Requirements):
                with suppress(BadInput):
                    listed += filter(None, map(name_of, read_file(path, (), self.trees.new).packages))
        return bool(self.imports.modules - self.imports.provided_by(listed))

    def is_elsewhere(self, name: str) -> bool:
        """Whether a changed file changes only dependencies of something else, such as the project's manual."""
        if self.reaches((self.trees.new / name).parent):
            return False
        try:
            old, new = (read_recipe(tree, (name,), ()) for tree in (self.trees.old, self.trees.new))
        except BadInput:  # such as a test's damaged sample, so go by the packages that it mentions
            text = _text(self.trees.old / name) + "\n" + _text(self.trees.new / name)
            is_imported = self.imports.provided_by(filter(None, map(name_of, re.findall(r"[\w.-]+", text))))
            versioned = map(name_of, re.findall(r"([\w.-]+) ?[<>=~]=", text))
            return bool(self._asked) and not is_imported and not self.runs(versioned)
        before, after = (_entries(side, self.trees) for side in (old, new))
        own = {each for cell in self.cells for each in (*cell.packages, *cell.constraints, *cell.conda)}
        is_included = after and {entry for _, entry in after} <= own
        if before == after or is_included or (new.conda and not self._asked) or self._has_no_other_source():
            return False
        if self._asked and not (self.trees.new / name).exists():  # the project does without it
            return True
        # Where the project pins a package itself, that pin is what the benchmarks get.
        moved = {package for package, _ in before ^ after if package} - self._pinned
        offered = self.imports.provided_by(filter(None, map(name_of, new.packages)))
        if self.imports.provided_by([*moved, *map(conda_name, new.conda)]) or (new.conda and offered):
            return False
        if not moved and offered <= self.imports.provided_by(self._pinned):
            return True
        installed = self._installed
        return installed is not None and not self.runs(moved) and offered <= self.imports.provided_by(installed)

    def runs_in(self, file: Dockerfile) -> bool:
        """Whether the benchmarks may be meant to run in that image."""
        if is_for_another_language(file.text):
            return False
        context = Path(file.context)
        builds_another = not self.reaches(context) and any((context / name).exists() for name in OTHER_PROJECTS)
        is_for_editors = ".devcontainer" in Path(file.path).parts
        return not (builds_another or is_for_editors) or bool(PYTHON_STACK.search(file.text))
