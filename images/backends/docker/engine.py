"""Talking to a Docker engine: building, and streaming files to it."""

import json
import os
import re
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import docker
from docker.errors import APIError, ImageNotFound
from requests import RequestException

from bumpbench.images.errors import CellError

from .connection import TIMEOUT_SECONDS as TIMEOUT_SECONDS
from .connection import connect as connect
from .connection import is_local as is_local

LABEL = "bumpbench.made"
# From the line that says most about why a step failed, to the one that says least.
CAUSES = (
    r"fatal error: |error: command .* failed: |: (command )?not found$",
    r"^E: |^ERROR: |^\w*Error: ",
    r"(?i)^error\b",
    r"^(?!Step |STEP |Remov\w+ intermediate|-+> |#\d+ )\S",
)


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


def build_failure(error: str, output: str, log: str) -> CellError:
    """`error` is the engine's own message, which for a failed command gives only its exit status."""
    cause = error.strip()
    if re.search("returned a non-zero|did not complete successfully|exit status|exit code", error):
        step = re.split(r"(?m)^(?:Step|STEP) \d+/\d+", re.sub(r"\x1b\[\d+m", "", output))[-1].partition("\n")[2]
        lines = [re.sub(r"^#\d+ [\d.]+ ", "", line).strip() for line in step.splitlines()]
        lines = [line for line in lines if not re.match(r"#\d+ ", line)]
        cause = next((line for pattern in CAUSES for line in reversed(lines) if re.search(pattern, line)), cause)
    return CellError("failed", f"the image did not build: {cause}", log)


def _name_leftovers(client: docker.DockerClient, output: str) -> None:
    """Tag the earlier stages and the last step of a failed build. They stay as a cache, and `clean` finds them."""
    for stage in re.split(r"(?mi)^(?:\[\d+/\d+\] )?Step \d+/\d+ ?: FROM ", output)[1:]:
        own_steps = re.split(r"(?mi)^(?:\[\d+/\d+\] )?Step \d+/", stage, maxsplit=1)[1:]
        for identity in re.findall(r"(?m)^ ?--+> ([0-9a-f]{12})$", "".join(own_steps))[-1:]:
            with suppress(APIError, RequestException):
                if not client.images.get(identity).attrs.get("RepoTags"):
                    client.api.tag(identity, "bumpbench-layer", identity)


def classic_build(
    client: docker.DockerClient,
    tag: str,
    context: Iterable[bytes],
    network: bool,
    dockerfile: str | None = None,
    target: str | None = None,
    args: dict[str, str] | None = None,
) -> None:
    """Build a tar through the engine's API, which needs no docker command."""
    log = []
    try:
        for event in client.api.build(
            fileobj=context,  # type: ignore[arg-type]
            custom_context=True,
            tag=tag,
            rm=True,
            forcerm=True,
            network_mode="host" if network else "none",
            use_config_proxy=network,  # a proxy's URL may hold a password
            timeout=TIMEOUT_SECONDS,
            decode=True,
            dockerfile=dockerfile,
            target=target,
            buildargs=args,
        ):
            log.append(event.get("stream", ""))
            if "error" in event:
                raise build_failure(event["error"], "".join(log), "".join(log) + event["error"])
    except APIError as error:
        raise build_failure(str(error.explanation), "".join(log), "".join(log)) from None
    finally:
        _name_leftovers(client, "".join(log))


def build_image(
    client: docker.DockerClient, tag: str, dockerfile: str, context: Mapping[str, Path], network: bool = False
) -> None:
    classic_build(client, tag, tar_stream({"Dockerfile": dockerfile, **context}), network)


def quoted(value: object) -> str:
    """A string or a command's words for a Dockerfile, where they stay data whatever they hold."""
    text = json.dumps(value, ensure_ascii=False)
    return text.replace("$", "\\$") if isinstance(value, str) else text
