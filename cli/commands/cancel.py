"""`bumpbench cancel`."""

from pathlib import Path
from typing import Annotated

from typer import Argument


def command(folder: Annotated[Path, Argument(metavar="RUN", help="A run folder.")]) -> None:
    """Cancel a run's Slurm jobs."""
    from bumpbench.study.executors.cancel import cancel_jobs

    jobs = cancel_jobs(folder)
    print(f"Cancelled {jobs.count} of the run's {jobs.submitted} jobs. What they measured is kept.")
