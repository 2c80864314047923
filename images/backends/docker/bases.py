"""Base images: finding one, looking inside it, and making one where no registry can be reached."""

import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import docker
from docker.errors import APIError, ContainerError
from docker.utils import parse_repository_tag

from bumpbench.images.cache import cached, make_once
from bumpbench.images.errors import CellError
from bumpbench.matrix.cuda import stack
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import DEFAULT_BASE, Cell

from .engine import LABEL, image_id

LOCAL_BASE = "bumpbench-base:latest"
SURVEY = """
echo "machine $(uname -m)"
getconf GNU_LIBC_VERSION 2>/dev/null
for name in python3 python python3.6 python3.7 python3.8 python3.9 $(seq -f python3.%g 10 20); do
    "$name" -c 'import platform, sys, venv; print("python", platform.python_version(), sys.executable)' 2>/dev/null
done
true
"""


@dataclass(frozen=True)
class Base:
    name: str
    id: str
    machine: str
    glibc: str
    pythons: tuple[tuple[str, str], ...]  # version and path, the image's default first

    def python(self, version: str) -> tuple[str, str] | None:
        return next((found for found in self.pythons if stack.agree(version, found[0])), None)


def base_name(cell: Cell) -> str:
    return cell.image or stack.filled(cell.base, cell)


def obtain(client: docker.DockerClient, cell: Cell) -> Base:
    name = base_name(cell)
    found = image_id(client, name)
    if not found and cell.base == DEFAULT_BASE and not cell.image and (found := image_id(client, LOCAL_BASE)):
        name = LOCAL_BASE
    if not found:
        try:
            found = str(client.images.pull(name).id)
        except APIError as error:
            mend = "Name another with --image, or make one with `bumpbench base-image`"
            raise CellError(
                "failed", f"the image {name} is neither here nor to be pulled. {mend}", str(error)
            ) from None
    return survey(client, name, found)


def survey(client: docker.DockerClient, name: str, identity: str) -> Base:
    def look(folder: Path) -> None:
        try:
            printed = client.containers.run(
                identity,
                ["-c", SURVEY],
                entrypoint="/bin/sh",
                network_mode="none",
                remove=True,
                labels={LABEL: "container"},
                log_config=docker.types.LogConfig(type="json-file"),
            )
        except (APIError, ContainerError) as error:
            raise CellError("failed", f"the image {name} has no shell that runs", str(error)) from None
        folder.mkdir()
        (folder / "facts.json").write_text(
            json.dumps([line.split(None, 2) for line in printed.decode().splitlines()]), encoding="utf-8"
        )

    facts = json.loads((make_once("bases", identity[-16:], look) / "facts.json").read_text(encoding="utf-8"))
    single = {words[0]: words[1] for words in facts if len(words) > 1}
    pythons = tuple((words[1], words[2]) for words in facts if words[:1] == ["python"])
    return Base(name, identity, single["machine"], single.get("glibc", ""), pythons)


def make_base(client: docker.DockerClient, tag: str, suite: str, packages: list[str], mirror: str | None) -> Base:
    """Bootstrap Debian from a package mirror."""
    if not shutil.which("mmdebstrap"):
        raise BadInput("base-image needs mmdebstrap. Install it with `apt-get install mmdebstrap`.")
    include = ",".join(["python3", "libgomp1", "libquadmath0", *packages])
    with tempfile.TemporaryDirectory(dir=cached("scratch")) as folder:
        tarball = Path(folder, "base.tar")
        command = ["mmdebstrap", "--variant=apt", f"--include={include}", suite, str(tarball)]
        done = subprocess.run([*command, *filter(None, [mirror])], capture_output=True, encoding="utf-8")
        if done.returncode:
            errors = [line for line in done.stderr.splitlines() if line.startswith("E:")]
            raise CellError("failed", "mmdebstrap failed: " + " ".join(errors[:3]), done.stderr)
        repository, version = parse_repository_tag(tag)
        client.api.import_image(str(tarball), repository, version or "latest", changes=[f"LABEL {LABEL}=base"])
    identity = image_id(client, tag)
    if identity is None:
        raise CellError("failed", f"the engine did not take the image {tag}")
    return survey(client, tag, identity)
