"""Watching processes and run folders."""

import time
from pathlib import Path


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def marked_processes(marker):
    found = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [environ] if marker.encode() in environ.read_bytes() else []
        except OSError:
            continue
    return found


def rounds_in(folder):
    return sum(path.read_text().count('"kind":"round"') for path in folder.rglob("*.jsonl"))
