"""Removing the images, environments and downloads that bumpbench made, and nothing else."""

import re
import shutil
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from docker.errors import APIError, NotFound

from .backends.docker.bases import LOCAL_BASE
from .backends.docker.engine import LABEL, connect
from .cache import own_folders
from .scratch import abandoned, remove_tree

REPOSITORIES = ("bumpbench-cell:", "bumpbench-layer:")


@dataclass(frozen=True)
class RemovedImages:
    count: int
    in_use: int = 0  # these could not be removed


@dataclass(frozen=True)
class RemovedFiles:
    size: int  # in bytes
    folder: Path | None  # None if the cache was empty
    scratch: int = 0  # the folders of killed runs among them


def remove_images(base: bool, dry_run: bool) -> RemovedImages:
    """`base` includes the local base image. Raises EngineError if no engine answers."""
    names = (*REPOSITORIES, LOCAL_BASE) if base else REPOSITORIES
    with closing(connect()) as client:
        # By name, because a user's image inherits the label of the one it is built from. Podman adds a registry.
        tags = [
            tag
            for image in client.api.images()
            for tag in image.get("RepoTags") or ()
            if re.sub(r"^(localhost|docker\.io/library)/", "", tag).startswith(names)
        ]
        # An interrupted build leaves its last step without a name.
        unnamed = client.api.images(filters={"label": f"{LABEL}=layer", "dangling": True})
        tags += [image["Id"] for image in unnamed]
        if dry_run:
            return RemovedImages(len(tags))
        for container in client.api.containers(all=True, filters={"label": f"{LABEL}=container"}):
            if container["State"] != "running":
                with suppress(APIError):
                    client.api.remove_container(container["Id"])
        in_use = 0
        for tag in tags:
            try:
                client.api.remove_image(tag)
            except NotFound:  # it went with the image that was built on it
                continue
            except APIError:
                in_use += 1
    return RemovedImages(len(tags) - in_use, in_use)


def remove_files(dry_run: bool) -> RemovedFiles:
    cache, scratch = own_folders(), list(abandoned())
    folders = [*cache, *scratch]
    files = [path.lstat() for folder in folders for path in folder.rglob("*")]
    size = sum({status.st_ino: status.st_size for status in files}.values())  # hard links count once
    if not dry_run:
        for folder in cache:
            shutil.rmtree(folder)
        for folder in scratch:
            remove_tree(folder)
    return RemovedFiles(size, cache[0].parent if cache else None, len(scratch))
