"""Keeping two runs off the same cores and GPUs, whichever users and caches they have."""

import fcntl
import itertools
import json
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bumpbench.images.gpus import Gpu
from bumpbench.study.progress import Progress

POLL_SECONDS, POLLS_TO_A_LINE = 0.2, 300


def _folder() -> Path:
    folder = Path(os.environ.get("BUMPBENCH_CLAIMS") or "/tmp/bumpbench-claims")
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)
    return folder


def _opened(path: Path) -> int:
    """Anyone who can read a file can lock it, and the lock ends with its process."""
    with suppress(FileExistsError):
        made = os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDONLY)
        os.fchmod(made, 0o444)
        return made
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)


def _waiting_words(name: str) -> str:
    """Each run that holds claims has a file that names it, and the newest such file is the holder's."""
    with suppress(OSError, ValueError, TypeError):
        newest = max(_folder().glob(f"{name}.owner-*"), key=lambda path: path.stat().st_mtime)
        pid, run, budget = json.loads(newest.read_text(encoding="utf-8"))
        spent = time.time() - newest.stat().st_mtime
        end = f"Its budget ends in {max(0.0, budget - spent):.0f} s" if budget else "It has no budget"
        who = f"the run in {run} (process {pid} of {newest.owner()})"
        return f"Waiting for {who}, which has measured on {name} for {spent:.0f} s. {end}."
    return f"Waiting for another run, which is measuring on {name}."


@contextmanager
def claimed(
    gpus: Sequence[Gpu], progress: Progress, run: Path | None = None, budget: float | None = None
) -> Iterator[None]:
    """Wait until no other run measures on any of this process's cores, or on these GPUs."""
    # All runs take the locks in the same order, so they cannot deadlock.
    cores, cards = sorted(os.sched_getaffinity(0)), sorted(gpu.uuid.replace("/", "-") for gpu in gpus)
    names = [*(f"core-{core}" for core in cores), *(f"gpu-{card}" for card in cards)]
    with ExitStack() as held:
        for name in names:
            descriptor = _opened(_folder() / name)
            held.callback(os.close, descriptor)
            for attempt in itertools.count():
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(POLL_SECONDS)
                if not attempt % POLLS_TO_A_LINE:
                    progress.say(f"{_waiting_words(name)} Runs that taskset gives different cores do not wait.")
        for name in names:
            owner = held.enter_context(tempfile.NamedTemporaryFile(dir=_folder(), prefix=f"{name}.owner-", buffering=0))
            os.fchmod(owner.fileno(), 0o444)
            owner.write(json.dumps([os.getpid(), str((run or Path()).absolute()), budget]).encode())
        yield
