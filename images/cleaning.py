"""Removing the images, environments and downloads that bumpbench made, and nothing else."""

import shutil
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from docker.errors import APIError

from .backends.docker.bases import LOCAL_BASE
from .backends.docker.engine import LABEL, connect
from .cache import own_folders

REPOSITORIES = ("bumpbench-cell:", "bumpbench-layer:")


@dataclass(frozen=True)
class RemovedImages:
    count: int
    in_use: int = 0  # these could not be removed


@dataclass(frozen=True)
class RemovedFiles:
    size: int  # in bytes
    folder: Path | None  # None if the cache was empty


def remove_images(base: bool, dry_run: bool) -> RemovedImages:
    """`base` includes the local base image. Raises EngineError if no engine answers."""
    # The name is checked as well as the label, because a user's image inherits the label of the one it is built from.
    names = (*REPOSITORIES, LOCAL_BASE) if base else REPOSITORIES
    with closing(connect()) as client:
        images = client.api.images(filters={"label": LABEL})
        tags = [tag for image in images for tag in image.get("RepoTags") or () if tag.startswith(names)]
        if dry_run:
            return RemovedImages(len(tags))
        stopped = {"label": f"{LABEL}=container", "status": ["created", "exited", "dead"]}
        for container in client.api.containers(all=True, filters=stopped):
            with suppress(APIError):
                client.api.remove_container(container["Id"])
        in_use = 0
        for tag in tags:
            try:
                client.api.remove_image(tag)
            except APIError:
                in_use += 1
    return RemovedImages(len(tags) - in_use, in_use)


def remove_files(dry_run: bool) -> RemovedFiles:
    folders = own_folders()
    files = [path.lstat() for folder in folders for path in folder.rglob("*")]
    size = sum({status.st_ino: status.st_size for status in files}.values())  # hard links count once
    if not dry_run:
        for folder in folders:
            shutil.rmtree(folder)
    return RemovedFiles(size, folders[0].parent if folders else None)
