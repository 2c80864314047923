"""What a framework's file may provide. The file ends with `FRAMEWORK = Framework(...)`, naming only what it has.

The file is also imported into users' benchmark processes. At its top it may import its own framework and whatever
that always imports, but no other package. PyTorch, for example, runs without NumPy.
"""

from typing import TYPE_CHECKING, Any, Callable, Dict, List, NamedTuple, Optional, Sequence, Tuple, Type

from ..protocol import Skip
from ..workload import Workload

if TYPE_CHECKING:
    from ..kernels import Activity
    from ..models.layers import Network
    from ..models.replica import Replica

Params = Dict[str, Any]
Settings = Dict[str, Any]

# Keys of `gpu_settings` that say whether the framework allows TF32 for this kind of work.
CONVOLUTIONS, PRODUCTS = "convolutions", "matrix products"


class Stopwatch(NamedTuple):
    """Records two events in the device's queue, and gives the seconds between them."""

    start: Callable[[], Any]
    stop: Callable[[], Any]
    seconds: Callable[[], float]


class Device(NamedTuple):
    # Waits until all queued work is done.
    synchronize: Callable[[], None]
    peak_memory: Optional[Callable[[], int]] = None
    stopwatch: Optional[Stopwatch] = None
    # False for a queue on the CPU, such as MXNet's.
    gpu: bool = True
    # Waits for the arrays in a call's result, where `synchronize` may not.
    wait_for: Optional[Callable[[Any], None]] = None
    # Notes the devices that have come into use since. It runs before a timed span, since it may take a while.
    refresh: Optional[Callable[[], None]] = None


def _nothing(*arguments: Any) -> None:
    return None


def _no_settings(params: Params) -> Settings:
    return {}


def _no_summing(replicas: Sequence["Replica"]) -> Callable[[], None]:
    raise Skip("this framework cannot train on several GPUs")


class Framework(NamedTuple):
    # --- For any benchmark that has imported the framework ---
    # The device that it has used so far, if any. Asking must not start a device.
    device: Callable[[], Optional[Device]] = _nothing
    # The settings in effect on a GPU: `cudnn`, `autotune`, `workspace`, CONVOLUTIONS and PRODUCTS.
    gpu_settings: Callable[[], Settings] = dict
    # The size of its own pool of CPU threads.
    threads: Callable[[], Optional[int]] = _nothing
    # A NumPy array for one of its own arrays, and None for any other value.
    to_numpy: Callable[[Any], Any] = _nothing
    # The version of a CUDA runtime that is linked into it, and so is not the cell's.
    static_runtime: Callable[[], Optional[str]] = _nothing
    # Its own profiler: runs the function, and returns what the GPU did. None leaves that to CUPTI.
    trace: Callable[[Callable[[], None]], Optional[List["Activity"]]] = _nothing

    # --- For built-ins, if its row has `arrays_on` ---
    # Its module with NumPy's functions, for the microbenchmarks.
    array_module: Any = None
    # Makes it allocate from a memory pool, where that is not its default.
    use_memory_pool: Callable[[], None] = _nothing
    # Sets up its device for a model, before the model's framework is imported. Returns settings for the report.
    open_device: Callable[[Params], Settings] = _no_settings

    # --- For the built-in models, if its row has `model_order` ---
    can_use_gpu: Callable[[], bool] = lambda: False
    # Applies a model's parameters, or raises Skip or Refusal. Returns the settings that `gpu_settings` cannot read.
    prepare: Callable[[Params], Settings] = _no_settings
    # Builds a network from the framework's layers, and trains it.
    model: Optional[Type["Replica"]] = None
    # Which of "autocast", "bfloat16", "compile" and "inference" its model has.
    options: Tuple[str, ...] = ()
    # Returns a function that sums the gradients of replicas on several GPUs.
    summing: Callable[[Sequence["Replica"]], Callable[[], None]] = _no_summing
    # In place of the last three, for a program that runs and times the training step itself.
    timed_by_program: Optional[Callable[["Network", Params, Settings], Workload]] = None


def package_of(value: Any) -> str:
    """The top-level package that defines the value's type."""
    return type(value).__module__.split(".")[0]
