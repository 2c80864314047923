"""asv's `setup_cache`: run once for a cell, in a process of its own, in the folder where its benchmarks then run."""

import hashlib
import inspect
import os
import pickle
import sys
import tempfile
import traceback
from typing import Any, Dict, Tuple

from ..protocol import Refusal, Skip
from . import lazy
from .asv_discovery import Entry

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


def cached_values(entry: Entry, benchmark: Dict[str, Any]) -> Tuple[Any, ...]:
    """The arguments to pass before the benchmark's parameters: what `setup_cache` returned, unless that is None."""
    code = getattr(inspect.unwrap(entry.hooks("setup_cache")[-1]), "__code__", None)
    key = repr((benchmark.get("cell"), code and (code.co_filename, code.co_firstlineno)))
    scratch = os.environ.get("BUMPBENCH_SCRATCH") or tempfile.mkdtemp()
    folder = os.path.join(scratch, "cache-" + hashlib.sha256(key.encode()).hexdigest()[:16])
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    if not os.path.exists(FILE):
        child = os.fork()
        if not child:
            os._exit(_fill(entry))
        status = os.waitpid(child, 0)[1]
        if status == SKIPPED << 8:
            raise Skip("its setup_cache raised NotImplementedError")
        if status:
            raise Refusal("its setup_cache failed")
    with open(FILE, "rb") as file:
        value = pickle.load(file)
    return () if value is None else (value,)
