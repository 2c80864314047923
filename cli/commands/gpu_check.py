"""`bumpbench gpu-check`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Exit, Option


def command(
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder for the results.")] = None,
    only: Annotated[list[str] | None, Option(metavar="PATTERN", help="Run only the checks whose name matches.")] = None,
) -> None:
    """Check bumpbench's timing, verdicts, built-ins and kernel diff on this machine's GPU."""
    from bumpbench.api.gpu_check import check_gpu
    from bumpbench.api.measurement import new_folder

    folder = out or new_folder()
    checks = check_gpu(
        folder, only or (), lambda each: print(f"{each.status:<8} {each.name}: {each.detail}", flush=True)
    )
    counts = Counter(each.status for each in checks)
    print(f"{', '.join(f'{count} {status}' for status, count in counts.items())}. See {folder / 'gpu-check.md'}")
    raise Exit(3 if counts["failed"] or not counts["passed"] else 0)
