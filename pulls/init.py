"""What `init` writes: a matrix file, Nox sessions and workflows that suit the repository."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bumpbench.matrix.cuda.stack import family
from bumpbench.matrix.development_tools import BESIDE_TESTS
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import name_of
from bumpbench.matrix.secrets import redacted
from bumpbench.matrix.selection import OWN_FILE

from . import projects
from .dependencies import read_recipe, usual_recipe
from .discovery import Suites, find_suites, without_version
from .fitting import BUDGET_MINUTES
from .git import repository_root
from .own_action import LOCAL_ACTION, own_action, write_local_action
from .pythons import project_python
from .suites import find_tests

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
BASIS_LINE = 'basis = "any"  # "clock" times at length even what runs the same code on both sides'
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


@dataclass(frozen=True)
class Workload:
    """The project's benchmarks or, failing those, its tests. With neither, it has no paths."""

    key: Literal["file", "tests"]
    suites: Suites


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


def find_workload(here: Path, sources: Sequence[Path]) -> Workload:
    if (suites := find_suites(here, sources)).paths:
        return Workload("file", suites)
    tests, project = find_tests(here, sources), projects.read_project(here)
    # A matrix file can name only the extras of a package. Of a group, it lists the members.
    extras = [name for name in tests.extras if project and name in project.extras and projects.is_package(here)]
    lists = {**project.groups, **project.extras} if project else {}
    members = (each for name in tests.extras if name not in extras for each in lists.get(name, ()))
    needed = without_version(each for each in members if not BESIDE_TESTS.fullmatch(name_of(each) or ""))
    return Workload("tests", Suites(tests.paths, tuple(extras), tuple(dict.fromkeys([*needed, *tests.packages]))))


def _entries(here: Path, workload: Workload, dependencies: Sequence[str]) -> Iterator[str]:
    imports = "" if projects.is_package(here) else f"\nimports = {_quoted('src' if (here / 'src').is_dir() else '.')}"
    for path in workload.suites.paths:
        yield f"[[benchmark]]\n{workload.key} = {_quoted(str(path))}{imports}"
    if not workload.suites.paths:
        yield '# [[benchmark]]\n# file = "bench.py"  # a file of time_* functions; or tests = "tests"'
        if built_in := next((use for name, use in BUILT_IN_FOR.items() if name in dependencies), None):
            yield f'# [[benchmark]]\n# use = "{built_in}"  # a built-in, which runs none of your own code'


def _matrix_text(here: Path, workload: Workload) -> str:
    names = [
        family(name)[0] for entry in read_recipe(here, usual_recipe(here), ()).packages if (name := name_of(entry))
    ]
    suites = workload.suites
    packages = [*_packages(here, suites.extras), *(each for each in suites.packages if name_of(each) not in names)]
    return "\n".join(
        [
            f"title = {_quoted(here.name)}",
            f'python = "{project_python(here)}"',
            f"packages = {_quoted(list(map(redacted, packages)))}",
            "",
            "# `bumpbench pr` compares a branch's dependencies with those of its base. To compare versions with",
            "# `bumpbench run`, list them here.",
            "[matrix]",
            f'# {names[0] if names else "numpy"} = ["OLD", "NEW"]',
            "",
            "[compare]",
            f'budget = "{BUDGET_MINUTES}m"  # measuring ends sooner once every benchmark is decided',
            BASIS_LINE,
            *(f"\n{entry}" for entry in _entries(here, workload, names)),
            "",
        ]
    )


def add_skip(file: Path, by_reason: Mapping[str, Sequence[str]]) -> None:
    """Leave benchmarks out of the matrix file that `write_files` has just created."""
    lines = []
    for reason, names in by_reason.items():
        lines += [f"  # {reason}", *(f"  {_quoted(name)}," for name in names)] if names else []
    text = file.read_text(encoding="utf-8")
    file.write_text(text.replace(BASIS_LINE, "\n".join([BASIS_LINE, "skip = [", *lines, "]"])), encoding="utf-8")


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
    here: Path, workload: Workload, action: str | None, workflows: Sequence[str] = WORKFLOWS
) -> list[Written]:
    """Set up the project in `here`. No existing file is replaced."""
    written = [_create(here / OWN_FILE, _matrix_text(here, workload)), _add_sessions(here / "noxfile.py")]
    root = repository_root(here) or here  # GitHub reads only the .github at the root
    if action:
        written += [_workflow(root / ".github/workflows" / name, action, here.relative_to(root)) for name in workflows]
    if action == LOCAL_ACTION and any(each.outcome == "created" for each in written[-len(workflows) :]):
        is_there = (root / action).exists()
        if not is_there:
            write_local_action(root / action)
        written.append(Written(root / action, "kept" if is_there else "created"))
    return written
