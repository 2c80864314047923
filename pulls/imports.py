"""The modules that benchmarks import, directly or through the project's own code."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .discovery import PACKAGE_OF

FROM = re.compile(r"^\s*from\s+(\.*\w+)|(?:importorskip|import_module|__import__)\(\s*.(\w+)", re.MULTILINE)
LISTED = re.compile(r"^\s*(?:from\s+(\.)\.*\s+)?import\s+\(?([\w.,\t ]+)", re.MULTILINE)


@dataclass(frozen=True)
class Imports:
    # The project's files that are reached, and the names of the modules that are none of its own.
    files: frozenset[Path]
    modules: frozenset[str]
    # Those of them that are surely imported. The project's code may import much else that never runs.
    direct: frozenset[str] = frozenset()

    def provided_by(self, packages: Iterable[str]) -> set[str]:
        """The modules that these packages may hold. It errs towards a match, since `serial` is in pyserial."""
        return {
            module
            for package in set(packages)
            for module in self.modules
            if module.replace("_", "-") in package or PACKAGE_OF.get(module) == package
        }


def _imported(path: Path, indented: bool = True) -> Iterator[str]:
    """A relative import keeps its dot."""
    text = path.read_text(encoding="utf-8", errors="replace")
    text = text if indented else re.sub(r"(?m)^[ \t].*", "", text)
    yield from map("".join, FROM.findall(text))
    for dot, listed in LISTED.findall(text):
        yield from (dot + name for name in re.findall(r"(?:^|,)\s*(\w+)", listed))


def _sure(names: Iterable[str], own: Mapping[str, Sequence[Path]]) -> set[str]:
    """Those modules, and what the project's modules among them import at their top level."""
    found, waiting = set[str](), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            stem = name.lstrip(".")
            files = (p for p in own.get(stem, ()) if p.match(f"{stem}.py") or p.match(f"{stem}/__init__.py"))
            waiting += [each for path in files for each in _imported(path, indented=False)]
    return found


def follow(starts: Sequence[Path], names: Iterable[str], sources: Sequence[Path], project: Path) -> Imports:
    """From some files and some modules. A module stands for every file or folder of its name among the sources."""
    own = defaultdict(list)
    for path in sources:
        for part in path.relative_to(project).with_suffix("").parts:
            own[part].append(path)
    files, modules = set(starts), set[str]()
    waiting = [*names, *(name for path in files for name in _imported(path))]
    direct = _sure(waiting, own)
    while waiting:
        name = waiting.pop()
        if name not in modules and name not in sys.stdlib_module_names:
            modules.add(name)
            fresh = set(own.get(name.lstrip("."), ())) - files
            files |= fresh
            waiting += [each for path in fresh for each in _imported(path)]
    # A file deeper in the project may be named after the package that it wraps.
    tops = {project, project / "src", *(path.parent for path in starts if not path.with_name("__init__.py").exists())}
    local = {name for name in modules for top in tops if {top / f"{name}.py", top / name / "__init__.py"} & files}
    local |= {name for name in modules if name.startswith(".")}
    return Imports(frozenset(files), *(frozenset(map(str.lower, some - local)) for some in (modules, modules & direct)))
