"""How a container asks for its GPUs."""

from bumpbench.images.backends.docker.containers import gpu_options
from bumpbench.images.gpus import Gpu
from bumpbench.matrix.model import Access


def test_gpu_requests():
    gpus = [Gpu("1", "GPU-b", "card", "580"), Gpu("3", "GPU-d", "card", "580")]
    plain = gpu_options(Access(), gpus)
    assert (plain["device_requests"][0]["DeviceIDs"], plain["device_requests"][0]["Capabilities"]) == (
        ["1", "3"],
        [["gpu"]],
    )
    assert (plain["shm_size"], plain["ulimits"]) == ("1g", [{"Name": "memlock", "Soft": -1, "Hard": -1}])
    (request,) = gpu_options(Access(cdi=True), gpus)["device_requests"]
    assert (request["Driver"], request["DeviceIDs"]) == ("cdi", ["nvidia.com/gpu=1", "nvidia.com/gpu=3"])
    assert "device_requests" not in gpu_options(Access(), [])
