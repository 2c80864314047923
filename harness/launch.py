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
    # Given a file of benchmarks, it runs them by itself. Otherwise it waits for requests, unless -m names a module.
    words = sys.argv[1:]
    module, *arguments = words[1:] if words[:1] == ["-m"] else ["standalone" if words else "keeper", *words]
    importlib.import_module("bumpbench_harness." + module).main(*arguments)
