"""PyTorch's `_sleep` launches its kernel without initialising torch.cuda, and so does this stand-in's."""

import sys
from types import SimpleNamespace

from bumpbench.harness.selftest import kernels


def test_the_pytorch_check_initialises_cuda_before_it_sleeps(monkeypatch):
    steps = []
    cuda = SimpleNamespace(_sleep=lambda cycles: steps.append("sleep"))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, zeros=lambda _, device: steps.append(device)))
    kernels.with_torch()()
    assert steps == ["cuda", "sleep"]
