"""The machine that a run is measured on."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from bumpbench.images.gpus import Gpu
from bumpbench.study.model import Machine


def describe_machine(gpus: Sequence[Gpu]) -> Machine:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"), re.MULTILINE)
    return {
        "host": platform.node(),
        "cpu": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30),
        "system": f"{platform.system()} {platform.release()}",
        "gpus": [gpu.name for gpu in gpus],
        "driver": next((gpu.driver for gpu in gpus if gpu.driver), None),
    }
