"""The Docker backend: an image for each lock."""

import os
import resource
from collections.abc import Collection, Sequence
from dataclasses import replace

from requests import RequestException

from bumpbench.images.backends.interface import Backend, Built, Environment, benchmark_folders
from bumpbench.images.cache import cached
from bumpbench.images.errors import CellError, EngineError
from bumpbench.images.gpus import Gpu, selected_gpus
from bumpbench.images.lock import Image, Lock, Target
from bumpbench.images.resolve import conda
from bumpbench.images.resolve.interpreters import uv_platform
from bumpbench.images.resolve.uv import UvError
from bumpbench.images.sizes import Needs, Part, disk_size, download_size
from bumpbench.images.threads import thread_pool
from bumpbench.matrix.cuda import stack
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Access, Cell, Dockerfile, Matrix

from .bases import Base, base_name, obtain
from .connection import Client, connect, is_local, is_podman
from .containers import Container, Surroundings
from .dockerfiles import Builder, Recipe, layer_tags, layered
from .engine import image_id
from .own_images import OwnImage, own_image
from .staging import ROOT

PARALLEL_BUILDS = 8


class DockerBackend:
    name = "docker"
    missing_gpu_advice = "Podman does this silently; from 5.4 on set cdi = true under [gpu], or use --backend venv"

    def __init__(self, access: Access, folders: Sequence[str]) -> None:
        self.client = connect()
        self.info = self.client.info()
        # A rootless engine's root is the calling user.
        security = " ".join(self.info.get("SecurityOptions") or ())
        rootless = "rootless" in security
        user = "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"
        memlock = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] if rootless else -1
        self.surroundings = Surroundings(access, folders, self._find_gpus(access), user, memlock, "selinux" in security)
        self.own_images: dict[Dockerfile, OwnImage | CellError] = {}
        self.bases: dict[str, Base | CellError] = {}
        self.containers: dict[str, Container] = {}

    @property
    def announcement(self) -> str:
        engine = "Podman" if is_podman(self.client) else "Docker"
        where = f" at {self.client.host}" if isinstance(self.client, Client) and not is_local(self.client) else ""
        return f"Using {engine} {self.info.get('ServerVersion', '')}{where}."

    def _find_gpus(self, access: Access) -> list[Gpu]:
        if is_local(self.client):
            return selected_gpus(access.gpus)
        # We cannot look at another machine's GPUs, so we go by the matrix file and by the engine's runtimes.
        everything = ["all"] if access.cdi or "nvidia" in (self.info.get("Runtimes") or ()) else []
        return [
            Gpu(device, device, "remote GPU", "") for device in (everything if access.gpus is None else access.gpus)
        ]

    def base(self, cell: Cell) -> Base:
        name = base_name(cell)
        if name not in self.bases:
            try:
                self.bases[name] = obtain(self.client, cell)
            except CellError as error:
                self.bases[name] = error
        found = self.bases[name]
        if isinstance(found, CellError):
            raise found
        return found

    def own_image(self, file: Dockerfile) -> OwnImage:
        if file not in self.own_images:
            try:
                host = self.own_image(replace(file, donor=None, taken=())) if file.donor else None
                self.own_images[file] = own_image(self.client, file, host)
            except CellError as error:
                self.own_images[file] = error
            except RequestException as error:
                raise EngineError(f"the Docker engine failed while building {file.path}: {error}") from None
        found = self.own_images[file]
        if isinstance(found, CellError):
            raise found
        return found

    def target(self, cell: Cell) -> Target:
        if cell.dockerfile:  # what it holds is known only once it is built
            lock = self.own_image(cell.dockerfile).lock
            return Target(lock.python, existing=True, image=lock.image)
        if cell.interpreter:
            raise CellError("skipped", "it names an interpreter on the host, so it needs the venv backend")
        if (cell.free_threaded and not cell.image) or cell.build_options:
            raise CellError("skipped", "a free-threaded Python, or --config-settings, needs the venv backend")
        base = self.base(cell)
        if cell.image:
            if not base.pythons:
                raise CellError("failed", f"the image {base.name} has no Python 3. Use it as [image] base instead")
            return Target(base.pythons[0][0], existing=True)
        platform = uv_platform(base.machine, base.glibc)
        if stack.source_of(cell) != "conda" and not cell.conda:
            if found := base.python(cell.python):
                return Target(found[0], platform=platform)
            if not conda.available():
                mend = "Use a base image that has it, or install bumpbench's `conda` extra"
                raise CellError("skipped", f"the image {base.name} has no Python {cell.python}. {mend}")
        return Target(cell.python, platform=platform, needs_python=True)

    def recipe(self, cell: Cell, lock: Lock) -> Recipe:
        return Recipe(cell, lock, self.base(cell))

    def is_built(self, cell: Cell, lock: Lock) -> bool:
        return bool(cell.is_existing or image_id(self.client, self.recipe(cell, lock).tag))

    def needs(self, cells: Sequence[tuple[Cell, Lock]]) -> Needs:
        recipes = [self.recipe(cell, lock) for cell, lock in cells if not cell.is_existing]
        plans = layered(recipes)
        layers: dict[str, Collection[Part]] = {}
        for recipe in recipes:
            if image_id(self.client, recipe.tag):
                continue
            contents = [recipe.interpreter, *plans[recipe.tag]]
            layers |= zip(layer_tags(recipe, plans[recipe.tag]), contents, strict=True)
        missing = [parts for tag, parts in layers.items() if not image_id(self.client, tag)]
        distinct = {part for parts in missing for part in parts}
        sizes = list(map(disk_size, missing))
        # While a layer is built, the engine also holds its context and the container that it is made from.
        disk = {
            str(cached("uv")): disk_size(distinct),
            self.info["DockerRootDir"]: sum(sizes) + 2 * max(sizes, default=0),
        }
        return Needs(sum(map(download_size, distinct)), disk)

    def build(self, cells: Sequence[tuple[Cell, Lock]], built: Built) -> dict[str, Environment | CellError]:
        own = {cell.id: self._own_container(cell.dockerfile, lock) for cell, lock in cells if cell.dockerfile}
        recipes = [self.recipe(cell, lock) for cell, lock in cells if not cell.dockerfile]
        builder = Builder(self.client, [recipe for recipe in recipes if not recipe.cell.image])

        def attempt(recipe: Recipe) -> Environment | CellError:
            try:
                if recipe.cell.image:
                    return self._container(recipe.base.name, recipe.base.pythons[0][1])
                builder.build(recipe)
                return self._container(recipe.tag, f"{ROOT}/venv/bin/python")
            except UvError as error:
                return CellError("failed", error.reason, error.log)
            except CellError as error:
                return error
            except RequestException:
                raise EngineError("the Docker engine has gone away") from None
            finally:
                built(recipe.cell)

        with thread_pool(PARALLEL_BUILDS) as pool:
            return own | {
                recipe.cell.id: outcome for recipe, outcome in zip(recipes, pool.map(attempt, recipes), strict=True)
            }

    def _own_container(self, file: Dockerfile, lock: Lock) -> Environment | CellError:
        built = self.own_image(file)
        if not lock.image or built.lock.image != lock.image:
            name = os.path.basename(file.path)
            return CellError("failed", f"{name} now builds another image than the locked one. Start a new run")
        return self._container(built.tag, lock.image.python, lock.image)

    def _container(self, image: str, python: str, own: Image | None = None) -> Container:
        return self.containers.setdefault(image, Container(self.client, image, python, self.surroundings, own))

    def gpus(self) -> Sequence[Gpu]:
        return self.surroundings.gpus

    def close(self) -> None:
        with thread_pool(PARALLEL_BUILDS) as pool:
            list(pool.map(Container.close, self.containers.values()))
        self.client.close()


def open_docker(matrix: Matrix) -> tuple[Backend, str]:
    try:
        backend = DockerBackend(matrix.access, benchmark_folders(matrix))
    except EngineError as error:
        raise BadInput(f"--backend docker: {error}. Start one, set DOCKER_HOST, or use --backend venv.") from None
    return backend, backend.announcement
