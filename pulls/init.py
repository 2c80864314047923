"""What `init` writes: a matrix file, Nox sessions and workflows that suit the repository."""

import json
import os
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from bumpbench.matrix.cuda.stack import family
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import name_of
from bumpbench.matrix.runners import usual_command
from bumpbench.matrix.secrets import redacted
from bumpbench.matrix.selection import OWN_FILE
from bumpbench.matrix.variables import is_credential

from . import projects
from .ci_job import CiJob, find_ci_job, tested_pythons
from .code import Code
from .dependencies import read_recipe, usual_recipe, without_version
from .discovery import find_benchmarks
from .fitting import BUDGET_MINUTES
from .git import repository_root
from .needs import Needs, names_in, needs_of_tests, read_with
from .own_action import LOCAL_ACTION, own_action, write_local_action
from .pythons import project_python
from .tools import Tools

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
    note: str = ""


@dataclass(frozen=True)
class Workload:
    """The project's benchmarks or, failing those, its tests. With neither, it has no paths."""

    key: Literal["file", "tests"]
    paths: Sequence[Path]
    needs: Needs
    # The names of the project's dependencies, and what the matrix file installs.
    dependencies: Sequence[str]
    packages: Sequence[str]
    python: str


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _packages(here: Path, needs: Needs, tools: Tools) -> Iterator[str]:
    """For `run`. `pr` takes the versions from the lock, and finds what the tests need by itself."""
    is_package, project = projects.is_package(here), projects.read_project(here)
    extras = [name for name in needs.lists if is_package and name in project.extras]
    files = (("-r", "requirements.txt"), ("-c", "constraints.txt"))
    listed = [f"{flag} {name}" for flag, name in files if (here / name).is_file()]
    if is_package:
        listed.insert(0, f".[{','.join(extras)}]" if extras else ".")
    elif not listed and (here / "pylock.toml").is_file():
        listed.append("-r pylock.toml")
    yield from listed
    # The first of the files that people edit.
    stated = tuple(name for name in ("Pipfile", "pyproject.toml") if (here / name).is_file())[:1]
    own, whole = read_recipe(here, stated, extras, tools), read_with(here, stated, (), needs, tools)
    has = names_in(read_recipe(here, usual_recipe(here), (), tools).packages) if listed else set()
    for entry in whole.packages:
        name = name_of(entry)
        # A bare name would be looked up on the public index.
        is_tied = any(name_of(key) in (name, None) for key in whole.sources) and "/" not in entry
        if entry.startswith("/") and not (listed and entry in own.packages):
            yield f"./{os.path.relpath(entry, here)}"
        elif not (is_tied or name in needs.spare or name in has or (listed and entry in own.packages)):
            yield entry if entry in own.packages else without_version(entry)


def find_workload(here: Path, sources: Sequence[Path], tools: Tools) -> Workload:
    code = Code(here, [path.relative_to(here) for path in sources])
    paths, needs = find_benchmarks(code, tools)
    more = ["asv-runner"] if "asv-runner" in code.imported_by(paths) else []
    key: Literal["file", "tests"] = "file" if paths else "tests"
    if not paths and code.tests:  # the project's runner finds them
        paths, needs = [Path()], needs_of_tests(code, tools)
    entries = read_recipe(here, usual_recipe(here), (), tools).packages
    dependencies = [family(name)[0] for entry in entries if (name := name_of(entry))]
    packages = list(dict.fromkeys([*_packages(here, needs, tools), *more]))
    return Workload(
        key, paths, needs, dependencies, packages, project_python(here, tested_pythons(repository_root(here) or here))
    )


def _entries(here: Path, workload: Workload) -> Iterator[str]:
    imports = "" if projects.is_package(here) else f"\nimports = {_quoted('src' if (here / 'src').is_dir() else '.')}"
    command = f"\ntest_command = {_quoted(usual_command(here))}" if workload.key == "tests" else ""
    for path in workload.paths:
        yield f"[[benchmark]]\n{workload.key} = {_quoted(str(path))}{imports}{command}"
    if not workload.paths:
        yield '# [[benchmark]]\n# file = "bench.py"  # a file of time_* functions; or tests = "tests"'
        if built_in := next((use for name, use in BUILT_IN_FOR.items() if name in workload.dependencies), None):
            yield f'# [[benchmark]]\n# use = "{built_in}"  # a built-in, which runs none of your own code'


