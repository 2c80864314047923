"""The image of the user's own Dockerfile: built as it is written, and then read."""

import json
import os
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import docker
from docker.errors import APIError
from docker.utils.build import exclude_paths

from bumpbench.images.backends.interface import harness_folder
from bumpbench.images.cache import cached, digest, make_once
from bumpbench.images.errors import CellError
from bumpbench.images.lock import Image, Lock
from bumpbench.images.scratch import Scratch
from bumpbench.matrix.dockerfiles import ignored_patterns, instructions, sources, up_to
from bumpbench.matrix.model import Dockerfile

from .connection import is_podman
from .dockerfiles import render
from .engine import LABEL, build_failure, classic_build, image_id, tar_stream

# The Dockerfile's name within the context that the engine gets.
SENT_AS = ".bumpbench.Dockerfile"
SURVEY = "/bumpbench/harness/probes/image.py"
# An image may have its only Python outside the PATH. That one can find the others.
ANY_PYTHON = """
for python in python python3 /opt/*/bin/python /root/*/bin/python /opt/*/envs/*/bin/python .venv/bin/python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 6))' 2>/dev/null; then exec "$python" "$@"; fi
done
exit 127
"""


@dataclass(frozen=True)
class OwnImage:
    tag: str
    lock: Lock


def write_context(file: Dockerfile, output: IO[bytes]) -> None:
    """The files that `docker build` would send, with their modes, as a tar."""
    names = exclude_paths(file.context, ignored_patterns(file)) if any(sources(instructions(file.text))) else set()
    paths = {name: os.path.join(file.context, name) for name in names}
    for name, other in file.replaced:
        paths.pop(name, None)
        if other:
            paths[name] = other

    def owned_by_root(info: tarfile.TarInfo) -> tarfile.TarInfo:
        return info.replace(uid=0, gid=0, uname="", gname="", deep=False)

    # buildx looks only at the first header, and takes a PAX one for the text of a Dockerfile.
    with (
        tarfile.open(fileobj=output, mode="w", format=tarfile.GNU_FORMAT) as tar,
        Scratch() as folder,
    ):
        # The engine leaves out what .dockerignore names, so this keeps the two files out of a `COPY . .`.
        for name, text in ((SENT_AS, file.text), (".dockerignore", f"{SENT_AS}\n.dockerignore\n")):
            Path(folder, name).write_text(text, encoding="utf-8")
            paths[name] = os.path.join(folder, name)
        for name, path in sorted(paths.items()):
            tar.add(path, name, recursive=False, filter=owned_by_root)
    output.seek(0)


def _has_buildx() -> bool:
    try:
        return not subprocess.run(["docker", "buildx", "version"], capture_output=True).returncode
    except OSError:
        return False


def _buildkit_feature(file: Dockerfile) -> str | None:
    for step in up_to(instructions(file.text), file.target):
        flags = [word.partition("=")[0] for word in step.value.split()[:3] if word.startswith("--")]
        if step.name == "RUN" and step.value.startswith("--"):
            return f"RUN {flags[0]}"
        if step.name in ("COPY", "ADD") and (newer := [flag for flag in flags if flag not in ("--from", "--chown")]):
            return f"{step.name} {newer[0]}"
        if step.name in ("RUN", "COPY") and step.heredoc:
            return "a here-document"
    return None


