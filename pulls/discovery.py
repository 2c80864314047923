"""A project's benchmarks, and what they need."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from .code import Code
from .needs import Needs, completed, declared_lists
from .tools import Tools

ASV_FUNCTION = re.compile(r"^\s*(async )?def (time|timeraw|track|peakmem)_", re.MULTILINE)
FIXTURE = re.compile(r"def test\w*\([^)]*\b(codspeed_)?benchmark\b|\bmark\.(codspeed_)?benchmark\b")
PLUGINS = {"pytest-benchmark", "pytest-codspeed"}
SUITE_PATH = re.compile("bench|perf|asv", re.IGNORECASE)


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


def find_benchmarks(code: Code, tools: Tools) -> tuple[list[Path], Needs]:
    asv, tests = _asv_suites(code.texts), _pytest_suites(code.texts)
    paths = sorted(path for path in {*asv, *tests} if {*asv, *tests}.isdisjoint(path.parents))
    if not paths:
        return [], Needs()
    code = replace(code, targets=paths)
    # The list that has the plugin probably has what the tests' settings and fixtures need too.
    lists = declared_lists(code, tools) if tests else {}
    with_plugin = sorted((name for name in lists if PLUGINS & lists[name]), key=lambda name: len(lists[name]))
    return paths, completed(code, with_plugin[:1], code.imported_by(paths), tools)
