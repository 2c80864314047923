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
        (np.float32([1e9, 1]), np.float32([1e9, 500]), "differs"),
        (np.float32([1e9] * 99 + [0]), np.float32([1e9] * 99 + [500]), "differs"),
        (np.float16([6e4, 1]), np.float16([6e4, 5]), "differs"),
        (np.array([1e18, 1]), np.array([1e18, 500]), "differs"),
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


@pytest.mark.parametrize("kind", ["ones", "random", "standard_normal"])
def test_one_zeroed_element_in_a_million_float16_differs(kind):
    old = (getattr(np.random.default_rng(0), kind, np.ones)(10**6)).astype("float16")
    places = np.flatnonzero(abs(old) > 0.3)[[1, 123_456, -2]]
    assert [compared(old, changed_at(old, place, 0)) for place in places] == ["differs"] * 3


@pytest.mark.parametrize(("dtype", "scale"), [("float16", 1), ("float16", 100), ("float32", 1), ("float32", 1e7)])
def test_another_order_of_summing_is_no_difference(dtype, scale):
    for seed in range(5):
        a, b = np.random.default_rng(seed).standard_normal((2, 400, 400)).astype("float32")
        old, new = (a * scale) @ b, (a[:, ::-1] * scale).copy() @ b[::-1].copy()
        assert compared(old.astype(dtype), new.astype(dtype)) == "same"


def test_the_largest_error_is_given():
    def detail(old, new):
        return compare_outputs([describe(old)], [describe(new)], 0.01)

    assert detail([1.0, 2.0], [1.0, 2.0]) == ("same", None)
    assert detail([1.0, 2.0], [1.001, 2.004]) == ("same", "the largest error is 0.004, in a value of 2")
    assert detail([1.0, 2.0], [1.5, 9.0]) == ("differs", "1 became 1.5 at [0]; the largest error is 7, in a value of 2")
    assert detail(BIG, BIG * 1.001)[1] == "the largest error among the sampled values is 0.002, in a value of 2"
