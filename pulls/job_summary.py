"""The summary of a GitHub Actions job."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

MAX_SUMMARY_BYTES = 2**20


def add_to_summary(folder: Path, bodies: Callable[[], Sequence[str]]) -> None:
    """Add a run's report once for each job. `bodies` renders it, longest form first. Does nothing outside Actions."""
    if not (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    job = " ".join(os.environ.get(f"GITHUB_{name}", "") for name in ("RUN_ID", "RUN_ATTEMPT", "JOB"))
    stamp = folder / ".summarised"
    if job.strip() and stamp.is_file() and stamp.read_text(encoding="utf-8") == job:
        return
    with open(summary, "a", encoding="utf-8") as file:
        file.write(next(body for body in bodies() if len(body.encode()) < MAX_SUMMARY_BYTES) + "\n")
    if job.strip() and not stamp.is_symlink():
        stamp.write_text(job, encoding="utf-8")
