"""A project's ordinary tests, and the extras and packages that they need."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import name_of

from .dependencies import choices, read_file, usual_recipe
from .discovery import Suites, imported_by, python_texts, with_imported, without_version
from .formats.registry import ENVIRONMENTS, format_by_name
from .formats.requirements import Requirements
from .projects import read_project

TEST_FILE = re.compile(r"(test.*|.*_test)\.py")
TEST_FUNCTION = re.compile(r"^\s*(async )?def test", re.MULTILINE)
TEST_FOLDER = re.compile(r"_?(unit_?)?test(s|ing|_?suite)?")
# Tests in these folders are not of the project's own code.
ASIDE = re.compile(r"docs?|examples?|samples?|demos?|scripts|tools|_?vendor(ed)?|third_?party|bench(marks?)?|\..*")
# The name of an extra or a group, and the path of a requirements file, that is meant for the tests.
TEST_CHOICE = re.compile(r"(unit-?|py)?test(s|ing)?")
TEST_LIST = re.compile(r"(\b|_)test(s|ing)?(\b|_)")
DEVELOPMENT_LIST = re.compile(r"(\b|_)dev(el|elop|elopment)?(\b|_)")
# What a list of development packages holds that no test needs: linters, and tools for types, documents and releases.
TOOLS = re.compile(
    r"(py)?(lint|flakes|codestyle|docstyle|upgrade|right|type)|basedpyright|pyre-check|pyrefly|ty|mypy|ruff|black|isort"
    r"|yapf|auto(pep8|flake)|bandit|safety|pip-audit|codespell|vulture|deptry|interrogate|pre-commit.*|prek|flake8.*"
    r"|pylint-.*|types-.*|.*-stubs|sphinx.*|.*-sphinx.*|mkdocs.*|furo|myst-.*|pdoc3?|towncrier|twine|build|wheel"
    r"|bump2?-?(my-)?version|tbump|commitizen|python-semantic-release|check-manifest|pip-tools|poetry|hatch|pdm|uv"
    r"|(tox|nox)(-.*)?|ipython|ipdb|ipykernel|jupyter(lab)?|notebook|coveralls|codecov"
    r"|pytest-(flake8|black|isort|mypy|pylint|ruff)"
)


def _test_files(texts: Mapping[Path, str]) -> list[Path]:
    """Those in folders of tests and at the top, if there are such folders. `testing.py` proves little by its name."""
    files = [path for path, text in texts.items() if TEST_FILE.fullmatch(path.name) and TEST_FUNCTION.search(text)]
    own = [path for path in files if len(path.parts) == 1 or not ASIDE.fullmatch(path.parts[0])]
    in_folders = [path for path in own if any(map(TEST_FOLDER.fullmatch, path.parent.parts))]
    at_top = [path for path in own if len(path.parts) == 1 and path.match("test_*")]
    return [*in_folders, *at_top] if in_folders else own


def _lists(here: Path, files: Sequence[Path]) -> Iterator[tuple[str, Sequence[str]]]:
    """Each list of packages that the project keeps, with its name or its path."""
    project = read_project(here)
    if project:
        yield from (*project.groups.items(), *project.extras.items())
    for path in files:
        is_near = len(path.parts) <= 2 and not ASIDE.fullmatch(path.parts[0])
        if is_near and isinstance(format_by_name(str(path)), Requirements):
            with suppress(BadInput):
                yield str(path), read_file(here / path, folder=here).packages
    for tool in ENVIRONMENTS:
        with suppress(BadInput):
            if settings := tool.settings_file(here):
                yield tool.tool, tool.read(settings, tool.choices(settings)[:1]).packages


def _test_packages(here: Path, files: Sequence[Path]) -> list[str]:
    """From the list that is most likely meant for the tests."""
    ranked = []
    for name, entries in _lists(here, files):
        needed = [each for each in entries if (package := name_of(each)) and not TOOLS.fullmatch(package)]
        has_pytest = any(str(name_of(each)).startswith("pytest") for each in needed)
        signs = has_pytest, bool(TEST_LIST.search(name)), bool(DEVELOPMENT_LIST.search(name))
        if needed and any(signs):
            ranked.append((signs, -len(needed), needed))
    best = max(ranked)[2] if ranked else []
    # A lock holds the versions, and each side has its own.
    return list(without_version(best)) if any("lock" in name for name in usual_recipe(here)) else best


def _test_choices(here: Path) -> list[str]:
    with suppress(BadInput):  # a setup.py that does not run here
        return [name for name in dict.fromkeys(choices(here)) if TEST_CHOICE.fullmatch(name.lower())]
    return []


def find_tests(here: Path, sources: Iterable[Path], named: Sequence[Path] = ()) -> Suites:
    """`paths` is the one file or folder that holds all tests, or nothing. `named` paths are taken in its place.

    `extras` are names for --extra, so they may be groups. pytest is added to any cell that has tests to run.
    """
    files = [path.relative_to(here) for path in sources]
    texts = python_texts(here, files)
    tests = list(named) or _test_files(texts)
    if not tests:
        return Suites((), (), ())
    is_lone_file = len(tests) == 1 and tests[0].parent == Path()
    paths = tuple(tests) if named or is_lone_file else (Path(os.path.commonpath([each.parent for each in tests])),)
    extras = _test_choices(here)
    found = Suites(paths, tuple(extras), () if extras else tuple(_test_packages(here, files)))
    imported = imported_by(texts, tests, with_conftest=True)
    return with_imported(here, files, found, [name for name in imported if not TOOLS.fullmatch(name)])
