"""`clean`: remove what bumpbench made, and nothing else."""

import shutil
from contextlib import closing, suppress

from docker import DockerClient
from docker.errors import APIError

from bumpbench.images.backends.docker.bases import LOCAL_BASE
from bumpbench.images.backends.docker.engine import LABEL, connect
from bumpbench.images.cache import own_folders
from bumpbench.images.errors import EngineError
from bumpbench.images.sizes import gigabytes
from bumpbench.reports.view.figures import counted

REPOSITORIES = ("bumpbench-cell:", "bumpbench-layer:")


def _clean_engine(client: DockerClient, base: bool, dry_run: bool) -> str:
    # A label alone would not do: an image that the user built from one of ours inherits it.
    names = (*REPOSITORIES, LOCAL_BASE) if base else REPOSITORIES
    images = client.api.images(filters={"label": LABEL})
    tags = [tag for image in images for tag in image.get("RepoTags") or () if tag.startswith(names)]
    if dry_run:
        return counted(len(tags), "image")
    stopped = {"label": f"{LABEL}=container", "status": ["created", "exited", "dead"]}
    for container in client.api.containers(all=True, filters=stopped):
        with suppress(APIError):
            client.api.remove_container(container["Id"])
    kept = 0
    for tag in tags:
        try:
            client.api.remove_image(tag)
        except APIError:
            kept += 1
    return counted(len(tags) - kept, "image") + (f" ({kept} more are in use, and stay)" if kept else "")


def clean(base: bool, dry_run: bool) -> None:
    verb = "Would remove" if dry_run else "Removed"
    try:
        with closing(connect()) as client:
            print(f"{verb} {_clean_engine(client, base, dry_run)}.")
    except EngineError as error:
        print(f"No images were looked at: {error}.")
    folders = own_folders()
    files = [path.lstat() for folder in folders for path in folder.rglob("*")]
    size = sum({status.st_ino: status.st_size for status in files}.values())
    for folder in () if dry_run else folders:
        shutil.rmtree(folder)
    print(f"{verb} {gigabytes(size)} of environments and downloads{f' from {folders[0].parent}' if folders else ''}.")
