"""The Apptainer backend: the Docker backend's images as files, which run where there is no engine."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from bumpbench.images.cache import cached, digest, is_made, make_once
from bumpbench.images.errors import CellError, EngineError
from bumpbench.images.gpus import Gpu, selected_gpus, showing
from bumpbench.images.lock import Lock, Target
from bumpbench.images.resolve.interpreters import host_platform
from bumpbench.images.scratch import Scratch
from bumpbench.images.sizes import Needs
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Access, Cell, Matrix
from bumpbench.matrix.variables import inherited

from .interface import Backend, Built, Environment, benchmark_folders, harness_folder
from .venv import HostProcess

if TYPE_CHECKING:
    from .docker.backend import DockerBackend

KIND = "apptainer"


@dataclass(frozen=True)
class Image:
    name: str  # the file
    python: str
    options: Sequence[str]
    variables: Mapping[str, str]
    scratch: Path  # the folder on the host that is /tmp inside

    def start(self, variables: Mapping[str, str]) -> HostProcess:
        own = {f"APPTAINERENV_{key}": value for key, value in {**self.variables, **variables}.items()}
        return HostProcess(
            ["apptainer", "-q", "exec", *self.options, self.name, self.python, str(harness_folder() / "launch.py")],
            inherited() | own,
        )

    def path(self, host: str) -> str:
        return host

    def tool(self, host: Path) -> str:
        copy = self.scratch / host.name
        if not copy.exists():
            (shutil.copytree if host.is_dir() else shutil.copy)(host, copy)
        return f"/tmp/{host.name}"


class ApptainerBackend:
    name = KIND
    missing_gpu_advice = None

    def __init__(self, access: Access, folders: Sequence[str]) -> None:
        if not shutil.which("apptainer"):
            raise BadInput(
                "--backend apptainer: there is no `apptainer` on the PATH. Install it, or use --backend venv."
            )
        self.access, self.folders, self.selected = access, folders, selected_gpus(access.gpus)
        self.no_engine = ""
        self.scratch = Scratch()

    @cached_property
    def docker(self) -> "DockerBackend | None":
        from .docker.backend import DockerBackend

        try:
            return DockerBackend(Access(gpus=()), ())
        except EngineError as error:
            self.no_engine = str(error)
            return None

    def _key(self, cell: Cell, lock: Lock) -> str:
        return digest(
            lock.key, cell.base, cell.apt, cell.steps, cell.image, dict(cell.pins) if cell.steps or cell.apt else ()
        )

    def target(self, cell: Cell) -> Target:
        if cell.is_existing:
            raise CellError("skipped", "it names its own environment, so it needs the docker or the venv backend")
        if self.docker:
            return self.docker.target(cell)
        return Target(cell.python, platform=host_platform(), needs_python=bool(cell.conda))

    def is_built(self, cell: Cell, lock: Lock) -> bool:
        return is_made(KIND, self._key(cell, lock))

    def _missing(self, cells: Sequence[tuple[Cell, Lock]]) -> list[tuple[Cell, Lock]]:
        return [(cell, lock) for cell, lock in cells if not self.is_built(cell, lock)]

    def needs(self, cells: Sequence[tuple[Cell, Lock]]) -> Needs:
        missing = self._missing(cells)
        return self.docker.needs(missing) if missing and self.docker else Needs(0, {})

    def _convert(self, tag: str, folder: Path) -> None:
        assert self.docker
        folder.mkdir()
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".tar") as archive:
            archive.writelines(self.docker.client.api.get_image(tag))
            archive.flush()
            command = [
                "apptainer",
                "-q",
                "build",
                "--disable-cache",
                str(folder / "image.sif"),
                f"docker-archive:{archive.name}",
            ]
            done = subprocess.run(command, capture_output=True, encoding="utf-8", stdin=subprocess.DEVNULL)
        if done.returncode:
            raise CellError(
                "failed", f"apptainer could not convert {tag}: {''.join(done.stderr.splitlines()[-1:])}", done.stderr
            )

    def _image(self, cell: Cell, lock: Lock) -> Image:
        from .docker.staging import ROOT

        data = {name: f"/data/{name}" for name in self.access.data}
        binds = [f"{harness_folder()}:{harness_folder()}:ro", *self.folders, f"{self.scratch.name}:/tmp"]
        binds += [f"{self.access.data[name]}:{inside}:ro" for name, inside in data.items()]
        # The home folder stays out, or its ~/.cupy and ~/.local would take part.
        options = [
            "--no-privs",
            "--cleanenv",
            "--no-eval",
            "--no-home",
            "--no-mount=tmp,cwd",
            "--pwd=/",
        ]
        if self.selected:
            options.append("--nv")
        # A folder under /tmp is bound after /tmp itself.
        options += [f"--bind={bind}" for bind in sorted(binds, key=lambda bind: not bind.endswith(":/tmp"))]
        variables = {"BUMPBENCH_SCRATCH": "/tmp", "PYTHONDONTWRITEBYTECODE": "1", "CUPY_CACHE_DIR": "/tmp/cupy", **data}
        variables |= showing(self.selected)
        file = cached(KIND) / self._key(cell, lock) / "image.sif"
        return Image(str(file), f"{ROOT}/venv/bin/python", options, variables, Path(self.scratch.name))

    def build(self, cells: Sequence[tuple[Cell, Lock]], built: Built) -> dict[str, Environment | CellError]:
        missing = self._missing(cells)
        made = self.docker.build(missing, lambda cell: None) if missing and self.docker else {}
        outcomes: dict[str, Environment | CellError] = {}
        for cell, lock in cells:
            try:
                if isinstance(docker_image := made.get(cell.id), CellError):
                    raise docker_image
                if docker_image:
                    make_once(KIND, self._key(cell, lock), partial(self._convert, docker_image.name))
                if not self.is_built(cell, lock):
                    lack = "its image must be built by a Docker engine, and none is here"
                    mend = "Run `bumpbench build` where there is one, with this cache, or use --backend venv"
                    raise CellError("failed", f"{lack} ({self.no_engine}). {mend}")
                outcomes[cell.id] = self._image(cell, lock)
            except CellError as error:
                outcomes[cell.id] = error
            built(cell)
        return outcomes

    def gpus(self) -> Sequence[Gpu]:
        return self.selected

    def close(self) -> None:
        self.scratch.cleanup()
        if docker := vars(self).get("docker"):  # reading the property would connect to the engine
            docker.close()


def open_apptainer(matrix: Matrix) -> tuple[Backend, str]:
    return ApptainerBackend(matrix.access, benchmark_folders(matrix)), "Using Apptainer."
