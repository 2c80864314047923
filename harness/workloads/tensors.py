"""What the PyTorch built-ins share: the device, the precision, seeded data and the compiler."""

from typing import Any, Callable, Dict, Optional

from .. import frameworks
from ..protocol import Refusal
from ..settings import effective
from ..workload import Workload
from .placement import placed

# Different kernels round differently, and TF32 keeps as few bits as float16.
TOLERANCES = {"float32": 1e-2, "float16": 1e-2, "bfloat16": 5e-2}


class Tensors:
    """The placed parameters of one built-in."""

    def __init__(self, name: str, params: Dict[str, Any]) -> None:
        params = placed(params, lambda: frameworks.is_installed("torch") and frameworks.load("torch").can_use_gpu())
        if not frameworks.is_installed("torch"):
            raise Refusal("{} needs PyTorch. Add torch with `packages` or --with".format(name))
        import torch

        self.params = {"autotune": False, "workspace": None, "autocast": False, "dtype": "float32", **params}
        frameworks.load("torch").prepare(self.params)
        self.small, self.on_gpu = params["size"] == "small", params["device"] == "gpu"
        self.device = "cuda" if self.on_gpu else "cpu"
        self.dtype = getattr(torch, "float32" if self.params["autocast"] else self.params["dtype"])
        torch.manual_seed(0)

    def random(self, *shape: int, scale: float = 1.0) -> Any:
        """Drawn on the CPU, so that every device and release gets the same numbers."""
        import torch

        return (torch.rand(shape) * (2 * scale) - scale).to(self.device, self.dtype)

    def wrapped(self, function: Callable[..., Any]) -> Callable[..., Any]:
        from ..frameworks.torch import wrapped

        return wrapped(function, self.params)

    def workload(self, call: Callable[[], Any], work: str, items: Optional[float], unit: str, **more: Any) -> Workload:
        settings = {"work": work, "dtype": self.params["dtype"], "device": self.params["device"]}
        settings.update({key: self.params[key] for key in ("autocast", "compile", "mode") if self.params.get(key)})
        settings.update(effective(self.on_gpu))
        more.setdefault("output", lambda result: float(result.detach().abs().float().mean()))
        return Workload(call, settings, items, tolerance=TOLERANCES[self.params["dtype"]], rate_unit=unit, **more)
