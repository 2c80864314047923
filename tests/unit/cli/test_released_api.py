"""Programs that were written for the released Python API keep working."""

import importlib
import json
import runpy
import sys
from unittest.mock import MagicMock

import pytest
from support import GOLDEN

NAMES = json.loads((GOLDEN / "released_names.json").read_bytes())
FRAMEWORKS = {"chainer", "cupy", "cupyx", "mxnet", "torch"}


@pytest.fixture
def missing_names(monkeypatch):
    """The released names that a module lacks. A framework that only a cell would have gets an empty stand-in."""
    before = set(sys.modules)

    def attempt(name):
        try:
            module = importlib.import_module(name)
            return [each for each in NAMES[name] if not hasattr(module, each)]
        except ModuleNotFoundError as error:
            if error.name.split(".")[0] not in FRAMEWORKS:
                raise
            monkeypatch.setitem(sys.modules, error.name, MagicMock(__path__=[], __spec__=None))
            return attempt(name)

    yield attempt
    new = set(sys.modules) - before
    if new & FRAMEWORKS:  # later tests must not get a module that was built on a stand-in
        for name in new:
            if name.startswith("bumpbench."):
                del sys.modules[name]


@pytest.mark.parametrize("name", NAMES)
def test_every_public_name_is_importable_from_its_old_module(name, missing_names):
    assert missing_names(name) == []


def test_the_released_program_prints_what_it_did(capsys, monkeypatch):
    monkeypatch.setattr("nox.registry._REGISTRY", {})
    runpy.run_path(str(GOLDEN / "released_program.py"), run_name="__main__")
    assert capsys.readouterr().out == (GOLDEN / "released_program.txt").read_text(encoding="utf-8")
