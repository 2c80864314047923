"""Keeping a project's checkout, which pytest puts first on the path, from hiding the version that is being compared."""

import contextlib
import filecmp
import hashlib
import marshal
import os
import re
import sys
import tempfile
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, Dict, Optional, Sequence

from ..protocol import Refusal
from .pytest_files import upwards
from .scratch import is_within

TESTS = re.compile(r"(conftest|_?tests?|_?bench(es|marks?)?|perf|(test|bench)_.*|.*_tests?)$")


def _dotted(file: str) -> Dict[str, str]:
    """The names that pytest imports for a file in a package, outermost first, and the folder that each is found in."""
    folder, parts = os.path.dirname(file), [os.path.splitext(os.path.basename(file))[0]]
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, name = os.path.split(folder)
        parts.insert(0, name)
    return {".".join(parts[: depth + 1]): os.path.join(folder, *parts[:depth]) for depth in range(len(parts))}


def keep_rewritten_modules() -> None:
    """pytest compiles each test and plugin anew, since a cell writes no bytecode. This keeps the result."""
    from _pytest.assertion import rewrite

    original = rewrite._rewrite_test

    def cached(file: Any, config: Any) -> Any:
        with open(str(file), "rb") as source:
            key = hashlib.sha256(os.fsencode(str(file)) + source.read()).hexdigest()
        path = os.path.join(os.environ["BUMPBENCH_SCRATCH"], key)
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as kept:
            return None, marshal.loads(kept.read())
        stamp, code = original(file, config)
        with tempfile.NamedTemporaryFile(dir=os.path.dirname(path), delete=False) as draft:
            draft.write(marshal.dumps(code))
        os.rename(draft.name, path)
        return stamp, code

    if sys.dont_write_bytecode and os.environ.get("BUMPBENCH_SCRATCH"):
        rewrite._rewrite_test = cached  # type: ignore[assignment]


def _is_copy(installed: str, own: str) -> bool:
    if not os.path.isdir(installed):
        return os.path.isfile(own) and filecmp.cmp(installed, own, shallow=False)
    names = (name for name in os.listdir(installed) if name != "__pycache__")
    return all(_is_copy(os.path.join(installed, name), os.path.join(own, name)) for name in names)


def hides_installed_code(folders: Sequence[str]) -> bool:
    """Whether a module in these folders is also installed, with a file that is not the same here."""
    for folder in filter(os.path.isdir, folders):
        for name in os.listdir(folder):
            module = name[:-3] if name.endswith(".py") else name
            found = PathFinder.find_spec(module) if module.isidentifier() and not TESTS.match(module) else None
            if found and found.has_location and found.origin and PathFinder.find_spec(module, [folder]):
                installed = os.path.dirname(found.origin) if found.submodule_search_locations else found.origin
                if not _is_copy(installed, os.path.join(folder, name)):
                    return True
    return False


class InstalledFirst:
    """A module that is both installed and in the checkout comes from the installation, unless it is a test."""

    def __init__(self, checkouts: Sequence[str], files: Sequence[str]) -> None:
        self.checkouts = checkouts
        self.installed = list(sys.path)
        # Tests may lie inside the package. Both sides then run the checkout's tests on the installed package.
        self.tests: Dict[str, str] = {}
        self.lies_in_installed_package = False
        conftests = {os.path.join(folder, "conftest.py") for file in files for folder in upwards(os.path.dirname(file))}
        for file in filter(os.path.exists, (*files, *filter(self._in_checkout, conftests))):
            names = _dotted(file)
            for name, folder in names.items():
                if name == list(names)[-1] or any(map(TESTS.match, name.split("."))):
                    self.tests[name] = folder
                elif "." not in name and PathFinder.find_spec(name, self.installed):
                    self.lies_in_installed_package = True

    def _in_checkout(self, path: str) -> bool:
        return any(is_within(path, each) for each in self.checkouts) and not re.search(r"/(site|dist)-packages", path)

    def install(self) -> None:
        sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if finder is not self)]

    def check(self) -> None:
        """A module that was loaded by its path never reaches `find_spec`."""
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if "." in name or not isinstance(file, str) or name in self.tests or TESTS.match(name):
                continue
            found = PathFinder.find_spec(name, self.installed) if self._in_checkout(file) else None
            if found and found.has_location and not self._in_checkout(found.origin or ""):
                raise Refusal("the tests load the checkout's copy of {}, and not the installed one".format(name))

    def find_spec(self, name: str, path: Optional[Sequence[str]] = None, target: Any = None) -> Optional[ModuleSpec]:
        if name in self.tests:
            usual = PathFinder.find_spec(name, path)
            if path is None or (usual and self._in_checkout(usual.origin or "")):
                return None  # pytest finds it, and rewrites its assertions
            return PathFinder.find_spec(name, [self.tests[name]])
        if path is None and TESTS.match(name):
            return None
        usual = PathFinder.find_spec(name, path)
        if not usual or not usual.has_location or not self._in_checkout(os.path.abspath(usual.origin or "")):
            return None
        # Only a namespace package has folders both in the checkout and outside it.
        outside = [each for each in path if not self._in_checkout(each)] if "." in name and path else self.installed
        found = PathFinder.find_spec(name, outside)
        return found if found and found.has_location else None
