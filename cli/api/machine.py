"""What this machine has, for `doctor`."""

import os
import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from bumpbench.images.backends.docker.bases import LOCAL_BASE
from bumpbench.images.backends.docker.engine import connect, image_id, is_local
from bumpbench.images.cache import cached
from bumpbench.images.errors import EngineError
from bumpbench.images.gpus import Gpu, local_gpus
from bumpbench.images.resolve import conda
from bumpbench.matrix.model import DEFAULT_BASE, RUNNING_PYTHON
from bumpbench.study.measure.machine import describe_machine

PULLED_BASE = DEFAULT_BASE.format(python=RUNNING_PYTHON)


@dataclass(frozen=True)
class Disk:
    path: Path
    free_bytes: int


@dataclass(frozen=True)
class Engine:
    version: str
    runtimes: tuple[str, ...]
    base_image: str | None
    disk: Disk | None  # None if the engine's files cannot be seen from here


@dataclass(frozen=True)
class NoEngine:
    reason: str


@dataclass(frozen=True)
class Facts:
    cpu: str
    cores: int
    memory_gib: int
    gpus: tuple[Gpu, ...]
    driver: str | None
    engine: Engine | NoEngine
    cache_disk: Disk
    has_conda: bool


def _disk(path: Path) -> Disk:
    return Disk(path, shutil.disk_usage(path).free)


def _engine() -> Engine | NoEngine:
    try:
        client = connect()
    except EngineError as error:
        return NoEngine(str(error))
    with closing(client):
        info = client.info()
        root = info["DockerRootDir"]
        return Engine(
            version=info["ServerVersion"],
            runtimes=tuple(sorted(info.get("Runtimes") or ())),
            base_image=next((name for name in (PULLED_BASE, LOCAL_BASE) if image_id(client, name)), None),
            disk=_disk(Path(root)) if is_local(client) and os.path.exists(root) else None,
        )


def machine_facts() -> Facts:
    gpus = local_gpus()
    machine = describe_machine(gpus)
    return Facts(
        cpu=machine["cpu"],
        cores=machine["cores"],
        memory_gib=machine["memory_gib"],
        gpus=tuple(gpus),
        driver=machine["driver"],
        engine=_engine(),
        cache_disk=_disk(cached("scratch").parent),
        has_conda=conda.available(),
    )
