"""Which of a module's members are benchmarks."""

import sys
import types

from bumpbench.harness.user.asv_discovery import _members


def module(monkeypatch, name, file, text):
    made = types.ModuleType(name)
    made.__file__ = file
    monkeypatch.setitem(sys.modules, name, made)
    exec(text, vars(made))
    return made


def test_a_class_from_another_package_holds_no_benchmarks(monkeypatch):
    text = "class {}:\n    def time_to_string(self): pass"
    module(monkeypatch, "rpc", "/env/site-packages/rpc.py", text.format("Protocol"))
    module(monkeypatch, "common", "/project/common.py", text.format("Shared"))
    imports = "from rpc import Protocol\nfrom common import Shared\ndef time_own(): pass"
    found = _members(module(monkeypatch, "bench", "/project/bench.py", imports))
    assert list(found) == [("Shared", "time_to_string"), ("", "time_own")]
