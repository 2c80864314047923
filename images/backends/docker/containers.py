"""Running the harness in containers: one for each image, with a fresh process in it for each worker."""

import os
import socket
import struct
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError
from docker.types import DeviceRequest, Mount, Ulimit
from requests import RequestException

from bumpbench.images.backends.interface import harness_folder
from bumpbench.images.errors import CellError, EngineError
from bumpbench.images.gpus import Gpu, showing
from bumpbench.images.lock import Image
from bumpbench.matrix.model import Access

from .engine import LABEL, is_local, tar_stream

HARNESS, TOOLS = "/bumpbench/harness", "/bumpbench/tools"
# PID 1 reaps orphans, and ends the container when our end of its input closes: also when we are killed.
IDLE = "import signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN); sys.stdin.read()"
FRAME = struct.Struct(">BxxxL")
STDOUT = 1


@dataclass(frozen=True)
class Surroundings:
    """What every container of a run is given."""

    access: Access
    folders: Sequence[str]  # of the benchmarks
    gpus: Sequence[Gpu]
    user: str
    # A rootless engine cannot raise a limit beyond the user's own.
    memlock: int = -1
    selinux: bool = False


def gpu_options(access: Access, gpus: Sequence[Gpu], memlock: int = -1) -> dict[str, Any]:
    """NCCL needs more shared memory than Docker's 64 MB, and locks what it registers."""
    options: dict[str, Any] = {"shm_size": access.shm_size}
    if gpus:
        # Every CDI specification has the indexes, and only newer ones the UUIDs.
        devices = [gpu.index if access.cdi else gpu.address for gpu in gpus]
        if access.cdi:
            request = DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={device}" for device in devices])
        elif devices == ["all"]:
            request = DeviceRequest(count=-1, capabilities=[["gpu"]])
        else:
            request = DeviceRequest(device_ids=devices, capabilities=[["gpu"]])
        options |= {"device_requests": [request], "ulimits": [Ulimit(name="memlock", soft=memlock, hard=memlock)]}
    return options


class Stream:
    """A connection that the engine has turned into a process's input and output."""

    def __init__(self, raw: Any) -> None:
        self.raw = raw
        self.socket = getattr(raw, "_sock", raw)
        with suppress(AttributeError):
            self.socket.settimeout(None)

    def close(self) -> None:
        with suppress(OSError, AttributeError):
            self.socket.shutdown(socket.SHUT_RDWR)
        for part in (getattr(self.raw, "_response", None), self.raw, self.socket):
            with suppress(OSError, ValueError, AttributeError):
                part.close()  # type: ignore[union-attr]


class ContainerProcess:
    def __init__(self, stream: Stream, ping: Callable[[], object]) -> None:
        self.stream, self.ping = stream, ping
        self.frames = self.output = self.errors = b""

    def send(self, line: bytes) -> None:
        with suppress(OSError):
            self.stream.socket.sendall(line)

    def _read(self) -> bool:
        try:
            data = self.stream.socket.recv(2**20)
        except OSError:
            return False
        self.frames += data
        while len(self.frames) >= FRAME.size:
            channel, size = FRAME.unpack_from(self.frames)
            end = FRAME.size + size
            if len(self.frames) < end:
                break
            if channel == STDOUT:
                self.output += self.frames[FRAME.size : end]
            else:
                self.errors += self.frames[FRAME.size : end]
            self.frames = self.frames[end:]
        return bool(data)

    def receive(self) -> bytes:
        while b"\n" not in self.output:
            if not self._read():
                try:
                    self.ping()
                except RequestException:
                    raise EngineError("the Docker engine has gone away") from None
                return b""
        line, _, self.output = self.output.partition(b"\n")
        return line + b"\n"

    def close(self) -> str:
        with suppress(AttributeError):
            self.stream.socket.settimeout(30)
        while self._read():
            pass
        self.stream.close()
        return (self.errors + self.output).decode(errors="replace")


