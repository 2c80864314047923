"""Running bumpbench in the source archive of a public project."""

import json
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bumpbench.images.resolve.index import download, source_archive


@contextmanager
def unpacked(name: str, version: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "source.tar.gz")
        download(source_archive(name, version).url, archive)
        with tarfile.open(archive) as source:
            source.extractall(scratch, filter="data")
        yield Path(scratch, f"{name}-{version}")


def bumpbench(folder: Path, *words: str, out: Path | None = None) -> dict:
    """Its report, with the exit `status` and the command's `seconds`. The run folder goes into `out`."""
    out, start = Path(tempfile.mkdtemp(dir=out or folder.parent)), time.monotonic()
    command = [sys.executable, "-P", "-m", "bumpbench", *words, "--backend=venv", f"--out={out}"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (out / "report.json").exists(), done.stderr
    report = json.loads((out / "report.json").read_text(encoding="utf-8"))
    return report | {"status": done.returncode, "seconds": time.monotonic() - start}


def times(report: dict) -> dict[str, dict]:
    """By benchmark, the comparisons of time between the two sides."""
    pair = list(report["groups"][0])
    found = (each for each in report["comparisons"] if [each["baseline"], each["candidate"]] == pair)
    return {each["benchmark"]: each for each in found if each["metric"] == "time"}
