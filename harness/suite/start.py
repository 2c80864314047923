"""What every Python process under a test command does first: it waits to see whether it becomes the test runner."""

import os
import sys
from typing import Any, Dict

from . import databases, libraries, under_unittest
from .importlib_bootstrap import Imports
from .steps import CLAIMED, Steps


def in_child(settings: Dict[str, Any]) -> None:
    if os.environ.get(CLAIMED) == settings["folder"]:  # a test started this process
        return
    imports = Imports()
    if settings["profile"]:
        from .profiled import ProfiledSteps

        steps: Steps = ProfiledSteps(settings, imports)
    else:
        steps = Steps(settings, imports)
    if settings["guarded_files"] is not None:
        from ..user.pytest_imports import InstalledFirst

        steps.guard = InstalledFirst(settings["checkouts"], settings["guarded_files"])
        steps.guard.install()
    sys.path += [each for each in settings["imports"] if each not in sys.path]

    def pytest_loaded(module: Any) -> None:
        from . import under_pytest

        under_pytest.install(steps)

    imports.after("pytest", pytest_loaded)
    imports.after("unittest.suite", lambda module: under_unittest.install(module, steps))
    databases.install(imports, steps.counts)
    libraries.install(imports, steps)
