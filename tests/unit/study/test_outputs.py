import json

import numpy as np
import pytest

from bumpbench.harness.outputs import describe
from bumpbench.study.results.outputs import compare_outputs

BIG = np.linspace(1, 2, 100_000)


def compared(old, new, tolerance=None):
    sides = [[json.loads(json.dumps(describe(value)))] for value in (old, new)]
    return compare_outputs(*sides, tolerance)[0]


def changed_at(array, index, value):
    copy = array.copy()
    copy[index] = value
    return copy


@pytest.mark.parametrize(
    ("old", "new", "output"),
    [
        (1.0, 1.0 + 1e-7, "same"),
        (1.0, 1.0 + 1e-5, "differs"),
        (np.float32(1), np.float32(1.00005), "same"),
        (np.float32(1), np.float32(1.0005), "differs"),
        (np.float32(8.814760208), np.float64(8.814760348), "differs"),
        (np.float64(2), 2.0, "same"),
        (np.int64(2), 2, "same"),
        (10**20, 10**20 + 1, "differs"),
        (float("nan"), float("nan"), "same"),
        (float("inf"), 1.0, "differs"),
        (np.zeros((2, 3)), np.zeros((3, 2)), "differs"),
        (np.array([1e9, 1.0]), np.array([1e9, 2.0]), "differs"),
        (np.array([1.0, 0.0]), np.array([1.0, 1e-17]), "same"),
        (np.array([1 + 2j]), np.array([1 + 3j]), "differs"),
        (BIG, BIG * (1 + 1e-9), "same"),
        (BIG, changed_at(BIG, 54_321, 1.6), "differs"),
        (BIG, changed_at(BIG, 54_321, -BIG[54_321]), "differs"),
        (BIG, changed_at(BIG, 54_321, np.nan), "differs"),
        (BIG.tolist(), changed_at(BIG, 54_321, 1.6).tolist(), "differs"),
        (np.arange(10**5), changed_at(np.arange(10**5), 7, 8), "differs"),
        ("x" * 10**4, "x" * 10**4 + "y", "differs"),
        ({"a": [1, (2.0, "s")], "b": {3}}, {"b": {3}, "a": [1, (2.0 + 1e-9, "s")]}, "same"),
        ({"a": 1}, {"b": 1}, "differs"),
        (None, None, "unchecked"),
        (None, 1, "differs"),
        (object(), object(), "unchecked"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_outputs(old, new, output):
    assert compared(old, new) == output


def test_the_user_sets_the_tolerance():
    assert compared(1.0, 1.001, tolerance=0.01) == "same"
    assert compared(np.float32(1), np.float32(1.00005), tolerance=0) == "differs"


def test_an_output_that_varies_within_a_cell_is_unchecked():
    assert compare_outputs([describe(1), describe(2)], [describe(3)], None) == (
        "unchecked",
        "it varies within one cell",
    )
