"""The hardware check keeps what it has found when one of its parts breaks."""

import json

import pytest

from bumpbench.api import gpu_check
from bumpbench.images.gpus import Gpu

pytestmark = pytest.mark.null_gpu


@pytest.fixture
def checked(tmp_path, monkeypatch):
    """Runs some checks beside a `cupy` that has this source."""
    monkeypatch.setattr(gpu_check, "selected_gpus", lambda devices: [Gpu("0", "GPU-1111", "Tesla T4", "580.65.06")])
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)

    def checked(source, *only):
        (tmp_path / "cupy.py").write_text(source)
        gpu_check.check_gpu(tmp_path / "out", only, lambda check: None)
        written = json.loads((tmp_path / "out/gpu-check.json").read_text())["checks"]
        return [(each["status"], each["detail"].rpartition("either: ")[2]) for each in written]

    return checked


def test_a_timer_that_crashes_without_a_word_fails(checked):
    found = checked("import os; os._exit(9)", "timer: cupy", "cupy_stream")
    assert found == [("failed", "it ended with status 9"), ("skipped", "it ended with status 9")]


def test_the_checks_go_on_after_one_that_raises(checked, monkeypatch):
    monkeypatch.setattr(gpu_check.Checks, "verdict", lambda *arguments: 1 / 0)
    assert checked("", "verdict") == [("failed", "ZeroDivisionError: division by zero")] * 2


def test_a_program_that_runs_out_of_time_keeps_what_it_printed():
    done = gpu_check._finished(["/bin/sh", "-c", "echo first; exec /bin/sleep 60"], {}, timeout=2)
    assert (done.returncode, done.stdout, done.stderr) == (1, "first\n", "it took more than 2 s")