def _buildx(file: Dockerfile, context: IO[bytes], tag: str) -> None:
    command = ["docker", "buildx", "build", "--load", "--progress=plain", "--network=host", "--provenance=false"]
    command += [f"--file={SENT_AS}", f"--tag={tag}", *(f"--build-arg={name}={value}" for name, value in file.args)]
    if file.target:
        command.append(f"--target={file.target}")
    done = subprocess.run([*command, "-"], stdin=context, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        steps, _, summary = done.stderr.partition("\n------\n")
        raise build_failure("".join((summary or steps).splitlines()[-1:]), steps, done.stderr)


def _build(client: docker.DockerClient, file: Dockerfile, tag: str) -> None:
    with tempfile.TemporaryFile(dir=cached("scratch")) as context:
        try:
            write_context(file, context)
        except PermissionError as error:
            raise CellError("failed", f"{error.filename} cannot be read. Add it to .dockerignore") from None
        podman = is_podman(client)
        if not podman and _has_buildx():
            _buildx(file, context, tag)
        elif not podman and (feature := _buildkit_feature(file)):
            name = os.path.basename(file.path)
            raise CellError("failed", f"{name} uses {feature}, which needs BuildKit. Install Docker's buildx plugin")
        else:
            classic_build(client, tag, context, True, SENT_AS, file.target, dict(file.args))


def _graft(client: docker.DockerClient, host: Image, donor: Image, names: tuple[str, ...], tag: str) -> None:
    """One image with some Python packages of another. Their files are copied, so no index is asked."""
    if not image_id(client, tag):
        text = render("graft", host=host, donor=donor, names=list(names))
        context = tar_stream({"Dockerfile": text, "harness": harness_folder()}, follow_links=True)
        classic_build(client, tag, context, False)


def _survey(client: docker.DockerClient, identity: str, name: str) -> Lock:
    config = client.images.get(identity).attrs["Config"]
    start = [word for key in ("Entrypoint", "Cmd", "Shell") for word in config.get(key) or ()]

    def look(folder: Path) -> None:
        container = client.containers.create(
            identity,
            ["-c", ANY_PYTHON, "survey", SURVEY, *start],
            entrypoint="/bin/sh",
            network_mode="none",
            environment={"NVIDIA_VISIBLE_DEVICES": "void"},
            labels={LABEL: "container"},
            log_config=docker.types.LogConfig(type="json-file"),
        )
        try:
            container.put_archive("/", tar_stream({"bumpbench/harness": harness_folder()}, follow_links=True))
            container.start()
            status = container.wait()["StatusCode"]
            printed, errors = container.logs(stderr=False), container.logs(stdout=False).decode(errors="replace")
        except APIError as error:
            raise CellError("failed", f"the image of {name} has no shell that runs", str(error)) from None
        finally:
            container.remove(force=True, v=True)
        if status:
            cause = "has no Python 3.6 or later" if status == 127 else "could not be read"
            raise CellError("failed", f"the image of {name} {cause}. --target chooses another stage", errors)
        folder.mkdir()
        (folder / "facts.json").write_bytes(printed.splitlines()[-1])

    key = digest(identity, (harness_folder() / "probes/image.py").read_text(encoding="utf-8"))
    facts = json.loads((make_once("bases", key, look) / "facts.json").read_text(encoding="utf-8"))
    variables = dict(entry.partition("=")[::2] for entry in config.get("Env") or ())
    image = Image.described(identity, config.get("User") or "", variables, facts)
    return Lock(facts["python"], image=image)


def own_image(client: docker.DockerClient, file: Dockerfile, host: OwnImage | None = None) -> OwnImage:
    """`host` is the image of the same Dockerfile, when this one takes packages from a donor."""
    name = os.path.basename(file.path)
    if host and file.donor:
        donor = _survey(client, file.donor, name).image
        assert host.lock.image and donor
        tag = f"bumpbench-cell:{digest(host.lock.image.id, file.donor, file.taken)}"
        _graft(client, host.lock.image, donor, file.taken, tag)
        return OwnImage(tag, _survey(client, str(image_id(client, tag)), name))
    # Only the engine knows whether a copied file or the base has changed, so it is always asked.
    building = f"bumpbench-cell:building-{digest(os.getpid(), repr(file))}"
    _build(client, file, building)
    identity = str(image_id(client, building))
    tag = f"bumpbench-cell:{digest(identity)}"
    repository, _, version = tag.partition(":")
    client.api.tag(identity, repository, version)
    client.api.remove_image(building)
    return OwnImage(tag, _survey(client, identity, name))
