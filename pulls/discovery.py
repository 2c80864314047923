"""A project's benchmarks, and the extras and packages that they need."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from bumpbench.matrix.development_tools import BESIDE_TESTS
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import with_marker
from bumpbench.matrix.requirements import name_of

from .dependencies import read_file
from .formats.registry import format_by_name
from .formats.requirements import Requirements
from .projects import is_package, read_project

ASV_FUNCTION = re.compile(r"^\s*(async )?def (time|timeraw|track|peakmem)_", re.MULTILINE)
FIXTURE = re.compile(r"def test\w*\([^)]*\b(codspeed_)?benchmark\b|\bmark\.(codspeed_)?benchmark\b")
IMPORT = re.compile(r"^\s*(?:import (\w+)|from (\w+)[\w.]* import )|importorskip\(.(\w+)", re.MULTILINE)
PLUGINS = {"pytest-benchmark", "pytest-codspeed"}
SUITE_PATH = re.compile("bench|perf|asv", re.IGNORECASE)
# Well-known packages whose module has another name.
PACKAGE_OF = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "pil": "pillow",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


@dataclass(frozen=True)
class Suites:
    # Files and folders, relative to the project.
    paths: tuple[Path, ...]
    extras: tuple[str, ...]
    packages: tuple[str, ...]


def _asv_suites(texts: Mapping[Path, str]) -> list[Path]:
    """The files and packages that hold asv's functions."""
    suites = []
    for path, text in texts.items():
        if ASV_FUNCTION.search(text) and SUITE_PATH.search(str(path)):
            # A suite's modules import each other, so take the outermost package whose path looks like a suite's.
            packages = [each for each in path.parents if each / "__init__.py" in texts and SUITE_PATH.search(str(each))]
            suites.append(packages[-1] if packages else path)
    return list(dict.fromkeys(suites))


def _pytest_suites(texts: Mapping[Path, str]) -> list[Path]:
    """Folders of benchmarks. Among ordinary tests, only the files that have one."""
    files = [path for path, text in texts.items() if FIXTURE.search(text)]
    places = {path.parent if SUITE_PATH.search(str(path.parent)) else path for path in files}
    return sorted(path for path in places if places.isdisjoint(path.parents))


def imported_by(texts: Mapping[Path, str], suites: Sequence[Path], with_conftest: bool) -> set[str]:
    """The packages that the suites seem to import."""
    files = [path for path in texts if any(map(path.is_relative_to, suites))]
    if with_conftest:
        files += [folder / "conftest.py" for suite in suites for folder in suite.parents]
    modules = {"".join(found).lower() for path in files for found in IMPORT.findall(texts.get(path, ""))}
    return {PACKAGE_OF.get(module, module.replace("_", "-")) for module in modules}


def without_version(entries: Iterable[str]) -> Iterator[str]:
    """The project's own files hold the versions, and a branch may change those."""
    for entry in entries:
        try:
            need = Requirement(entry)
        except InvalidRequirement:
            continue
        extras = f"[{','.join(sorted(need.extras))}]" if need.extras else ""
        yield entry if need.url else with_marker(need.name + extras, str(need.marker or ""))


def python_texts(here: Path, files: Iterable[Path]) -> dict[Path, str]:
    return {path: (here / path).read_text(encoding="utf-8", errors="replace") for path in files if path.suffix == ".py"}


def with_imported(here: Path, files: Sequence[Path], found: Suites, imported: Collection[str]) -> Suites:
    """Add those of the imported packages that the project declares and would not install."""
    project = read_project(here)
    offered_extras = project.extras if project and is_package(here) else {}
    lists = [*project.groups.values(), *project.extras.values()] if project else []
    has = [*(project.dependencies if project else ())]
    has += [each for name in found.extras if project for each in {**project.groups, **project.extras}.get(name, ())]
    extras, packages = list(found.extras), list(found.packages)
    for name in sorted(set(imported) - set(map(name_of, has))):
        having = [extra for extra, entries in offered_extras.items() if name in map(name_of, entries)]
        if name in map(name_of, packages) or any(extra in extras for extra in having):
            continue
        if having:
            extras.append(min(having, key=lambda extra: len(offered_extras[extra])))
        else:
            packages += without_version(_declared_as(name, lists, here, files)[:1])
    return Suites(found.paths, tuple(extras), tuple(dict.fromkeys(packages)))


def find_suites(here: Path, sources: Iterable[Path]) -> Suites:
    files = [path.relative_to(here) for path in sources]
    texts = python_texts(here, files)
    asv, tests = _asv_suites(texts), _pytest_suites(texts)
    project = read_project(here)
    lists = [*project.groups.values(), *project.extras.values()] if project else []
    imported = imported_by(texts, [*asv, *tests], bool(tests))
    lacking = imported - set(map(name_of, project.dependencies if project else ()))
    packages = ["asv-runner"] if "asv-runner" in lacking else []
    if tests:
        # The list that has the plugin probably has what the tests' settings and fixtures need too.
        with_plugin = [entries for entries in lists if not PLUGINS.isdisjoint(map(name_of, entries))]
        shortest = min(with_plugin, key=len, default=())
        packages += without_version(each for each in shortest if not BESIDE_TESTS.fullmatch(name_of(each) or ""))
    paths = {*asv, *tests}
    outermost = sorted(path for path in paths if paths.isdisjoint(path.parents))
    return with_imported(here, files, Suites(tuple(outermost), (), tuple(packages)), imported)


def _declared_as(name: str, lists: Iterable[Sequence[str]], here: Path, files: Sequence[Path]) -> list[str]:
    """Only a package that the project declares is added, since a module's name may be anyone's on the index."""
    entries = [entry for entries in lists for entry in entries]
    for path in files:
        if isinstance(format_by_name(str(path)), Requirements):
            with suppress(BadInput):
                entries += read_file(here / path).packages
    return [entry for entry in entries if name_of(entry) == name]
