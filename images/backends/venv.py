"""The backends that run on the host: virtualenvs, and the running interpreter."""

import os
import platform
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bumpbench.images.cache import cached, digest, is_made, make_once
from bumpbench.images.errors import CellError
from bumpbench.images.gpus import Gpu, selected_gpus, showing
from bumpbench.images.lock import Lock, Target, loader_variables
from bumpbench.images.resolve import archives, conda
from bumpbench.images.resolve.interpreters import find_python, host_platform, version_of
from bumpbench.images.resolve.uv import UvError, listed, uv
from bumpbench.images.scratch import Scratch
from bumpbench.images.sizes import Needs, disk_size, download_size, parts_of
from bumpbench.images.threads import thread_pool
from bumpbench.matrix.cuda import stack
from bumpbench.matrix.model import Access, Cell, Matrix
from bumpbench.matrix.secrets import redacted
from bumpbench.matrix.variables import inherited

from .interface import Backend, Built, Environment, benchmark_folders, harness_folder
from .namespace import Namespace

PARALLEL_BUILDS = 4


class HostProcess:
    def __init__(self, command: Sequence[str], variables: Mapping[str, str]) -> None:
        # A session of its own, so that Ctrl-C reaches only us and we decide how it ends.
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, env=variables, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )

    def send(self, line: bytes) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), line)

    def receive(self) -> bytes:
        assert self.process.stdout
        return self.process.stdout.readline()

    def close(self) -> str:
        try:
            return self.process.communicate(timeout=30)[1].decode(errors="replace")
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.communicate()[1].decode(errors="replace")


@dataclass(frozen=True)
class HostEnvironment:
    name: str
    python: str
    variables: Mapping[str, str]
    # A built environment sees only what its lock holds.
    isolated: bool
    namespace: Namespace

    def start(self, variables: Mapping[str, str]) -> HostProcess:
        merged = inherited()
        if self.isolated:
            merged = {key: value for key, value in merged.items() if not key.startswith("PYTHON")}
            merged |= {"PYTHONDONTWRITEBYTECODE": "1", "VIRTUAL_ENV": self.name}
        merged |= {**self.variables, **variables}
        merged["PATH"] = ":".join(filter(None, (os.path.dirname(self.python), merged.get("PATH"))))
        if own := self.variables.get("BUMPBENCH_LIBRARIES"):
            merged["LD_LIBRARY_PATH"] = ":".join(filter(None, (own, merged.get("LD_LIBRARY_PATH"))))
        return HostProcess([*self.namespace.entry(), self.python, str(harness_folder() / "launch.py")], merged)

    def path(self, host: str) -> str:
        return host

    def tool(self, host: Path) -> str:
        return str(host)


