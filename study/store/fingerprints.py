"""What identifies a [[benchmark]] entry in a run's records."""

from dataclasses import asdict
from pathlib import Path

from bumpbench.images.cache import digest, file_sha256
from bumpbench.images.resolve.local_projects import source_files
from bumpbench.matrix.model import Benchmark

OPTIONAL_KEYS = ("flush_l2", "source", "reader", "output", "setup_once", "tests", "test_command", "prepare")


def entry_name(benchmark: Benchmark) -> str:
    return benchmark.name or Path(benchmark.target).name


def files_of(benchmark: Benchmark) -> list[Path]:
    path = Path(benchmark.target)
    if benchmark.tests and path.is_dir():  # it may be the whole project, with a virtualenv in it
        return [file for file in source_files(path) if file.suffix == ".py"]
    return [] if benchmark.kind != "file" else sorted(path.rglob("*.py")) if path.is_dir() else [path]


def fingerprint(benchmark: Benchmark) -> str:
    """Changes when the benchmark does, but not when it moves."""
    target: object = benchmark.target
    if benchmark.kind == "file":
        target = list(map(file_sha256, files_of(benchmark)))
    return digest(
        target,
        benchmark.params,
        benchmark.warmup,
        {name: asdict(pattern) for name, pattern in benchmark.metrics.items()},
        *((key, value) for key in OPTIONAL_KEYS if (value := getattr(benchmark, key))),
    )
