"""A side that opens the GPU and then runs on the CPU. The records are made up, and stand for no card's speed."""

import pytest

from bumpbench.study.results.findings import findings
from bumpbench.study.results.gate import exit_status
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.store.records import CellRecord, End, Round, RoundSide, Session, Trial

SIDES = ("old", "new")


def judged(host_share, memory):
    """The old side launches kernels and returns at once. The new one has this share on the host, and GPU memory."""
    blank = dict.fromkeys(("title", "command", "started", "backend"), "") | {"machine": {}, "notes": ()}
    layout = {"axes": ("v",), "compare_axis": "v", "cells": {s: {"v": s} for s in SIDES}, "groups": (SIDES,)}
    rules = {"threshold": 0.02, "memory_threshold": 0.1, "tolerances": {}, "fingerprints": {}}
    facts = dict.fromkeys(("seconds", "first_call", "start_seconds", "warm_calls", "peak_memory"), 0)
    facts |= {"available_memory": 1, "threaded": False, "single": False, "gpu": True, "effective": {"cudnn": True}}
    ledger, sides = Ledger([Session(fresh=True, method=2, **blank, **layout, **rules)]), {}
    for side, share, size in zip(SIDES, (0.05, host_share), (4096, memory), strict=True):
        definition = {"pins": {}, "packages": [], "params": {}}
        ledger.add(CellRecord(id=side, status="ok", definition=definition, packages={}, notes=()))
        ledger.add(Trial(cell=side, benchmark="step", gpu_memory=size, **facts))
        sides[side] = RoundSide(calls=1, seconds=(1.0,), waited=(0,), metrics={}, parts={"host_time": ((0, share),)})
    for _ in range(8):
        ledger.add(Round(benchmark="step", elapsed=1.0, schedule="turns", cells=sides))
    ledger.add(End(False, ()))
    return findings(ledger)


@pytest.mark.parametrize(
    ("host_share", "memory", "status", "noted"),
    [(0.999, 0, 3, False), (0.999, None, 0, True), (0.999, 4096, 0, True), (0.05, 0, 0, False)],
)
def test_a_context_alone_is_no_sign_of_work(host_share, memory, status, noted):
    found = judged(host_share, memory)
    assert exit_status(found, check=False) == status
    assert ("mismatch" in {each.status for each in found.results}) == (status == 3)
    assert any("no kernel" in note for each in found.comparisons for note in each.notes) == noted