class VenvBackend:
    name = "venv"
    missing_gpu_advice = None

    def __init__(self, access: Access, folders: Sequence[str] = ()) -> None:
        """`folders` are those of the benchmarks."""
        self.selected = selected_gpus(access.gpus)
        self.scratch = Scratch()
        self.namespace = Namespace(self.scratch.name, folders)
        self.variables = {**access.data, "BUMPBENCH_SCRATCH": self.scratch.name}
        if self.selected or access.gpus is not None:
            self.variables |= showing(self.selected)

    def existing(self, cell: Cell) -> str | None:
        return cell.interpreter

    def target(self, cell: Cell) -> Target:
        if interpreter := self.existing(cell):
            return Target(version_of(interpreter), interpreter, existing=True)
        if cell.image or cell.dockerfile or cell.apt or cell.steps or stack.source_of(cell) == "image":
            raise CellError("skipped", "it needs an image, so the docker backend")
        interpreter = None if cell.conda or stack.source_of(cell) == "conda" else find_python(cell.python)
        if interpreter:
            return Target(version_of(interpreter), interpreter)
        if not conda.available() and stack.source_of(cell) != "conda":
            raise CellError("skipped", f"no Python {cell.python} here. Install one, or bumpbench's `conda` extra")
        return Target(cell.python, platform=host_platform(), needs_python=True)

    def _key(self, lock: Lock) -> str:
        return digest(lock.key, None if lock.conda else find_python(lock.python))

    def is_built(self, cell: Cell, lock: Lock) -> bool:
        return bool(self.existing(cell)) or is_made("envs", self._key(lock))

    def needs(self, cells: Sequence[tuple[Cell, Lock]]) -> Needs:
        # Environments link to one unpacked copy of each package.
        parts = {part for cell, lock in cells if not self.is_built(cell, lock) for part in parts_of(lock)}
        return Needs(sum(map(download_size, parts)), {str(cached("envs")): disk_size(parts)})

    def build(self, cells: Sequence[tuple[Cell, Lock]], built: Built) -> dict[str, Environment | CellError]:
        def attempt(cell: Cell, lock: Lock) -> Environment | CellError:
            try:
                return self._build(cell, lock)
            except UvError as error:
                return CellError("failed", error.reason, error.log)
            except CellError as error:
                return error
            finally:
                built(cell)

        with thread_pool(PARALLEL_BUILDS) as pool:
            jobs = {cell.id: pool.submit(attempt, cell, lock) for cell, lock in cells}
        return {cell: job.result() for cell, job in jobs.items()}

    def _build(self, cell: Cell, lock: Lock) -> HostEnvironment:
        if interpreter := self.existing(cell):
            return HostEnvironment(interpreter, interpreter, self.variables, isolated=False, namespace=self.namespace)
        natives = [archives.unpacked(archive) for archive in lock.archives]
        if lock.conda:
            natives.append(conda.prefix(lock.conda))
        interpreter = str(natives[-1] / "bin/python") if lock.conda else find_python(lock.python)
        if interpreter is None:
            raise CellError("skipped", f"the lock is for Python {lock.python}, which is not here. Install it")
        folder = make_once("envs", self._key(lock), lambda folder: _fill(folder, interpreter, lock))
        site = str(next(folder.glob("lib/*/site-packages")))
        variables = loader_variables(lock, site, [str(native / "lib") for native in natives])
        if lock.on_conda:
            variables |= {"CONDA_PREFIX": str(natives[-1]), "PATH": f"{natives[-1]}/bin:{os.environ.get('PATH', '')}"}
        return HostEnvironment(
            str(folder), str(folder / "bin/python"), self.variables | variables, isolated=True, namespace=self.namespace
        )

    def gpus(self) -> Sequence[Gpu]:
        return self.selected

    def close(self) -> None:
        self.namespace.close()
        self.scratch.cleanup()


class CurrentBackend(VenvBackend):
    name = "current"

    def existing(self, cell: Cell) -> str | None:
        return cell.interpreter or sys.executable

    def target(self, cell: Cell) -> Target:
        if cell.conda:
            raise CellError("skipped", "it has conda packages, so it needs the venv or the docker backend")
        if cell.image or cell.dockerfile:
            raise CellError("skipped", "it needs an image, so the docker backend")
        return super().target(cell) if cell.interpreter else Target(platform.python_version(), existing=True)


def open_venv(matrix: Matrix) -> tuple[Backend, str]:
    return VenvBackend(matrix.access, benchmark_folders(matrix)), "Using virtualenvs."


def open_current(matrix: Matrix) -> tuple[Backend, str]:
    return CurrentBackend(matrix.access, benchmark_folders(matrix)), "Using the running interpreter."


def _fill(folder: Path, interpreter: str, lock: Lock) -> None:
    uv(
        "venv",
        "--no-project",
        f"--python={interpreter}",
        *(["--system-site-packages"] if lock.on_conda else []),
        folder,
    )
    if not lock.packages:
        return
    python = str(folder / "bin/python")
    with Scratch() as scratch:
        uv(
            *("pip", "install", "--no-deps", "--no-sources", f"--python={python}", *lock.build_options),
            *listed("--requirements", (package.line for package in lock.packages), Path(scratch)),
            *listed("--build-constraints", lock.build_constraints, Path(scratch)),
        )
    site = next(folder.glob("lib/*/site-packages"))
    for origin in site.glob("*.dist-info/direct_url.json"):  # uv cuts a login from it, but no other token
        origin.write_text(redacted(origin.read_text(encoding="utf-8")), encoding="utf-8")
    # cuDNN 8.7 and 8.8 open NVRTC by a name without a version, which its wheel does not have.
    for nvrtc in sorted(site.glob("nvidia/cuda_nvrtc/lib/libnvrtc.so.*"))[:1]:
        with suppress(FileExistsError):
            nvrtc.with_name("libnvrtc.so").symlink_to(nvrtc.name)
    # Every round starts fresh processes, and without bytecode each would compile its imports again.
    command = [python, "-m", "compileall", "-qq", "-j0", "-x", "/tests/", str(site)]
    subprocess.run(command, capture_output=True, env=inherited())  # a package's .pth file runs here
