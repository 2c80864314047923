"""An engine behind `ssh://`, reached as the docker command reaches it: through the user's own `ssh`."""

import shutil
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlparse

from bumpbench.images.errors import EngineError
from bumpbench.images.scratch import Scratch


def ssh_command(url: str) -> list[str]:
    parts = urlparse(url)
    try:
        port = ["-p", str(parts.port)] if parts.port else []
    except ValueError as error:
        raise EngineError(f"{url} is not an address: {error}") from None
    user = ["-l", parts.username] if parts.username else []
    remote = ["docker", "system", "dial-stdio"]
    if parts.path.strip("/"):
        remote.insert(1, f"--host=unix://{parts.path}")
    return ["ssh", "-T", "-o", "ConnectTimeout=10", *user, *port, "--", parts.hostname or "", *remote]


class Tunnel:
    """A private socket here, each connection to which becomes one `ssh`.

    The SDK's own transport reads through a buffer, which stalls a harness that waits for one line at a time.
    """

    def __init__(self, url: str) -> None:
        if not shutil.which("ssh"):
            raise EngineError(f"{url} needs `ssh`, which is not on the PATH")
        self.command = ssh_command(url)
        self.scratch = Scratch()
        self.folder = Path(self.scratch.name)
        self.address = f"unix://{self.folder}/socket"
        self.processes: list[subprocess.Popen[bytes]] = []
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(self.folder / "socket"))
        self.listener.listen(64)
        self.thread = threading.Thread(target=self._serve, daemon=True)
        self.thread.start()

    def _serve(self) -> None:
        with suppress(OSError), (self.folder / "errors").open("ab") as errors:
            while True:
                with self.listener.accept()[0] as connection:
                    ends = connection.fileno()
                    # A session of its own, so that Ctrl-C leaves us the connection to remove the containers with.
                    started = subprocess.Popen(
                        self.command, stdin=ends, stdout=ends, stderr=errors, start_new_session=True
                    )
                self.processes = [started, *(process for process in self.processes if process.poll() is None)]

    def complaint(self) -> str:
        """The last thing that ssh, or docker at the other end, said."""
        for process in self.processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)
        return "".join((self.folder / "errors").read_text(encoding="utf-8", errors="replace").splitlines()[-1:])

    def close(self) -> None:
        with suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.thread.join()
        for process in self.processes:
            process.terminate()
            process.wait()
        self.scratch.cleanup()
