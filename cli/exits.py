"""How the command ends: with a message in place of a traceback, and with nothing left running."""

import atexit
import errno
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from bumpbench.images.errors import CellError, EngineError
from bumpbench.images.scratch import hold_temporary_files
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.secrets import redacted
from bumpbench.matrix.values import without_values

FULL = (
    "Free some room, for instance with `bumpbench clean`. The same command with the same --out then continues the run."
)


def _descendants(pid: int) -> Iterator[int]:
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listing.read_text(encoding="utf-8").split()):
                yield from (child, *_descendants(child))


class _Masking:
    """Standard output or error. All that is printed goes through it, a traceback of our own too."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        self.stream.write(without_values(text) if isinstance(text, str) else text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def _failure(error: Exception) -> tuple[str, int]:
    if isinstance(error, EngineError):
        mend = " Start one, or set DOCKER_HOST." if "Docker" in str(error) else ""
        return f"{error}.{mend}", 3
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full{f' ({error.filename})' if error.filename else ''}. {FULL}", 3
    return str(error), 2 if isinstance(error, BadInput) else 3


@contextmanager
def ending() -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if (
        sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL
    ):  # under nohup it is ignored, and stays so
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    sys.stdout, sys.stderr = _Masking(sys.stdout), _Masking(sys.stderr)
    status = 0
    try:
        if sys.platform == "linux":
            hold_temporary_files()
        yield
    except (BadInput, CellError, EngineError, OSError) as error:
        message, status = _failure(error)
        print(f"error: {redacted(message)}", file=sys.stderr)
    except SystemExit as end:
        status = int(end.code or 0)
    if threading.active_count() > 1:
        # An interrupted build or probe leaves threads that wait for child processes, and Python would wait for them.
        for pid in list(_descendants(os.getpid())):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        sys.stdout.flush()
        atexit._run_exitfuncs()  # which remove the temporary folders of those threads
        os._exit(status)
    sys.exit(status)
