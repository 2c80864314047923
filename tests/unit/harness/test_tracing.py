"""What a trace makes of one call, in this process."""

import importlib.util
import sys
import threading

import numpy
import pytest

from bumpbench.harness.tracing import Recording, Setup, state


@pytest.fixture
def traced(tmp_path, monkeypatch):
    monkeypatch.setattr(state, "watch_hooks", lambda: None)

    def trace(text):
        """Of `call()` in a module with that text."""
        path = tmp_path / f"module{len(list(tmp_path.iterdir()))}.py"
        path.write_text(text)
        spec = importlib.util.spec_from_file_location("traced_module", path)
        monkeypatch.setitem(sys.modules, spec.name, module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        call = module.call
        with Recording(setup=Setup()) as recording:
            call()
        return {kind: value for kind, value in recording.summary()["packages"][""].items() if kind != "seconds"}

    return trace


def test_a_function_that_only_moved_or_got_a_docstring_is_the_same(traced):
    moved = 'UNUSED = 1\n\n\ndef call():\n    """Adds."""\n    # up to ten\n    return sum(range(10))'
    assert traced("def call(): return sum(range(10))") == traced(moved)


@pytest.mark.parametrize(
    ("part", "text"),
    [
        ("code", "def call(): return sum(range({}))"),
        ("code", "import itertools\ncounts = [{}]\ndef call():\n    for _ in range(counts[0]): len('')"),
        ("constants", "N = {}\ndef call(): return sum(range(N))"),
        ("constants", "import re\nWORD = re.compile('a' * {})\ndef call(): return WORD.match('')"),
        ("constants", "class Engine:\n    steps = {}\ndef call(): return Engine.steps"),
        ("objects", "def call(steps={}): return steps"),
        ("objects", "def closing(steps): return lambda: steps\ncall = closing({})"),
        ("objects", "OPTIONS = dict(limits=dict(steps={}))\ndef call(): return OPTIONS['limits']"),
        ("objects", "import functools\nBOUND = functools.partial(sum, range({}))\ndef call(): return BOUND()"),
        ("objects", "import array\nNUMBERS = array.array('l', range({}))\ndef call(): return sum(NUMBERS)"),
        ("objects", "import types\nCONFIG = types.SimpleNamespace(steps={})\ndef call(): return CONFIG.steps"),
    ],
)
def test_a_changed_value_changes_its_digest(traced, part, text):
    old, again, new = (traced(text.format(number)) for number in (100, 100, 110))
    assert old == again
    assert old[part] != new[part]


def test_an_operator_shows_that_its_native_library_ran():
    ones = numpy.ones(1000)
    with Recording() as idle:
        pass
    with Recording() as busy:
        ones + ones
    assert "numpy" not in idle.summary()["packages"]
    assert busy.summary()["packages"]["numpy"]["native"]


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="there one profiler sees all threads")
def test_work_in_a_thread_that_was_there_before_counts_as_unseen():
    go = threading.Event()
    thread = threading.Thread(target=lambda: go.wait() and sum(range(10**6)))
    thread.start()
    with Recording() as recording:
        go.set()
        thread.join()
    assert recording.summary()["unseen"]
