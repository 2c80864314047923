"""Workloads with a known slowdown, as releases of a package, and a load that competes with them."""

import contextlib
import os
import runpy
import subprocess
import sys
from pathlib import Path

write_wheel = runpy.run_path(str(Path(__file__).parent.parent / "tests/support/wheels.py"))["write_wheel"]

NUMPY = "numpy==2.2.6"
BASELINE = "1.0.0"
TWINS = ("1.0.1", "1.0.2", "1.0.3")
SLOWER = ("1.3.0", "1.3.1", "1.3.2")
# Version -> units of work in a call, units in the occasional call, and how often that comes.
RELEASES = {
    **dict.fromkeys((BASELINE, *TWINS), (100, 100, 10)),
    **dict.fromkeys(SLOWER, (103, 103, 10)),
    "1.5.0": (100, 150, 10),
    "1.7.0": (100, 165, 13),
}

PACKAGE = """
import itertools
calls = itertools.count(1)

def units():
    return {1} if next(calls) % {2} == 0 else {0}
"""
# A unit takes about 50 microseconds, so a call about 5 ms.
WORKLOADS = {
    "python": """
import planted

def unit():
    counts = {}
    for number in range(500):
        counts[number % 17] = counts.get(number % 17, 0) + number * number

def time_work():
    for _ in range(planted.units()):
        unit()
""",
    "numpy": """
import numpy, planted

chance = numpy.random.RandomState(0)
inputs, first, second = (chance.rand(*shape).astype("float32") for shape in ((64, 96), (96, 96), (96, 10)))

def unit():
    hidden = numpy.maximum(inputs @ first, 0)
    error = hidden @ second - 1
    return hidden.T @ error, inputs.T @ ((error @ second.T) * (hidden > 0))

def time_work():
    for _ in range(planted.units()):
        unit()
""",
}
# Bursts of arithmetic and of memory traffic, busy about four fifths of the time.
LOAD = """
import os, random, time
block, parent = bytearray(32 << 20), os.getppid()
while os.getppid() == parent:
    end, streams = time.monotonic() + random.uniform(0.02, 0.4), random.random() < 0.5
    while time.monotonic() < end:
        block.find(1) if streams else sum(range(20000))
    time.sleep(random.uniform(0, 0.1))
"""


def write_inputs(folder):
    for version, units in RELEASES.items():
        write_wheel(folder / "wheels", "planted", version, PACKAGE.format(*units))
    for name, code in WORKLOADS.items():
        (folder / name).mkdir()
        (folder / name / "bench.py").write_text(code, encoding="utf-8")


@contextlib.contextmanager
def competing_load(on):
    """One competitor for each core."""
    cores = len(os.sched_getaffinity(0)) if on else 0
    processes = [subprocess.Popen([sys.executable, "-c", LOAD]) for _ in range(cores)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()
