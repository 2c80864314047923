"""What `init` writes: a matrix file, Nox sessions and workflows that suit the repository."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bumpbench.matrix.cuda.stack import family
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import name_of
from bumpbench.matrix.selection import OWN_FILE

from . import projects
from .dependencies import read_recipe, usual_recipe
from .discovery import find_suites
from .git import repository_root
from .own_action import LOCAL_ACTION, own_action, write_local_action
from .pythons import project_python

NOX_LINES = f'from bumpbench.sessions import add_sessions\n\nadd_sessions("{OWN_FILE}")\n'
# For a noxfile that is there already.
ADDED_NOX_LINES = f"""

try:
    from bumpbench.sessions import add_sessions as add_bumpbench_sessions
except ImportError:  # the sessions above do not need it
    pass
else:
    add_bumpbench_sessions("{OWN_FILE}", default=False)
"""
PLACEHOLDER = "OWNER/bumpbench@main"
WORKFLOWS = ("bumpbench-measure.yml", "bumpbench-comment.yml")
NIGHTLY = "bumpbench-nightly.yml"
BUILT_IN_FOR = {"torch": "mlp", "chainer": "mlp", "mxnet": "mlp", "cupy": "matmul", "numpy": "matmul"}
# The comment's workflow starts with no files. Checking out gives it the default branch, never the pull request.
CHECKOUT = """      - uses: actions/checkout@v5
        with:
          sparse-checkout: .github/actions
          persist-credentials: false
"""


@dataclass(frozen=True)
class Written:
    path: Path
    outcome: Literal["created", "extended", "kept", "elsewhere"]


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _packages(here: Path, extras: Sequence[str]) -> list[str]:
    listed = [
        f"{flag} {name}"
        for flag, name in (("-r", "requirements.txt"), ("-c", "constraints.txt"))
        if (here / name).is_file()
    ]
    if projects.is_package(here):
        return [f".[{','.join(extras)}]" if extras else ".", *listed]
    if listed or (here / "pylock.toml").is_file():
        return listed or ["-r pylock.toml"]
    # The first of the files that people edit. `pr` takes the versions from the lock.
    stated = next((name for name in ("Pipfile", "pyproject.toml") if (here / name).is_file()), None)
    entries = read_recipe(here, (stated,), ()).packages if stated else []
    return [f"./{os.path.relpath(entry, here)}" if entry.startswith("/") else entry for entry in entries]


def _matrix_text(here: Path, sources: Iterable[Path]) -> str:
    names = [
        family(name)[0] for entry in read_recipe(here, usual_recipe(here), ()).packages if (name := name_of(entry))
    ]
    suites = find_suites(here, sources)
    imports = "" if projects.is_package(here) else f"\nimports = {_quoted('src' if (here / 'src').is_dir() else '.')}"
    benchmarks = [f"file = {_quoted(str(path))}{imports}" for path in suites.paths]
    if not benchmarks:
        built_in = next((use for name, use in BUILT_IN_FOR.items() if name in names), "python_loop")
        benchmarks = [f'use = "{built_in}"  # until you have a file of time_* functions: file = "bench.py"']
    packages = [*_packages(here, suites.extras), *(each for each in suites.packages if name_of(each) not in names)]
    return "\n".join(
        [
            f"title = {_quoted(here.name)}",
            f'python = "{project_python(here)}"',
            f"packages = {_quoted(packages)}",
            "",
            "# `bumpbench pr` compares a branch's dependencies with those of its base. To compare versions with",
            "# `bumpbench run`, list them here.",
            "[matrix]",
            f'# {names[0] if names else "numpy"} = ["OLD", "NEW"]',
            "",
            "[compare]",
            'budget = "5m"  # measuring ends sooner once every benchmark is decided',
            *(f"\n[[benchmark]]\n{keys}" for keys in benchmarks),
            "",
        ]
    )


def workflow_action(workflow: bool, action: str | None) -> str | None:
    """Where the workflows get bumpbench from. None if no workflows are wanted."""
    if action and not re.fullmatch(r"[\w./-]+@[\w./-]+", action):
        raise BadInput(f"--action: '{action}' is not OWNER/REPOSITORY@REF.")
    return action or (own_action() if workflow else None)


def _create(path: Path, text: str) -> Written:
    if path.exists():
        return Written(path, "kept")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return Written(path, "created")


def _add_sessions(noxfile: Path) -> Written:
    if not noxfile.exists() or b"bumpbench.sessions" in noxfile.read_bytes():
        return _create(noxfile, NOX_LINES)
    with noxfile.open("a", encoding="utf-8", newline="\r\n" if b"\r\n" in noxfile.read_bytes() else "\n") as file:
        file.write(ADDED_NOX_LINES)
    return Written(noxfile, "extended")


def _workflow(path: Path, action: str, project: Path) -> Written:
    """`project` is the folder to measure, within the repository."""
    text = (Path(__file__).parent / "workflows" / path.name).read_text(encoding="utf-8")
    if action == LOCAL_ACTION and "actions/checkout" not in text:
        text = text.replace("    steps:\n", f"    steps:\n{CHECKOUT}").replace(
            "permissions:\n", "permissions:\n  contents: read\n"
        )
    measuring = '          comment: "false"\n'
    if project.parts and measuring in text:
        if path.exists() and str(project) not in path.read_text(encoding="utf-8", errors="replace"):
            return Written(path, "elsewhere")
        text = text.replace(measuring, f"{measuring}          working-directory: {_quoted(str(project))}\n")
    return _create(path, text.replace(PLACEHOLDER, action))


def write_files(
    here: Path, sources: Iterable[Path], action: str | None, workflows: Sequence[str] = WORKFLOWS
) -> list[Written]:
    """Set up the project in `here`, whose files are `sources`. No existing file is replaced."""
    written = [_create(here / OWN_FILE, _matrix_text(here, sources)), _add_sessions(here / "noxfile.py")]
    root = repository_root(here) or here  # GitHub reads only the .github at the root
    if action:
        written += [_workflow(root / ".github/workflows" / name, action, here.relative_to(root)) for name in workflows]
    if action == LOCAL_ACTION and any(each.outcome == "created" for each in written[-len(workflows) :]):
        is_there = (root / action).exists()
        if not is_there:
            write_local_action(root / action)
        written.append(Written(root / action, "kept" if is_there else "created"))
    return written
