"""`init`: a matrix file, Nox sessions and workflows that suit the repository."""

import json
import re
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

from bumpbench.images.resolve.local_projects import source_files
from bumpbench.matrix.cuda.stack import family
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import name_of
from bumpbench.pulls import projects
from bumpbench.pulls.dependencies import read_recipe, usual_recipe

from . import pulls
from .inputs import OWN_FILE
from .pulling import project_python

NOX_LINES = f'from bumpbench.sessions import add_sessions\n\nadd_sessions("{OWN_FILE}")\n'
PLACEHOLDER = "OWNER/bumpbench@main"
WORKFLOWS = ("bumpbench-measure.yml", "bumpbench-comment.yml")
BUILT_IN_FOR = {"torch": "mlp", "chainer": "mlp", "mxnet": "mlp", "cupy": "matmul", "numpy": "matmul"}
ASV_FUNCTION = re.compile(r"^\s*(async )?def (time|timeraw|track|peakmem)_", re.MULTILINE)
FIXTURE = re.compile(r"def test\w*\([^)]*\bbenchmark\b")


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _packages(here: Path) -> list[str]:
    listed = [
        f"{flag} {name}"
        for flag, name in (("-r", "requirements.txt"), ("-c", "constraints.txt"))
        if (here / name).is_file()
    ]
    if projects.is_package(here):
        return [".", *listed]
    if listed or (here / "pylock.toml").is_file():
        return listed or ["-r pylock.toml"]
    return projects.declared(projects.read_toml(here / "pyproject.toml"), ())


def _benchmarks(here: Path, names: set[str]) -> Iterator[tuple[str, list[str]]]:
    """The keys of each [[benchmark]], and the packages that it adds."""
    texts = {
        path.relative_to(here): path.read_text(errors="replace") for path in source_files(here) if path.suffix == ".py"
    }
    suites = {}
    for path in (
        path
        for path, text in texts.items()
        if ASV_FUNCTION.search(text) and re.search("bench|perf|asv", str(path), re.I)
    ):
        # The outermost package that it is in, since its modules import each other; but not the project's own.
        packages = [
            folder
            for folder in path.parents
            if folder / "__init__.py" in texts and re.search("bench|perf|asv", str(folder), re.I)
        ]
        suites[packages[-1] if packages else path] = ["asv-runner"] * any(
            "asv_runner" in text for text in texts.values()
        )
    imports = "" if projects.is_package(here) else f"\nimports = {_quoted('src' if (here / 'src').is_dir() else '.')}"
    yield from ((f"file = {_quoted(str(path))}{imports}", more) for path, more in suites.items())
    if not suites and any(map(FIXTURE.search, texts.values())):
        # The extra or group that has the plugin has what else the tests need.
        project = projects.read_toml(here / "pyproject.toml")
        always = projects.declared(project, ())
        optional = (
            [e for e in projects.declared(project, [name]) if e not in always] for name in projects.choices(project)
        )
        results = '"$BUMPBENCH_SCRATCH/pytest.json"'
        command = (
            f"python -m pytest -p no:cacheprovider --benchmark-only --benchmark-json={results} >&2 && cat {results}"
        )
        yield (
            f'name = "pytest"\ncommand = {_quoted(command)}\nreader = "pytest-benchmark"\nsource = "stdout"',
            next((each for each in optional if "pytest-benchmark" in map(name_of, each)), ["pytest-benchmark"]),
        )
    elif not suites:
        built_in = next((use for name, use in BUILT_IN_FOR.items() if name in names), "python_loop")
        yield f'use = "{built_in}"  # until you have a file of time_* functions: file = "bench.py"', []


def _matrix_text(here: Path) -> str:
    names = [
        family(name)[0] for entry in read_recipe(here, usual_recipe(here), ()).packages if (name := name_of(entry))
    ]
    benchmarks = list(_benchmarks(here, set(names)))
    packages = dict.fromkeys([*_packages(here), *(package for _, more in benchmarks for package in more)])
    return "\n".join(
        [
            f"title = {_quoted(here.name)}",
            f'python = "{project_python(here)}"',
            f"packages = {_quoted(list(packages))}",
            "",
            "# `bumpbench pr` compares a branch's dependencies with those of its base. To compare versions with",
            "# `bumpbench run`, list them here.",
            "[matrix]",
            f'# {names[0] if names else "numpy"} = ["OLD", "NEW"]',
            *(f"\n[[benchmark]]\n{keys}" for keys, _ in benchmarks),
            "",
        ]
    )


def _own_action() -> str:
    """The repository that this copy was installed from, if that is on GitHub."""
    origin = json.loads(distribution("bumpbench").read_text("direct_url.json") or "{}")
    found = re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(\.git)?$", origin.get("url", ""))
    return f"{found[1]}@{origin['vcs_info']['commit_id']}" if found and "vcs_info" in origin else PLACEHOLDER


def _write(path: Path, text: str) -> None:
    if path.exists():
        print(f"Kept {path}, which is there already.")
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    print(f"Wrote {path}.")


def init(workflow: bool, action: str | None) -> None:
    if action and not re.fullmatch(r"[\w./-]+@[\w./-]+", action):
        raise BadInput(f"--action: '{action}' is not OWNER/REPOSITORY@REF.")
    _write(Path(OWN_FILE), _matrix_text(Path.cwd().resolve()))
    noxfile = Path("noxfile.py")
    if noxfile.exists() and b"add_sessions" not in noxfile.read_bytes():
        with noxfile.open("a") as file:
            file.write("\n\n" + NOX_LINES.replace("add_sessions\n", "add_sessions  # noqa: E402\n"))
        print(f"Added the sessions to {noxfile}.")
    else:
        _write(noxfile, NOX_LINES)
    action = action or (_own_action() if workflow else None)
    for name in WORKFLOWS if action else ():
        text = (Path(pulls.__file__).parent / "workflows" / name).read_text()
        _write(Path(".github/workflows", name), text.replace(PLACEHOLDER, action or PLACEHOLDER))
    if action == PLACEHOLDER:
        print(f"In both workflows, replace {PLACEHOLDER} with the repository that you have bumpbench from.")
    print("Next: `bumpbench run`, or `bumpbench pr --base main` on a branch that changes dependencies.")
