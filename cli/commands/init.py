"""`bumpbench init`."""

import os
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from bumpbench import options as o

PROBLEMS_SHOWN = 5
MESSAGES = {
    "created": "Wrote {}.",
    "extended": "Added the sessions to {}.",
    "kept": "Kept {}, which is there already.",
    "elsewhere": "Kept {}, which does not measure this folder. Give its action `working-directory`, or copy the job.",
}


def command(
    workflow: Annotated[bool, Option("--workflow", help="Also write the GitHub workflows.")] = False,
    action: Annotated[str | None, Option(metavar="OWNER/REPO@REF", help="Where they get bumpbench from.")] = None,
    trial: Annotated[bool, Option(help="Check a new matrix file with a short run.")] = True,
    backend: o.Backend = o.BackendName["auto"],
    nightly: Annotated[bool, Option("--nightly", help="Also write the workflow that runs `watch`.")] = False,
) -> None:
    """Write a matrix file and Nox sessions for this repository, and try them."""
    from bumpbench.images.resolve.local_projects import source_files
    from bumpbench.pulls.init import NIGHTLY, WORKFLOWS, workflow_action, write_files

    here, action = Path.cwd().resolve(), workflow_action(workflow or nightly, action)
    workflows = [*(WORKFLOWS if workflow or not nightly else ()), *([NIGHTLY] if nightly else [])]
    written = write_files(here, source_files(here), action, workflows)
    for file in written:
        print(MESSAGES[file.outcome].format(os.path.relpath(file.path, here)), flush=True)
    if trial and written[0].outcome == "created" and not _passes_trial(here, backend):
        raise Exit(3)
    print("Next: `bumpbench run`, or `bumpbench pr --base main` on a branch that changes dependencies.")


def _passes_trial(here: Path, backend: o.BackendName) -> bool:
    from bumpbench.api.trial import absent_submodules, try_project
    from bumpbench.display import TerminalProgress

    with closing(TerminalProgress()) as progress:
        trial = try_project(here, backend, progress)
    unreached = f", {trial.unreached} not reached in its time" if trial.unreached else ""
    print(f"Trial: {trial.ran} ran, {len(trial.problems)} failed{unreached}.")
    for name, cause in list(trial.problems.items())[:PROBLEMS_SHOWN]:
        print(f"  {name}: {cause}")
    if not trial.ran and not trial.problems:
        print("No benchmark finished a round, so only the build and the imports are checked.")
    if trial.problems:
        for path in absent_submodules(here):
            print(f"The submodule {path} is not checked out. If the project needs it: git submodule update --init")
        print(f"Mend `packages` or the [[benchmark]] entries in bumpbench.toml. See {trial.folder / 'report.md'}")
    return not trial.problems and bool(trial.ran or trial.unreached)
