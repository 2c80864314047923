"""Which GPUs a process is given, and how a container asks for them."""

from types import SimpleNamespace

import pytest

from bumpbench.images import gpus as machine
from bumpbench.images.backends.docker.containers import gpu_options
from bumpbench.images.backends.venv import VenvBackend
from bumpbench.images.gpus import Gpu
from bumpbench.matrix.model import Access


def test_gpu_requests():
    gpus = [Gpu("1", "GPU-b", "card", "580"), Gpu("3", "GPU-d", "card", "580")]
    plain = gpu_options(Access(), gpus)
    assert (plain["device_requests"][0]["DeviceIDs"], plain["device_requests"][0]["Capabilities"]) == (
        ["GPU-b", "GPU-d"],
        [["gpu"]],
    )
    assert (plain["shm_size"], plain["ulimits"]) == ("1g", [{"Name": "memlock", "Soft": -1, "Hard": -1}])
    (request,) = gpu_options(Access(cdi=True), gpus)["device_requests"]
    assert (request["Driver"], request["DeviceIDs"]) == ("cdi", ["nvidia.com/gpu=1", "nvidia.com/gpu=3"])
    assert "device_requests" not in gpu_options(Access(), [])


CARDS = "0, GPU-slow, T4, 580, 7.5\n1, GPU-fast, H100, 580, 9.0\n"
DIVIDED = """GPU 0: T4 (UUID: GPU-slow)
GPU 1: H100 (UUID: GPU-fast)
  MIG 3g.40gb     Device  0: (UUID: MIG-aaaa)
  MIG 1g.10gb     Device  1: (UUID: MIG-bbbb)
"""


@pytest.mark.parametrize(
    ("listing", "visible", "devices", "names", "uuids"),
    [
        ("", None, None, ["T4", "H100"], "GPU-slow,GPU-fast"),
        ("", "0", None, ["T4"], "GPU-slow"),
        ("", "1,-1,0", None, ["H100"], "GPU-fast"),
        (DIVIDED, None, None, ["T4", "H100 MIG 3g.40gb"], "GPU-slow,MIG-aaaa"),
        (DIVIDED, "1", None, ["H100 MIG 3g.40gb"], "MIG-aaaa"),
        (DIVIDED, None, ("GPU-fast",), ["H100 MIG 3g.40gb"], "MIG-aaaa"),
        (DIVIDED, "0", ("1:1",), ["H100 MIG 1g.10gb"], "MIG-bbbb"),
    ],
)
def test_the_card_that_is_reported_is_the_one_that_processes_get(monkeypatch, listing, visible, devices, names, uuids):
    def smi(command, **_):
        return SimpleNamespace(returncode=0, stdout=listing if "-L" in command else CARDS)

    monkeypatch.setattr(machine.shutil, "which", lambda name: name)
    monkeypatch.setattr(machine.subprocess, "run", smi)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    backend = VenvBackend(Access(gpus=devices))
    backend.close()
    assert ([gpu.name for gpu in backend.gpus()], backend.variables["CUDA_VISIBLE_DEVICES"]) == (names, uuids)
    assert gpu_options(Access(), backend.gpus())["device_requests"][0]["DeviceIDs"] == uuids.split(",")
