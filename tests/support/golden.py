"""Comparing a report with the one that an earlier release wrote."""

import pytest

from support import GOLDEN

FOLDERS = sorted(GOLDEN.glob("format-*"))
# Sentences may be reworded, and notes may come and go. A reason or a detail must still be given where one was.
FREE = {"conclusion", "notes"}
REWORDED = {"reason", "output_detail"}


def still_holds(then, now, where="report"):
    """Later releases may add fields, but neither drop nor change one."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert name in now, f"{where}.{name} is gone"
            if name in REWORDED:
                assert bool(now[name]) == bool(value), f"{where}.{name} was {value!r} and is {now[name]!r}"
            elif name not in FREE:
                still_holds(value, now[name], f"{where}.{name}")
    elif isinstance(then, list):
        assert len(now) == len(then), f"{where} had {len(then)} entries and has {len(now)}"
        for number, pair in enumerate(zip(then, now, strict=True)):
            still_holds(*pair, f"{where}[{number}]")
    else:
        expected = pytest.approx(then) if isinstance(then, float) else then
        assert now == expected, f"{where} was {then!r} and is {now!r}"