def _matrix_text(here: Path, workload: Workload) -> str:
    return "\n".join(
        [
            f"title = {_quoted(here.name)}",
            f'python = "{workload.python}"',
            f"packages = {_quoted(list(map(redacted, workload.packages)))}",
            "",
            "# `bumpbench pr` compares a branch's dependencies with those of its base. To compare versions with",
            "# `bumpbench run`, list them here.",
            "[matrix]",
            f'# {next(iter(workload.dependencies), "numpy")} = ["OLD", "NEW"]',
            "",
            "[compare]",
            f'budget = "{BUDGET_MINUTES}m"  # measuring ends sooner once every benchmark is decided',
            BASIS_LINE,
            *(f"\n{entry}" for entry in _entries(here, workload)),
            "",
        ]
    )


def set_python(file: Path, python: str) -> None:
    """In the matrix file that `write_files` has just created."""
    text = file.read_text(encoding="utf-8")
    file.write_text(re.sub(r"(?m)^python = .*", f'python = "{python}"', text), encoding="utf-8")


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


def _indented(settings: Mapping[str, object], depth: int) -> str:
    import yaml

    given = {key: value for key, value in settings.items() if value}
    return (
        textwrap.indent(yaml.safe_dump(given, sort_keys=False, width=1000, allow_unicode=True), " " * depth)
        if given
        else ""
    )


def _install_command(here: Path) -> str:
    """Only for a project that has no file from which it can be installed."""
    has_target = (here / "Makefile").is_file() and re.search(rb"(?m)^install *:", (here / "Makefile").read_bytes())
    return "make install" if has_target and not (usual_recipe(here) or projects.is_package(here)) else ""


def _workflow(path: Path, action: str, here: Path, root: Path, job: CiJob) -> Written:
    """`here` is the folder to measure, in the repository `root`."""
    text, project = (
        (Path(__file__).parent / "workflows" / path.name).read_text(encoding="utf-8"),
        here.relative_to(root),
    )
    if action == LOCAL_ACTION and "actions/checkout" not in text:
        text = text.replace("    steps:\n", f"    steps:\n{CHECKOUT}").replace(
            "permissions:\n", "permissions:\n  contents: read\n"
        )
    measuring = '          comment: "false"\n'
    if measuring in text:
        if project.parts and path.exists() and os.fsencode(project) not in path.read_bytes():
            return Written(path, "elsewhere")
        inputs = {
            "working-directory": project.parts and str(project),
            "install": path.name != NIGHTLY and _install_command(here),
            "prepare": job.prepare(here),
            "env": " ".join(name for name, value in job.variables.items() if is_credential(name, str(value))),
        }
        before, _, after = text.partition(measuring)
        start, steps, own = before.rpartition("    steps:\n")
        text = f"{start}{_indented({'services': job.services}, 4)}{steps}{own}{measuring}{_indented(inputs, 10)}"
        # After the step's other inputs.
        others = re.match(r"( {10}.*\n)*", after)
        assert others
        text += others[0] + _indented({"env": job.variables}, 8) + after[others.end() :]
        if job.own:
            note = f"Add what the project's test job has and this one lacks: {', '.join(dict.fromkeys(job.own))}."
            written = _create(path, f"# {' '.join(note.split())}\n{text}".replace(PLACEHOLDER, action))
            return replace(written, note=note) if written.outcome == "created" else written
    return _create(path, text.replace(PLACEHOLDER, action))


def write_files(
    here: Path, workload: Workload, action: str | None, workflows: Sequence[str] = WORKFLOWS
) -> list[Written]:
    """Set up the project in `here`. No existing file is replaced."""
    written = [_create(here / OWN_FILE, _matrix_text(here, workload)), _add_sessions(here / "noxfile.py")]
    root = repository_root(here) or here  # GitHub reads only the .github at the root
    if action:
        job = find_ci_job(root, here) if workload.key == "tests" else CiJob()
        written += [_workflow(root / ".github/workflows" / name, action, here, root, job) for name in workflows]
    if action == LOCAL_ACTION and any(each.outcome == "created" for each in written[-len(workflows) :]):
        is_there = (root / action).exists()
        if not is_there:
            write_local_action(root / action)
        written.append(Written(root / action, "kept" if is_there else "created"))
    return written
