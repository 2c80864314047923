"""On ROCm, NVIDIA's driver knows of no GPU. Only the GPU is missing here, so PyTorch's few names for it stand in."""

import sys
from types import SimpleNamespace

from bumpbench.harness import frameworks, queued


def test_every_gpu_that_pytorch_uses_on_rocm_is_waited_for(monkeypatch):
    waited = []
    cuda = SimpleNamespace(
        is_initialized=lambda: True,
        device_count=lambda: 3,
        current_device=lambda: 0,
        memory_reserved=lambda index: 512 if index == 2 else 0,
        synchronize=waited.append,
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, version=SimpleNamespace(hip="6.4")))
    try:
        queued.wait_for(None)
    finally:
        del sys.modules[f"{frameworks.__name__}.torch"], frameworks.torch
    assert waited == [0, 2]
