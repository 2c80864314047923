"""The script that a backend starts. It loads this folder as a package, whatever the folder is called."""

import importlib
import os
import sys
import types

if __name__ == "__main__":
    folder = os.path.dirname(os.path.realpath(__file__))
    # Our module names must not shadow the benchmark's.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != folder]
    package = types.ModuleType("bumpbench_harness")
    package.__path__ = [folder]
    sys.modules[package.__name__] = package
    # Given a file of benchmarks, it runs them by itself. Otherwise it waits for requests.
    module = "standalone" if sys.argv[1:] else "keeper"
    importlib.import_module("bumpbench_harness." + module).main(*sys.argv[1:])
