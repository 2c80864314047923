"""Two sides' GPU traces as one ranking of kernels and copies. Pure functions."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from bumpbench.study.explanations import GpuWork, Kernel


@dataclass(frozen=True)
class TraceEntry:
    kind: str
    name: str
    count: float
    seconds: float


@dataclass(frozen=True)
class Trace:
    """One call, as `harness/kernels.py` summarises it."""

    entries: tuple[TraceEntry, ...] = ()
    busy: float = 0.0
    idle: float = 0.0
    problem: str | None = None


def compare_traces(old: Sequence[Trace], new: Sequence[Trace]) -> GpuWork | None:
    """None unless both sides used a GPU.

    Each side's middling trace stands for it. An autotuner may choose other kernels in each process, and medians of
    single kernels would then add up to no real call.
    """
    if not old or not new:
        return None
    if problem := next((trace.problem for trace in (*old, *new) if trace.problem), None):
        return GpuWork(problem=problem)
    before, after = (sorted(side, key=lambda trace: trace.busy)[len(side) // 2] for side in (old, new))
    sides = [{(entry.kind, entry.name): entry for entry in trace.entries} for trace in (before, after)]
    kernels = []
    for kind, name in sides[0] | sides[1]:
        one, other = (side.get((kind, name), TraceEntry(kind, name, 0.0, 0.0)) for side in sides)
        kernels.append(Kernel(name, kind == "copy", (one.count, other.count), (one.seconds, other.seconds)))
    kernels.sort(key=lambda kernel: (-kernel.gain, kernel.name))
    gaps = [statistics.median(trace.idle for trace in side) for side in (old, new)]
    return GpuWork(tuple(kernels), (before.busy, after.busy), (gaps[0], gaps[1]))
