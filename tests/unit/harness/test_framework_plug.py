"""The framework plug: what is imported when, and that one file and one row add a framework."""

import ast
import sys
import types
from pathlib import Path

import pytest

from bumpbench.harness import devices, frameworks, settings
from bumpbench.harness.frameworks import Registration
from bumpbench.harness.outputs import describe
from bumpbench.harness.protocol import Skip
from bumpbench.harness.workloads import FRAMEWORKS, MODEL, load

FOLDER = Path(frameworks.__file__).parent

PLUG = """
import numpy
import {name} as library

from .interface import PRODUCTS, Device, Framework


def wait():
    library.waits += 1


FRAMEWORK = Framework(
    device=lambda: Device(wait, gpu=library.on_gpu),
    gpu_settings=lambda: {{"autotune": library.autotune, PRODUCTS: True}},
    threads=lambda: 7,
    to_numpy=lambda value: numpy.array(value.items) if isinstance(value, library.Array) else None,
)
"""


class Array:
    def __init__(self, items):
        self.items = items


@pytest.fixture
def add_framework(tmp_path, monkeypatch):
    """Registers a new framework, and returns its module, which is not yet imported."""
    monkeypatch.setattr(frameworks, "REGISTRY", ())
    names = []

    def add(name, on_gpu=True, autotune=True):
        folder = tmp_path / name
        folder.mkdir()
        (folder / f"{name}.py").write_text(PLUG.format(name=name), encoding="utf-8")
        monkeypatch.setattr(frameworks, "__path__", [*frameworks.__path__, str(folder)])
        monkeypatch.setattr(frameworks, "REGISTRY", (*frameworks.REGISTRY, Registration(name, marker="Array")))
        names.append(name)
        module = types.ModuleType(name)
        vars(module).update(Array=Array, waits=0, on_gpu=on_gpu, autotune=autotune)
        return module

    yield add
    for name in names:
        sys.modules.pop(f"{frameworks.__name__}.{name}", None)
        vars(frameworks).pop(name, None)


def test_one_file_and_one_row_give_waiting_settings_and_output_checks(add_framework, monkeypatch):
    library = add_framework("novel")
    monkeypatch.setitem(sys.modules, "novel", library)
    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)
    devices.in_use().synchronize()
    assert library.waits == 1
    assert settings.effective(gpu=True) == {"autotune": True, "tf32": "matrix products", "threads": 7}
    assert describe([Array([1.5, 2.5])])["items"] == [{"type": "float64[2]", "precision": 64, "values": [1.5, 2.5]}]


@pytest.mark.parametrize("half_imported", [False, True])
def test_a_file_is_not_imported_before_its_framework(add_framework, monkeypatch, half_imported):
    add_framework("novel")
    if half_imported:
        monkeypatch.setitem(sys.modules, "novel", types.ModuleType("novel"))
    assert devices.in_use() is None
    assert "autotune" not in settings.effective(gpu=True)
    assert describe(Array([1.0]))["type"] == "Array"  # as any object, and not as the framework's array
    assert f"{frameworks.__name__}.novel" not in sys.modules


def test_two_frameworks_are_both_waited_for_and_the_earlier_row_wins_a_setting(add_framework, monkeypatch):
    first, second = add_framework("first", on_gpu=False, autotune=False), add_framework("second")
    for library in (first, second):
        monkeypatch.setitem(sys.modules, library.__name__, library)
    device = devices.in_use()
    device.synchronize()
    assert (first.waits, second.waits, device.gpu) == (1, 1, True)
    assert settings.effective(gpu=True)["autotune"] is False


def test_every_file_has_one_row():
    files = {path.stem for path in FOLDER.glob("*.py")} - {"__init__", "interface"}
    assert sorted(row.name for row in frameworks.REGISTRY) == sorted(files)


def packages_imported_at_top(path, seen):
    """The packages that importing this file imports, also through other files of the harness."""
    if path in seen or not path.exists():
        return set()
    seen.add(path)
    found = set()
    for node in ast.parse(path.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.Import):
            found |= {alias.name.split(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            found.add(node.module.split(".")[0])
        elif isinstance(node, ast.ImportFrom):
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            files = [base.with_suffix(".py"), base / "__init__.py", *(base / f"{each.name}.py" for each in node.names)]
            for file in files:
                found |= packages_imported_at_top(file, seen)
    return found - sys.stdlib_module_names


@pytest.mark.parametrize("name", [row.name for row in frameworks.REGISTRY if row.marker])
def test_a_file_brings_no_other_package_into_a_benchmark(name):
    always_imported_by_it = {"numpy"} if name in ("chainer", "mxnet", "jax") else set()
    assert packages_imported_at_top(FOLDER / f"{name}.py", set()) <= {name, *always_imported_by_it}


def test_the_worker_itself_imports_no_package():
    assert packages_imported_at_top(FOLDER.parent / "worker.py", set()) == set()


def test_the_catalogue_offers_the_frameworks_that_have_models():
    assert MODEL["framework"].choices == ("auto", "chainer", "torch", "mxnet", "caffe", "jax")
    assert FRAMEWORKS == ("chainer", "torch", "mxnet", "jax")


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"framework": "torch", "device": "opencl"}, "ClPy serves only Chainer"),
        ({"framework": "chainer", "device": "opencl"}, "ClPy is not installed"),
        ({"framework": "caffe", "device": "cpu"}, "no `caffe` program"),
    ],
)
def test_a_model_is_skipped_before_its_framework_is_imported(monkeypatch, params, reason):
    monkeypatch.setenv("CAFFE", "no-such-program")
    with pytest.raises(Skip, match=reason):
        load({"target": "mlp", "params": params})
