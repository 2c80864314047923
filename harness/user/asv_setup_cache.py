"""asv's `setup_cache`: run once for a cell, in a new process, in the folder where its benchmarks then run."""

import hashlib
import inspect
import json
import os
import pickle
import subprocess
import sys
import tempfile
import traceback
from typing import Any, Dict, Tuple

from ..protocol import Refusal, Skip
from . import lazy
from .asv_discovery import Entry
from .importing import import_benchmarks

FILE, SKIPPED = "bumpbench-cache.pickle", 77


def _fill(entry: Entry) -> int:
    """Run `setup_cache` and save its result. Returns an exit status."""
    try:
        for setup in entry.hooks("setup"):
            if inspect.isfunction(setup) and not inspect.signature(setup).parameters:
                lazy.awaited(setup())
        value = lazy.awaited(entry.hooks("setup_cache")[-1]())
        with open(FILE + ".draft", "wb") as file:
            pickle.dump(value, file)
        os.rename(FILE + ".draft", FILE)
        return 0
    except NotImplementedError:
        return SKIPPED
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        return 1


def main(request: str) -> None:
    target, (module, owner, name, _), sys.path[:], folder = json.loads(request)
    entry = Entry(import_benchmarks(target, module), owner, name)
    os.chdir(folder)
    os._exit(_fill(entry))  # a normal exit would wait for the benchmark's threads


def cached_values(entry: Entry, benchmark: Dict[str, Any]) -> Tuple[Any, ...]:
    """The arguments to pass before the benchmark's parameters: what `setup_cache` returned, unless that is None."""
    code = getattr(inspect.unwrap(entry.hooks("setup_cache")[-1]), "__code__", None)
    key = repr((benchmark.get("cell"), code and (code.co_filename, code.co_firstlineno)))
    scratch = os.environ.get("BUMPBENCH_SCRATCH") or tempfile.mkdtemp()
    folder = os.path.join(scratch, "cache-" + hashlib.sha256(key.encode()).hexdigest()[:16])
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    if not os.path.exists(FILE):
        # Not a fork: that would have none of the threads, or of the GPU context, that the imports have started.
        launch = os.path.join(os.path.dirname(os.path.dirname(__file__)), "launch.py")
        request = json.dumps([benchmark["target"], benchmark["address"], sys.path, folder])
        status = subprocess.call([sys.executable, launch, "-m", "user.asv_setup_cache", request])
        if status == SKIPPED:
            raise Skip("its setup_cache raised NotImplementedError")
        if status:
            raise Refusal("its setup_cache failed")
    with open(FILE, "rb") as file:
        value = pickle.load(file)
    return () if value is None else (value,)