class Container:
    """Started on first use. A new container costs 0.6 s, and a new process in a running one 0.1 s."""

    def __init__(
        self, client: docker.DockerClient, image: str, python: str, surroundings: Surroundings, own: Image | None = None
    ) -> None:
        """`own` describes the image if it is the user's."""
        self.own = own
        self.client, self.name, self.python, self.surroundings = client, image, python, surroundings
        self.places = {folder: f"/bumpbench/work{n}" for n, folder in enumerate(surroundings.folders)}
        self.id: str | None = None
        self.lifeline: Stream | None = None
        self.starting = threading.Lock()
        self.tools: set[Path] = set()

    def path(self, host: str) -> str:
        folder = max((folder for folder in self.places if Path(host).is_relative_to(folder)), key=len)
        return str(Path(self.places[folder], Path(host).relative_to(folder)))

    def tool(self, host: Path) -> str:
        inside = f"{TOOLS}/{host.name}"
        with self.starting:
            if self.id is None:
                self._create()
            if host not in self.tools:
                self.client.api.put_archive(self.id or "", "/", tar_stream({inside[1:]: host}, follow_links=True))
                self.tools.add(host)
        return inside

    def start(self, variables: Mapping[str, str]) -> ContainerProcess:
        api = self.client.api
        try:
            with self.starting:
                if self.id is None:
                    self._create()
            command = [self.python, f"{HARNESS}/launch.py"]
            created = api.exec_create(self.id, command, stdin=True, environment=dict(variables))
            return ContainerProcess(Stream(api.exec_start(created["Id"], socket=True)), api.ping)
        except APIError as error:
            self.close()
            reason = f"the container did not start: {error.explanation}"
            if "device driver" in reason or "CDI" in reason:
                reason += ". Install the NVIDIA Container Toolkit, or use --backend venv"
            raise CellError("failed", reason) from None
        except RequestException:
            raise EngineError("the Docker engine has gone away") from None

    def _create(self) -> None:
        api, given = self.client.api, self.surroundings
        data = {name: f"/data/{name}" for name in given.access.data}
        # Data is where the engine runs. Benchmarks are here, so an engine elsewhere gets a copy.
        mounts = [Mount(data[name], path, "bind", read_only=True) for name, path in given.access.data.items()]
        files: dict[str, Path] = {HARNESS[1:]: harness_folder()}
        # An image's own user may be one who cannot read our folders, and then gets a copy too.
        can_read = not self.own or self.own.uid in (0, int(given.user.partition(":")[0]))
        for folder, place in self.places.items():
            if is_local(self.client) and can_read:
                mounts.append(Mount(place, folder, "bind"))
            else:
                files[place[1:]] = Path(folder)
        variables = {"PYTHONDONTWRITEBYTECODE": "1", **data}
        if self.own:  # its packages may lie in its user's home
            variables["PATH"] = self.own.path
        else:
            variables |= {"HOME": "/tmp", "USER": "bumpbench"}
        variables |= {"BUMPBENCH_SCRATCH": "/tmp", "NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}
        if not given.gpus:
            variables["NVIDIA_VISIBLE_DEVICES"] = "void"  # NVIDIA's own images ask for all
        elif is_local(self.client):
            variables |= showing(given.gpus)
        self.id = api.create_container(
            self.name,
            ["-c", IDLE],
            entrypoint=[self.python],
            user=None if self.own else given.user,
            working_dir="/tmp",
            environment=variables,
            stdin_open=True,
            labels={LABEL: "container"},
            use_config_proxy=False,
            host_config=api.create_host_config(
                network_mode="none",
                auto_remove=True,
                mounts=mounts,
                # SELinux denies a container our folders. The other cure, `:z`, would relabel the user's files for good.
                security_opt=["label=disable"] if given.selinux else None,
                cpuset_cpus=_own_cores() if is_local(self.client) else None,
                **gpu_options(given.access, given.gpus, given.memlock),
            ),
        )["Id"]
        api.put_archive(self.id, "/", tar_stream(files, self.own.uid if self.own else os.getuid(), follow_links=True))
        self.lifeline = Stream(api.attach_socket(self.id, {"stdin": 1, "stream": 1}))
        api.start(self.id)

    def close(self) -> None:
        if self.id:
            with suppress(APIError, RequestException):
                self.client.api.remove_container(self.id, force=True, v=True)
        if self.lifeline:
            self.lifeline.close()
        self.id = self.lifeline = None
        self.tools.clear()


def _own_cores() -> str | None:
    """A container would escape `taskset`, so the cores that we were given are passed on."""
    cores = os.sched_getaffinity(0)
    return ",".join(map(str, sorted(cores))) if len(cores) < (os.cpu_count() or 0) else None
