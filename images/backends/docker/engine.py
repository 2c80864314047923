"""Talking to a Docker engine: connecting, building, and streaming files to it."""

import json
import os
import subprocess
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import docker
from docker.errors import APIError, DockerException, ImageNotFound
from requests import RequestException

from bumpbench.images.errors import CellError, EngineError

LABEL = "bumpbench.made"
TIMEOUT_SECONDS = 3600


def _context_host() -> str | None:
    """The SDK reads DOCKER_HOST but not `docker context use`, which rootless and desktop engines rely on."""
    try:
        command = ["docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}"]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=10).stdout.strip() or None
    except (OSError, subprocess.TimeoutExpired):
        return None


def connect() -> docker.DockerClient:
    host = os.environ.get("DOCKER_HOST") or _context_host() or "unix:///var/run/docker.sock"
    try:
        client = docker.from_env(environment={**os.environ, "DOCKER_HOST": host}, timeout=10, max_pool_size=64)
    except (DockerException, RequestException) as error:
        cause = "permission denied" if "Permission" in str(error) else "no Docker engine answers"
        raise EngineError(f"{cause} at {host}") from None
    client.api.timeout = TIMEOUT_SECONDS
    return client


def is_local(client: docker.DockerClient) -> bool:
    return client.api.base_url == "http+docker://localhost"


def image_id(client: docker.DockerClient, name: str) -> str | None:
    try:
        return str(client.images.get(name).id)
    except ImageNotFound:
        return None
    except APIError as error:
        if error.status_code != 400:
            raise
        raise CellError("failed", f"'{name}' is not an image's name: {error.explanation}") from None


def tar_stream(entries: Mapping[str, Path | str], owner: int = 0, follow_links: bool = False) -> Iterator[bytes]:
    """A tar of files, folders and texts, made as it is read: gigabytes need neither memory nor a temporary file."""
    pending = list(entries.items())
    while pending:
        name, content = pending.pop()
        info = tarfile.TarInfo(name)
        info.uid = owner
        if isinstance(content, str):
            info.size = len(content.encode())
            yield info.tobuf() + content.encode() + bytes(-info.size % tarfile.BLOCKSIZE)
            continue
        if content.is_symlink() and not follow_links:
            info.type, info.linkname = tarfile.SYMTYPE, os.readlink(content)
        elif content.is_dir():
            info.type, info.mode = tarfile.DIRTYPE, 0o755
            pending += [(f"{name}/{child.name}", child) for child in content.iterdir() if child.name != "__pycache__"]
        elif content.is_file():
            status = content.stat()
            # Readable by all whatever the umask, since containers do not run as root.
            info.mode = 0o755 if status.st_mode & 0o100 else 0o644
            info.size, info.mtime = status.st_size, int(status.st_mtime)
        else:
            continue
        yield info.tobuf()
        if info.size:
            with content.open("rb") as file:
                yield from iter(lambda: file.read(2**20), b"")
            if padding := -info.size % tarfile.BLOCKSIZE:
                yield bytes(padding)
    yield bytes(2 * tarfile.BLOCKSIZE)


def build_image(
    client: docker.DockerClient, tag: str, dockerfile: str, context: Mapping[str, Path], network: bool = False
) -> None:
    log = [dockerfile, "\n"]
    try:
        for event in client.api.build(
            fileobj=tar_stream({"Dockerfile": dockerfile, **context}),  # type: ignore[arg-type]
            custom_context=True,
            tag=tag,
            rm=True,
            forcerm=True,
            network_mode="host" if network else "none",
            use_config_proxy=network,  # a proxy's URL may hold a password
            timeout=TIMEOUT_SECONDS,
            decode=True,
        ):
            log.append(event.get("stream", ""))
            if "error" in event:
                said = [line for line in "".join(log[2:]).splitlines() if line.strip("\x1b[0m ") and line[0] != " "]
                said = [line for line in said if not line.startswith(("Step ", "Removing intermediate"))]
                cause = event["error"] if "returned a non-zero" not in event["error"] or not said else said[-1]
                cause = cause.replace("\x1b[91m", "").replace("\x1b[0m", "")
                raise CellError("failed", f"the image did not build: {cause}", "".join(log) + event["error"])
    except APIError as error:
        raise CellError("failed", f"the image did not build: {error.explanation}", "".join(log)) from None


def quoted(value: object) -> str:
    """A string or a command's words for a Dockerfile, where they stay data whatever they hold."""
    text = json.dumps(value, ensure_ascii=False)
    return text.replace("$", "\\$") if isinstance(value, str) else text
