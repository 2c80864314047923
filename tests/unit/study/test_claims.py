"""Which runs wait for each other. Each claim opens its own files, so one process can stand for two runs."""

import os
from pathlib import Path

import pytest

from bumpbench.study.measure.claims import claimed
from bumpbench.study.progress import Progress


class Impatient(Progress):
    def say(self, text):
        raise TimeoutError(text)


def test_only_runs_that_share_a_core_wait(monkeypatch):
    def claim(*cores):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(cores))
        return claimed([], Impatient(), Path(f"/runs/on-{cores[0]}"))

    waiting = pytest.raises(TimeoutError, match=r"/runs/on-2 .* on core-2 for \d+ s. It has no budget")
    with claim(0), claim(2, 3), waiting, claim(1, 2):
        pass
    with claim(0, 1, 2, 3):  # all is given back, also by the run that gave up
        pass
