"""Running some of our code at the start of every Python process that a benchmark starts."""

import os
from contextlib import contextmanager
from typing import Any, Iterator

HARNESS = os.path.dirname(os.path.abspath(__file__))
# Python imports `sitecustomize` as it starts. This one hands over to the environment's own, if there is one.
HOOK = """
import importlib, os, sys, types
sys.path.remove(os.path.dirname(__file__))
ours = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = ours
package = sys.modules["bumpbench_harness"] = types.ModuleType("bumpbench_harness")
package.__path__ = [{harness!r}]
importlib.import_module("bumpbench_harness." + {module!r}).in_child(*{arguments!r})
"""


@contextmanager
def starting_with(folder: str, module: str, *arguments: Any) -> Iterator[None]:
    """Python processes that start within the block first call `in_child` of that module. The hook goes in `folder`."""
    with open(os.path.join(folder, "sitecustomize.py"), "w", encoding="utf-8") as hook:
        hook.write(HOOK.format(harness=HARNESS, module=module, arguments=arguments))
    earlier = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (folder, earlier)))
    try:
        yield
    finally:
        os.environ.pop("PYTHONPATH", None)
        if earlier is not None:
            os.environ["PYTHONPATH"] = earlier
