"""Results that are more than a plain array, and the cost of describing large ones."""

import dataclasses
import datetime
import json
import random
import types

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from bumpbench.harness import outputs
from bumpbench.harness.outputs import describe
from bumpbench.study.model import Description
from bumpbench.study.results.outputs import compare_outputs
from bumpbench.study.store.records import parse_as


def stored(value):
    return parse_as(Description, json.loads(json.dumps(describe(value))))


def compared(old, new):
    return compare_outputs([stored(old)], [stored(new)], None)[0]


@dataclasses.dataclass
class Fit:
    loss: float
    _steps: int = 1


class Slotted:
    __slots__ = ("total",)

    def __init__(self, total):
        self.total = total


class Tensor:
    """As a framework's tensor: its own element type is narrower than that of the array which it gives."""

    def __init__(self, dtype, values):
        self.dtype, self.values = dtype, values

    def __array__(self):
        return np.array(self.values, "float32")


def with_value(size, place, value, dtype="float64"):
    values = np.ones(size, dtype)
    values[place] = value
    return values


GRID = np.arange(204_800.0).reshape(-1, 4)
# Each gives one result for False, and another for True.
KINDS = {
    "column labels": lambda new: pd.DataFrame([[1.0, 2.0]], columns=["max", "min"] if new else ["min", "max"]),
    "index labels": lambda new: pd.Series([10, 20], index=["b", "a"] if new else ["a", "b"]),
    "mixed columns": lambda new: pd.DataFrame({"a": ["x"] * 5000, "b": with_value(5000, 4999, 1 + new)}),
    "missing text": lambda new: pd.Series(["a", pd.NA if new else "b"], dtype="string"),
    "time stamps": lambda new: pd.Series([pd.Timestamp(int(new), tz="UTC")]),
    "mask": lambda new: np.ma.array([1.0, 2.0], mask=[new, False]),
    "one NaN": lambda new: with_value(10**6, 5, np.nan if new else 0),
    "sign of an infinity": lambda new: with_value(10**5, 5, -np.inf if new else np.inf),
    "beside an infinity": lambda new: with_value(10**5, [5, 6], [np.inf, 1 + new]),
    "swapped columns": lambda new: np.ascontiguousarray(GRID[:, [0, 2, 1, 3]]) if new else GRID,
    "late float16": lambda new: with_value(10**6, -2, 1 + new, "float16"),
    "list with NaNs": lambda new: [float("nan") if i % 10 == 0 else i * (1.0 + new) for i in range(20_480)],
    "late in nested lists": lambda new: with_value((600, 100), (599, 98), 1 + new).tolist(),
    "late record": lambda new: [{"id": i, "x": float(new and i == 4998)} for i in range(5000)],
    "dataclass": lambda new: Fit(1.0 + new),
    "private attribute": lambda new: Fit(1.0, 1 + new),
    "slots": lambda new: Slotted(new),
    "namespace": lambda new: types.SimpleNamespace(a=[new]),
    "date": lambda new: datetime.date(2020, 1, 1 + new),
    "sparse": lambda new: scipy.sparse.csr_matrix(np.eye(3, k=int(new))),
    "records": lambda new: np.array([(1, 2.0 + new)], [("a", int), ("b", float)]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_difference_is_seen_and_none_is_made_up(kind):
    make = KINDS[kind]
    assert (compared(make(False), make(True)), compared(make(True), make(True))) == ("differs", "same")


@pytest.mark.parametrize(
    ("dtype", "other", "output"),
    [
        ("torch.bfloat16", 1 + 2**-7, "same"),
        ("torch.bfloat16", 1 + 2**-4, "differs"),
        ("float8_e4m3fn", 1.125, "same"),
        ("float8_e4m3fn", 1.25, "differs"),
        ("float8_e5m2", 1.25, "same"),
        ("torch.float32", 1 + 2**-7, "differs"),
    ],
)
def test_the_tolerance_fits_the_element_type(dtype, other, output):
    assert compared(Tensor(dtype, [1.0] * 5000), Tensor(dtype, [other] * 5000)) == output
    assert compared([Tensor(dtype, [1.0])] * 600, [Tensor(dtype, [other])] * 600) == output


def test_a_result_that_became_random_differs():
    varying = [stored(random.Random(seed).random()) for seed in range(2)]
    assert compare_outputs([stored(1.0)] * 2, varying, None)[0] == "differs"
    assert compare_outputs([stored(1)] * 2, [stored(1), stored(0)], None)[0] == "unchecked"  # a coin may do that


def test_a_description_is_bounded_in_total():
    assert len(json.dumps(describe(np.random.default_rng(0).random((400, 400)).tolist()))) < 200_000
    nested = [[[[0.1] * 12] * 12] * 12] * 12
    assert len(json.dumps(describe(nested))) < 200_000


def test_what_is_too_large_to_look_at_is_never_called_the_same(monkeypatch):
    monkeypatch.setattr(outputs, "MAX_STEPS", 1000)
    rows = [(i, "x") for i in range(5000)]
    assert compared(rows, rows) == "unchecked"
    assert compared(rows, [*rows[:-1], (0, "y")]) == "differs"


def test_a_result_that_holds_itself_or_cannot_be_read_is_unchecked(monkeypatch):
    monkeypatch.setattr(outputs, "MAX_STEPS", 1000)
    circle = []
    circle += [circle] * 9
    assert compared(circle, circle) == "unchecked"
    assert compared(Tensor("float32", "no numbers"), Tensor("float32", "no numbers")) == "unchecked"


def test_keys_that_became_text_differ():
    assert compared({1: 2}, {"1": 2}) == "differs"
    assert compared({1: 2}, {np.int64(1): 2}) == "same"


def test_an_object_that_lost_an_attribute_is_not_said_to_match():
    assert compared([types.SimpleNamespace(a=1)], [types.SimpleNamespace(b=7)]) == "unchecked"
