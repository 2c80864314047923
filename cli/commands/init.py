"""`bumpbench init`."""

from pathlib import Path
from typing import Annotated

from typer import Option

MESSAGES = {"created": "Wrote {}.", "extended": "Added the sessions to {}.", "kept": "Kept {}, which is there already."}


def command(
    workflow: Annotated[bool, Option("--workflow", help="Also write the GitHub workflows.")] = False,
    action: Annotated[str | None, Option(metavar="OWNER/REPO@REF", help="Where they get bumpbench from.")] = None,
) -> None:
    """Write a matrix file and Nox sessions for this repository."""
    from bumpbench.images.resolve.local_projects import source_files
    from bumpbench.pulls.init import PLACEHOLDER, workflow_action, write_files

    here, action = Path.cwd().resolve(), workflow_action(workflow, action)
    for file in write_files(here, source_files(here), action):
        print(MESSAGES[file.outcome].format(file.path.relative_to(here)))
    if action == PLACEHOLDER:
        print(f"In both workflows, replace {PLACEHOLDER} with the repository that you have bumpbench from.")
    print("Next: `bumpbench run`, or `bumpbench pr --base main` on a branch that changes dependencies.")
