"""`bumpbench doctor`."""

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from bumpbench.api.machine import Disk, Facts
    from bumpbench.study.measure.noise import Noise


def command(budget: Annotated[str, Option(metavar="TIME", help="How long to measure the noise.")] = "12s") -> None:
    """Check this machine, and measure the smallest change that it can resolve."""
    from bumpbench.matrix.cells import at
    from bumpbench.matrix.text import parse_duration

    with at("--budget"):
        seconds = parse_duration(budget)
    doctor(seconds)


def doctor(seconds: float) -> None:
    from bumpbench.api.machine import machine_facts
    from bumpbench.display import TerminalProgress
    from bumpbench.study.measure.noise import measure_noise

    for name, fact in describe_facts(machine_facts()):
        print(f"{name:<12} {fact}", flush=True)
    with closing(TerminalProgress()) as progress:
        noise = measure_noise(seconds, progress)
    print(f"{'Resolves':<12} {describe_noise(noise)}")


def _free(disk: "Disk") -> str:
    return f"{disk.free_bytes / 1e9:.0f} GB free in {disk.path}"


def describe_facts(facts: "Facts") -> Iterator[tuple[str, str]]:
    from bumpbench.api.machine import PULLED_BASE, NoEngine

    yield "CPU", f"{facts.cpu}, {facts.cores} cores, {facts.memory_gib} GiB"
    yield "GPU", ", ".join(f"{gpu.name} (compute capability {gpu.capability or '?'})" for gpu in facts.gpus) or "none"
    yield "Driver", facts.driver or "none; GPU benchmarks will be skipped"
    engine = facts.engine
    if isinstance(engine, NoEngine):
        yield "Engine", f"{engine.reason}; runs will use virtualenvs"
    else:
        yield "Engine", f"Docker {engine.version}, runtimes: {', '.join(engine.runtimes)}"
        absent = f"none yet; a run pulls {PULLED_BASE}, or make one with `bumpbench base-image`"
        yield "Base image", engine.base_image or absent
        if engine.disk:
            yield "Image disk", _free(engine.disk)
    yield "Disk", _free(facts.cache_disk)
    yield "conda-forge", "available" if facts.has_conda else "needs the `conda` extra, for CUDA before 11.8"


def describe_noise(noise: "Noise") -> str:
    if noise.smallest_change is None:
        return f"unknown: only {noise.rounds} rounds fitted. Give a larger --budget"
    method = f"from {noise.rounds} rounds of a Python loop against itself"
    return f"a change of {noise.smallest_change:.1%} in a minute ({method})"
