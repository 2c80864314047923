"""`export`: a cell's Dockerfile, lock and command, for somebody who has Docker and nothing else."""

import json
import shlex
import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from bumpbench.images.backends.docker.backend import DockerBackend
from bumpbench.images.errors import CellError
from bumpbench.images.export import export_image
from bumpbench.images.resolve.local_projects import source_files
from bumpbench.images.resolve.uv import UvError
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Cell, Matrix
from bumpbench.study.measure.environments import lock_cells
from bumpbench.study.store.continuing import locks_of_run
from bumpbench.study.store.folder import RunFolder

from .inputs import chosen_cells
from .measuring import opened

WORK = "/bumpbench/work"
MAX_FOLDER_BYTES = 200 * 10**6


def _copy(file: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, target)


def _write_benchmarks(matrix: Matrix, cell: Cell, folder: Path, out: Path, say: Callable[[str], None]) -> None:
    """A benchmark comes with its folder, which may hold its helpers and its data."""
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
                entry["target"] = f"{WORK}/{number}/{target.name}"
            entry["folder"] = f"{WORK}/{number}"
            (folder / f"work/{number}").mkdir()
            for file in files:
                _copy(file, folder / f"work/{number}" / file.relative_to(root))
        if benchmark.imports:
            entry["imports"] = f"{WORK}/{number}-imports"
            for file in (
                file for file in source_files(Path(benchmark.imports)) if not file.is_relative_to(out.absolute())
            ):
                _copy(file, folder / f"work/{number}-imports" / file.relative_to(benchmark.imports))
        entries.append(entry)
    (folder / "benchmarks.json").write_text(json.dumps(entries, indent=1) + "\n")


def _script(matrix: Matrix, cell: Cell) -> str:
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


def export(matrix: Matrix, wanted: list[str], out: Path, locks: Path | None) -> int:
    """Returns the exit status."""
    cells = chosen_cells(matrix, wanted)
    for cell in cells:
        if (out / cell.id).exists():
            raise BadInput(f"{out / cell.id} is there already. Remove it, or give another --out.")
    kept = locks_of_run(RunFolder(locks), matrix) if locks else {}
    exported, failed = 0, False
    with opened("docker", matrix) as (backend, progress):
        assert isinstance(backend, DockerBackend)
        found = lock_cells(matrix, backend, progress, kept)
        for cell in cells:
            lock, folder = found[cell.id], out / cell.id
            try:
                if isinstance(lock, CellError):
                    raise lock
                if cell.image:
                    raise CellError("skipped", f"it is the existing image {cell.image}")
                _write_benchmarks(matrix, cell, folder, out, progress.say)
                export_image(backend.recipe(cell, lock), folder)
            except (CellError, UvError) as error:
                shutil.rmtree(folder, ignore_errors=True)
                status = error.status if isinstance(error, CellError) else "failed"
                failed |= status == "failed"
                progress.say(f"{cell.id}: {status}: {error.reason}")
                continue
            (folder / "run.sh").write_text(_script(matrix, cell))
            (folder / "run.sh").chmod(0o755)
            exported += 1
            print(folder / "run.sh")
    return 3 if failed or not exported else 0
