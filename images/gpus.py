"""This machine's NVIDIA GPUs."""

import csv
import os
import re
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

    @property
    def address(self) -> str:
        """What names this card or slice alike for CUDA, nvidia-smi and container engines."""
        return self.uuid or self.index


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


def mig_slices(gpus: Sequence[Gpu]) -> list[Gpu]:
    """The slices of the GPUs that MIG has divided. A slice's index is GPU:SLICE, as container engines take it."""
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, encoding="utf-8").stdout
    by_index, slices, parent = {gpu.index: gpu for gpu in gpus}, [], None
    for line in listing.splitlines():
        if card := re.match(r"GPU (\d+):", line):
            parent = by_index.get(card[1])
        elif parent and (part := re.match(r"\s+MIG (\S+)\s+Device\s+(\d+): \(UUID: (MIG-[^)]+)\)", line)):
            name = f"{parent.name} MIG {part[1]}"
            slices.append(replace(parent, index=f"{parent.index}:{part[2]}", uuid=part[3], name=name))
    return slices


def _usable(card: Gpu, slices: Sequence[Gpu]) -> Gpu:
    """A card that MIG has divided runs nothing as a whole, and a process computes on one slice. This is the first."""
    return next((each for each in slices if each.index.partition(":")[0] == card.index), card)


def _named(device: str, gpus: Sequence[Gpu], slices: Sequence[Gpu]) -> list[Gpu]:
    if gpus and not slices and device.startswith("MIG-"):
        # Listing slices needs rights that a job may lack. The cards of one machine are nearly always alike.
        return [replace(gpus[0], index=device, uuid=device, name=f"{gpus[0].name} MIG")]
    known = (*gpus, *slices)
    found = (gpu for gpu in known if device == gpu.index or (len(device) > 4 and gpu.uuid.startswith(device)))
    return [_usable(gpu, slices) for gpu in found]


def selected_gpus(devices: Sequence[str] | None) -> list[Gpu]:
    """The GPUs that the matrix file names, or else those that CUDA_VISIBLE_DEVICES leaves. An index is nvidia-smi's."""
    gpus = local_gpus()
    slices, visible = mig_slices(gpus) if gpus else [], os.environ.get("CUDA_VISIBLE_DEVICES")
    if devices is None and visible is None:
        return [_usable(gpu, slices) for gpu in gpus]
    chosen = []
    for device in (visible or "").split(",") if devices is None else devices:
        found = _named(device.strip(), gpus, slices)
        if gpus and devices is not None and not found:
            there = ", ".join(f"{gpu.index} ({gpu.name})" for gpu in (*gpus, *slices))
            raise BadInput(f"gpu.devices: this machine has no GPU '{device}'. It has {there}.")
        if not found:  # CUDA ignores all that follows an unknown device
            break
        chosen += found
    return list(dict.fromkeys(chosen))


def showing(gpus: Sequence[Gpu]) -> dict[str, str]:
    """The variables with which a process sees just these, in this order. CUDA's own numbers put the fastest first."""
    return {"CUDA_VISIBLE_DEVICES": ",".join(gpu.address for gpu in gpus), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


def for_machine(matrix: Matrix, gpus: Sequence[Gpu]) -> Matrix:
    """Skip the cells that these GPUs or their driver cannot run. Without a GPU all are built, for what needs none."""
    if not gpus:
        return matrix
    capabilities = {gpu.name: gpu.capability for gpu in gpus}
    return replace(matrix, cells=tuple(on_machine(cell, capabilities, gpus[0].driver) for cell in matrix.cells))
