"""This machine's NVIDIA GPUs."""

import csv
import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bumpbench.matrix.cuda.check import on_machine
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Matrix


@dataclass(frozen=True)
class Gpu:
    index: str
    uuid: str
    name: str
    driver: str
    capability: str | None = None


def local_gpus() -> list[Gpu]:
    if not shutil.which("nvidia-smi"):
        return []
    # Drivers before 510 do not know `compute_cap`.
    for fields in ("index,uuid,name,driver_version,compute_cap", "index,uuid,name,driver_version"):
        command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8")
        if not done.returncode:
            rows = csv.reader(done.stdout.splitlines(), skipinitialspace=True)
            # What the driver does not know reads "[N/A]".
            return [Gpu(*("" if field.startswith("[") else field for field in row)) for row in rows if len(row) > 3]
    return []


def selected_gpus(devices: Sequence[str] | None) -> list[Gpu]:
    """The GPUs that the matrix file names, or else those that CUDA_VISIBLE_DEVICES leaves."""
    gpus = local_gpus()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if devices is None and visible is None:
        return gpus
    chosen = []
    for device in (visible or "").split(",") if devices is None else devices:
        found = [gpu for gpu in gpus if device == gpu.index or (len(device) > 4 and gpu.uuid.startswith(device))]
        if gpus and devices is not None and not found:
            there = ", ".join(f"{gpu.index} ({gpu.name})" for gpu in gpus)
            raise BadInput(f"gpu.devices: this machine has no GPU '{device}'. It has {there}.")
        chosen += found
    return chosen


def for_machine(matrix: Matrix, gpus: Sequence[Gpu]) -> Matrix:
    """Skip the cells that these GPUs or their driver cannot run. Without a GPU all are built, for what needs none."""
    if not gpus:
        return matrix
    capabilities = {gpu.name: gpu.capability for gpu in gpus}
    return replace(matrix, cells=tuple(on_machine(cell, capabilities, gpus[0].driver) for cell in matrix.cells))
