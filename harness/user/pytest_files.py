"""Recognising pytest-benchmark and pytest-codspeed tests by their text. The host uses this too."""

import os
import re
from typing import Dict, Iterator, List, Set

from .scratch import is_environment, is_run_folder

FIXTURES = ("benchmark", "codspeed_benchmark", "benchmark_weave")
DEFINITION = re.compile(r"^[ \t]*(?:async +)?def +(\w+)\((.*?)\)\s*(?:->[^:]*)?:", re.M | re.S)
MARKER = re.compile(r"""\bmark\.(codspeed_)?benchmark\b|\busefixtures\(.*["'](codspeed_)?benchmark["']""")
ADDED_MARKER = re.compile(r"""add_marker\(\s*(["']|[\w.]*mark\.)(codspeed_)?benchmark\b""")
USE = re.compile(r"@(codspeed_)?benchmark\b|\b(codspeed_)?benchmark(\(|\.pedantic\()")
ASV_FUNCTION = re.compile(r"\bdef +((time|timeraw|track|peakmem|mem)_|(Time|Timeraw|Track|PeakMem|Mem)[A-Z_])\w")
TEST_FILE = re.compile(r"(test_.*|.*_test|conftest)\.py$")
# The files that configure pytest, and what each must hold to count.
INI_FILES = {
    **dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), ""),
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:  # a broken link, say; importing the file reports it
        return ""


def upwards(folder: str) -> Iterator[str]:
    while folder != os.path.dirname(folder):
        yield folder
        folder = os.path.dirname(folder)


def _has(folder: str, name: str) -> bool:
    return os.path.isfile(os.path.join(folder, name))


def project_folder(path: str) -> str:
    """The folder that pytest is started in. It holds the ini file and every conftest.py that the tests need."""
    folders = list(upwards(path if os.path.isdir(path) else os.path.dirname(path)))
    configured = [
        folder
        for folder in folders
        for name, section in INI_FILES.items()
        if _has(folder, name) and section in _text(os.path.join(folder, name))
    ]
    projects = [
        folder for folder in folders if any(_has(folder, name) for name in ("pyproject.toml", "setup.py", "manage.py"))
    ]
    with_conftest = [folder for folder in reversed(folders) if _has(folder, "conftest.py") and folder != path]
    found = (*configured, *projects, *with_conftest, os.path.dirname(path))[0]
    return next((folder for folder in upwards(found) if not _has(folder, "__init__.py")), found)


def _python_files(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
    for folder, folders, files in os.walk(path):
        inner = [name for name in sorted(folders) if not name.startswith(".") and name not in ("build", "dist")]
        folders[:] = [
            name
            for name in inner
            if not is_environment(os.path.join(folder, name)) and not is_run_folder(os.path.join(folder, name))
        ]
        yield from (os.path.join(folder, name) for name in sorted(files) if name.endswith(".py") and name[0] != ".")


def _takers(text: str, fixtures: Set[str]) -> Set[str]:
    """The functions that take one of the fixtures."""
    if not any(name in text for name in fixtures):
        return set()
    return {name for name, listed in DEFINITION.findall(text) if fixtures & set(re.findall(r"\w+", listed))}


def _with_wrappers(text: str, fixtures: Set[str]) -> Set[str]:
    """Add the user's fixtures that are built on these."""
    more = _takers(text, fixtures) - fixtures if "fixture" in text else set()
    return _with_wrappers(text, fixtures | more) if more else fixtures


def _holds_tests(text: str, conftests: str) -> bool:
    if MARKER.search(text) or (ADDED_MARKER.search(conftests) and re.search(r"\bdef test", text)):
        return True
    takers = _takers(text, _with_wrappers(conftests + text, set(FIXTURES)))
    # The ini file may give tests other names.
    named_otherwise = takers and USE.search(text) and not ASV_FUNCTION.search(text)
    return bool(named_otherwise) or any(name.startswith("test") for name in takers)


def test_files(path: str) -> List[str]:
    """The file, or the files in the folder, that hold such tests."""
    texts = {file: _text(file) for file in _python_files(path) if os.path.basename(file) != "conftest.py"}
    conftests: Dict[str, str] = {}
    for folder in set(map(os.path.dirname, texts)):
        conftests[folder] = "\n".join(_text(os.path.join(above, "conftest.py")) for above in upwards(folder))
    found = {file for file, text in texts.items() if _holds_tests(text, conftests[os.path.dirname(file)])}
    if not found:
        return []
    # A test class may inherit its benchmarks from another file.
    modules = "|".join(re.escape(os.path.basename(file)[:-3]) for file in found)
    importer = re.compile(r"^(from|import) .*\b({})\b".format(modules), re.M)
    heirs = {file for file, text in texts.items() if TEST_FILE.match(os.path.basename(file)) and importer.search(text)}
    return sorted(found | heirs)


def ordinary_test_files(path: str) -> List[str]:
    """Those that may hold a suite's tests or fixtures. pytest's own settings decide which it collects."""
    return [file for file in _python_files(path) if file == path or "test" in os.path.basename(file)]


def may_hold_asv(file: str) -> bool:
    """Beside pytest's tests, only a file that defines an asv benchmark is imported as one."""
    return not TEST_FILE.match(os.path.basename(file)) and bool(ASV_FUNCTION.search(_text(file)))
