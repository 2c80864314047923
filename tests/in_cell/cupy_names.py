"""Run with a cell's Python: look up in the real CuPy each name that the harness uses, and print the outcomes."""

import ast
import json
from pathlib import Path

import cupy
from cupy.cuda import nccl

try:
    from cupyx import cudnn
except ImportError:
    cudnn = None

HARNESS = Path(__file__).parent.parent.parent / "harness"
# What the harness's variables of these names hold.
ROOTS = {
    **dict.fromkeys(("cupy", "xp"), cupy),
    **dict.fromkeys(("begin", "end"), cupy.cuda.Event),
    "array": cupy.ndarray,
    "communicator": nccl.NcclCommunicator,
    "cudnn": cudnn,
    "gpu": cupy.cuda.Device,
    "nccl": nccl,
    "pool": cupy.cuda.MemoryPool,
}
# The types of attributes that only an instance could show.
TYPES = {"array.data": cupy.cuda.MemoryPointer, "array.dtype": cupy.dtype}


def looked_up(node):
    """The dotted name and its object; a call of a class stands for the class."""
    if isinstance(node, ast.Name):
        return node.id, ROOTS[node.id]
    if isinstance(node, ast.Call):
        name, found = looked_up(node.func)
        return name, found if isinstance(found, type) else cupy.ndarray
    if not isinstance(node, ast.Attribute):
        raise KeyError(node)
    name, owner = looked_up(node.value)
    return f"{name}.{node.attr}", getattr(TYPES.get(name, owner), node.attr, None)


outcomes = {}
for file in ("frameworks/cupy.py", "workloads/arrays.py", "workloads/collectives.py"):
    for node in ast.walk(ast.parse((HARNESS / file).read_text(encoding="utf-8"))):
        try:
            name, found = looked_up(node.func if isinstance(node, ast.Call) else node)
        except KeyError:
            continue
        if "." in name:
            outcomes[name] = found is not None
            for keyword in node.keywords if found and isinstance(node, ast.Call) else ():
                outcomes[f"{name}({keyword.arg}=)"] = keyword.arg in found.__doc__
print(json.dumps(outcomes))
