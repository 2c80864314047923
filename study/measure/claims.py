"""Keeping two runs off the same cores and GPUs, whichever users and caches they have."""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bumpbench.images.gpus import Gpu
from bumpbench.study.progress import Progress

POLL_SECONDS = 0.2


def _opened(name: str) -> int:
    """Anyone who can read a file can lock it, and the lock ends with its process."""
    folder = Path(os.environ.get("BUMPBENCH_CLAIMS") or "/tmp/bumpbench-claims")
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)
    with suppress(FileExistsError):
        made = os.open(folder / name, os.O_CREAT | os.O_EXCL | os.O_RDONLY)
        os.fchmod(made, 0o444)
        return made
    return os.open(folder / name, os.O_RDONLY | os.O_NOFOLLOW)


@contextmanager
def claimed(gpus: Sequence[Gpu], progress: Progress) -> Iterator[None]:
    """Wait until no other run measures on any of this process's cores, or on these GPUs."""
    # All runs take the locks in the same order, so they cannot deadlock.
    names = [*(f"core-{core}" for core in sorted(os.sched_getaffinity(0))), *sorted(f"gpu-{gpu.uuid}" for gpu in gpus)]
    with ExitStack() as held:
        said = False
        for name in names:
            descriptor = _opened(name.replace("/", "-"))
            held.callback(os.close, descriptor)
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if not said:
                    progress.say(f"Waiting for another run, which is measuring on {name}.")
                said = True
                time.sleep(POLL_SECONDS)
        yield
