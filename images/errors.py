"""What keeps one cell from running while the others go on."""

import errno
import os

from bumpbench.matrix.model import Status
from bumpbench.matrix.secrets import redacted as redacted
from bumpbench.matrix.secrets import redacted_message


class CellError(Exception):
    def __init__(self, status: Status, reason: str, log: str = "") -> None:
        self.status, self.reason, self.log = status, redacted_message(reason), redacted_message(log)
        super().__init__(self.reason)
        if "no space left on device" in f"{reason} {log[-2000:]}".lower() and type(self) is CellError:
            # A full disk is not this cell's fault, so it ends the whole run.
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "the cache or the engine's disk")


class EngineError(Exception):
    """The Docker engine, or Slurm, cannot be reached, so no cell can go on."""
