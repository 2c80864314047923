"""`bumpbench init`."""

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from bumpbench import options as o

if TYPE_CHECKING:
    from bumpbench.pulls.init import Workload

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
    from bumpbench.api.inputs import project_tools
    from bumpbench.images.resolve.local_projects import source_files
    from bumpbench.pulls.init import NIGHTLY, WORKFLOWS, find_workload, workflow_action, write_files

    here, action = Path.cwd().resolve(), workflow_action(workflow or nightly, action)
    workflows = [*(WORKFLOWS if workflow or not nightly else ()), *([NIGHTLY] if nightly else [])]
    workload = find_workload(here, source_files(here), project_tools())
    written = write_files(here, workload, action, workflows)
    is_new = written[0].outcome == "created"
    if is_new:
        print(_found(workload))
    for file in written:
        print(MESSAGES[file.outcome].format(os.path.relpath(file.path, here)), *filter(None, [file.note]), flush=True)
    if is_new and not workload.paths:
        print("Next: write a test, or a function named time_something, and add its [[benchmark]] to bumpbench.toml.")
        raise Exit(3 if trial else 0)
    if is_new and trial and not _passes_trial(written[0].path, workload, backend):
        raise Exit(3)
    print("Next: `bumpbench pr --base main --check` on a branch that changes dependencies.")


def _found(workload: "Workload") -> str:
    from bumpbench.reports.view.figures import listed

    if not workload.paths:
        return "Found neither benchmarks nor tests, so there is nothing to measure yet."
    found = f"Found benchmarks in {listed(list(map(str, workload.paths)))}."
    found = found if workload.key == "file" else "Found no benchmarks, so the workload is the tests."
    return found + (f" Their packages come from {listed(list(workload.needs.lists))}." if workload.needs.lists else "")


def _passes_trial(file: Path, workload: "Workload", backend: o.BackendName) -> bool:
    from bumpbench.api.trial import absent_submodules, try_project
    from bumpbench.display import TerminalProgress
    from bumpbench.pulls.fitting import shortest_names
    from bumpbench.pulls.init import add_skip
    from bumpbench.pulls.needs import Needs

    with closing(TerminalProgress()) as progress:
        trial = try_project(file.parent, workload.needs if workload.key == "tests" else Needs(), backend, progress)
    if tests := trial.tests:
        rest = f", {tests.collected - tests.reached} were not reached" if tests.reached < tests.collected else ""
        print(f"Trial: {tests.timed} tests passed, {len(tests.failing)} failed{rest}. See {trial.folder / 'report.md'}")
        if tests.obstacle:
            print(f"A pull request would get no answer, because {tests.obstacle}.")
        return not tests.obstacle
    slow = f", {len(trial.too_slow)} more would not fit the budget" if trial.too_slow else ""
    print(f"Trial: {len(trial.chosen)} ran, {len(trial.problems)} failed{slow}.")
    for name, cause in list(trial.problems.items())[:PROBLEMS_SHOWN]:
        print(f"  {name}: {cause}")
    for path in absent_submodules(file.parent) if trial.problems else ():
        print(f"The submodule {path} is not checked out. If the project needs it: git submodule update --init")
    report = trial.folder / "report.md"
    if not trial.chosen:
        mend = "Raise `budget`, or add a shorter benchmark," if trial.too_slow else "Mend `packages` or [[benchmark]]"
        print(f"Nothing is left for a pull request to measure. {mend} in {file.name}. See {report}")
    elif trial.problems or trial.too_slow:
        left_out = {"These failed.": list(trial.problems), "These would not fit the budget.": trial.too_slow}
        add_skip(file, {reason: shortest_names(names, trial.chosen) for reason, names in left_out.items()})
        print(f"`skip` in {file.name} leaves out all but those {len(trial.chosen)}. See {report}")
    return bool(trial.chosen)
