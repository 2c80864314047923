"""The parts of an exported cell that run it: its benchmarks, and a shell script."""

import json
import shlex
import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from bumpbench.matrix.model import Cell, Matrix

from .resolve.local_projects import source_files

WORK = "/bumpbench/work"
MAX_FOLDER_BYTES = 200 * 10**6


def _copy(file: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, target)


def write_benchmarks(matrix: Matrix, cell: Cell, folder: Path, out: Path, say: Callable[[str], None]) -> None:
    """Copy each benchmark with its folder, which may hold modules and data that it needs. `out` is left out."""
    (folder / "work").mkdir(parents=True)
    entries = []
    for number, benchmark in enumerate(matrix.benchmarks):
        entry = asdict(benchmark) | {"params": {**benchmark.params, **cell.params}}
        if benchmark.folder:
            root, target = Path(benchmark.folder), Path(benchmark.target)
            files = [file for file in source_files(root) if not file.is_relative_to(out.absolute())]
            if sum(file.stat().st_size for file in files) > MAX_FOLDER_BYTES:
                say(f"{root} is too large to export whole, so only its Python files are. Put data under [data].")
                files = [file for file in files if file.suffix == ".py"]
            if benchmark.kind == "file":
                files += source_files(target) if target.is_dir() else [target]
                entry["target"] = str(Path(WORK, str(number), target.relative_to(root)))
            entry["folder"] = f"{WORK}/{number}"
            (folder / f"work/{number}").mkdir()
            for file in files:
                _copy(file, folder / f"work/{number}" / file.relative_to(root))
        if benchmark.imports:
            entry["imports"] = f"{WORK}/{number}-imports"
            for file in source_files(Path(benchmark.imports)):
                if not file.is_relative_to(out.absolute()):
                    _copy(file, folder / f"work/{number}-imports" / file.relative_to(benchmark.imports))
        entries.append(entry)
    (folder / "benchmarks.json").write_text(json.dumps(entries, indent=1) + "\n", encoding="utf-8")


def run_script(matrix: Matrix, cell: Cell) -> str:
    tag = f"exported-{cell.id.lower()}"[:120].replace("_", "-").rstrip("-.")
    options = ["--rm", "--network", "none", "--shm-size", matrix.access.shm_size]
    for name, path in matrix.access.data.items():
        options += ["--volume", f"{path}:/data/{name}:ro", "--env", f"{name}=/data/{name}"]
    devices = matrix.access.gpus or ("all",)
    if matrix.access.cdi:
        gpus = [f"--device=nvidia.com/gpu={device}" for device in devices]
    else:
        gpus = ["--gpus", f'"device={",".join(devices)}"' if matrix.access.gpus else "all"]
    lines = [
        "#!/bin/sh",
        "# Builds the image and runs its benchmarks. Arguments go to `docker run`.",
        "set -e",
        f'if nvidia-smi -L >/dev/null 2>&1; then set -- {shlex.join(gpus)} --ulimit memlock=-1 "$@"; fi',
        f'docker build --tag {tag} "$(dirname "$0")"',
        f'docker run {shlex.join(options)} "$@" {tag}',
    ]
    return "\n".join(lines) + "\n"
