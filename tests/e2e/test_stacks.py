"""Real CUDA stacks. They take gigabytes, so only `nox -s stacks` runs them."""

import pytest

from bumpbench.images.gpus import local_gpus
from bumpbench.matrix.cuda.stack import agree

pytestmark = pytest.mark.stacks

STACKS = [
    {"python": "3.7", "cuda": "9.2", "cudnn": "7.6.5", "cupy": "7.8.0"},
    {"python": "3.7", "cuda": "10.0", "cudnn": "7.6.5", "cupy": "7.8.0"},
    {"python": "3.7", "cuda": "10.1", "cudnn": "7.6.5", "cupy": "7.8.0"},
    {"python": "3.11", "cuda": "11.8", "cudnn": "8.9.6", "nccl": "2.21.5", "cupy": "13.6.0"},
    {"python": "3.11", "cuda": "12.4", "cudnn": "8.9.7", "nccl": "2.21.5", "cupy": "13.6.0"},
    {"python": "3.11", "cuda": "13.0", "cudnn": "9.12.0", "nccl": "2.27.7", "cupy": "14.0.0"},
]


@pytest.mark.parametrize("stack", STACKS, ids=lambda stack: stack["cuda"])
def test_a_stack_builds_and_is_what_its_label_says(anywhere, online, stack):
    online.backend = anywhere.backend
    online.write("bench.py", "def time_sum():\n    import cupy\n    return float(cupy.arange(9).sum())")
    axes = "".join(f'{key} = ["{value}"]\n' for key, value in stack.items())
    online.write("m.toml", f'benchmark = [{{ use = "nvrtc_compile" }}, {{ file = "bench.py" }}]\n[matrix]\n{axes}')
    run = online("run", "m.toml")
    assert run.status == 0, run.stdout
    (cell,) = run.report["cells"]
    for key, version in (stack | {"nvrtc": stack["cuda"]}).items():
        assert agree(version, cell["loaded"][key]) and cell["loaded"][key][0].isdigit()
    assert {"cublas", "cufft", "curand", "cusolver", "cusparse"} <= cell["loaded"].keys()
    statuses = {name: result["status"] for (name, _), result in run.results().items()}
    assert statuses == {"nvrtc_compile": "ok", "time_sum": "ok" if local_gpus() else "skipped"}
