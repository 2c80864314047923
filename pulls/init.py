"""What `init` writes: a matrix file, Nox sessions and workflows that suit the repository."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Literal

from bumpbench.matrix.cuda.stack import family
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import name_of
from bumpbench.matrix.selection import OWN_FILE

from . import projects
from .branch import project_python
from .dependencies import read_recipe, usual_recipe

NOX_LINES = f'from bumpbench.sessions import add_sessions\n\nadd_sessions("{OWN_FILE}")\n'
PLACEHOLDER = "OWNER/bumpbench@main"
WORKFLOWS = ("bumpbench-measure.yml", "bumpbench-comment.yml")
BUILT_IN_FOR = {"torch": "mlp", "chainer": "mlp", "mxnet": "mlp", "cupy": "matmul", "numpy": "matmul"}
ASV_FUNCTION = re.compile(r"^\s*(async )?def (time|timeraw|track|peakmem)_", re.MULTILINE)
FIXTURE = re.compile(r"def test\w*\([^)]*\b(codspeed_)?benchmark\b|\bmark\.(codspeed_)?benchmark\b")
PLUGINS = {"pytest-benchmark", "pytest-codspeed"}
SUITE_PATH = re.compile("bench|perf|asv", re.IGNORECASE)


@dataclass(frozen=True)
class Written:
    path: Path
    outcome: Literal["created", "extended", "kept"]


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


def _asv_suites(texts: Mapping[Path, str]) -> list[Path]:
    """The files and packages that hold asv's functions."""
    suites = []
    for path, text in texts.items():
        if ASV_FUNCTION.search(text) and SUITE_PATH.search(str(path)):
            # A suite's modules import each other, so take the outermost package whose path looks like a suite's.
            packages = [each for each in path.parents if each / "__init__.py" in texts and SUITE_PATH.search(str(each))]
            suites.append(packages[-1] if packages else path)
    return list(dict.fromkeys(suites))


def _benchmarks(here: Path, sources: Iterable[Path], names: set[str]) -> Iterator[tuple[str, list[str]]]:
    """The keys of each [[benchmark]], and the packages that it adds."""
    texts = {
        path.relative_to(here): path.read_text(encoding="utf-8", errors="replace")
        for path in sources
        if path.suffix == ".py"
    }
    suites = _asv_suites(texts)
    runner = ["asv-runner"] if any("asv_runner" in text for text in texts.values()) else []
    imports = "" if projects.is_package(here) else f"\nimports = {_quoted('src' if (here / 'src').is_dir() else '.')}"
    yield from ((f"file = {_quoted(str(path))}{imports}", runner) for path in suites)
    tests = sorted({path.parent if path.parent.name else path for path, text in texts.items() if FIXTURE.search(text)})
    tests = [path for path in tests if set(tests).isdisjoint(path.parents)]
    if not suites and tests:
        # The extra or group that lists the plugin probably lists the tests' other dependencies too.
        project = projects.read_toml(here / "pyproject.toml")
        always = projects.declared(project, ())
        optional = (
            [e for e in projects.declared(project, [name]) if e not in always] for name in projects.choices(project)
        )
        needed = next((each for each in optional if not PLUGINS.isdisjoint(map(name_of, each))), [])
        yield from ((f"file = {_quoted(str(path))}{imports}", needed) for path in tests)
    elif not suites:
        built_in = next((use for name, use in BUILT_IN_FOR.items() if name in names), "python_loop")
        yield f'use = "{built_in}"  # until you have a file of time_* functions: file = "bench.py"', []


def _matrix_text(here: Path, sources: Iterable[Path]) -> str:
    names = [
        family(name)[0] for entry in read_recipe(here, usual_recipe(here), ()).packages if (name := name_of(entry))
    ]
    benchmarks = list(_benchmarks(here, sources, set(names)))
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


def workflow_action(workflow: bool, action: str | None) -> str | None:
    """Where the workflows get bumpbench from. None if no workflows are wanted."""
    if action and not re.fullmatch(r"[\w./-]+@[\w./-]+", action):
        raise BadInput(f"--action: '{action}' is not OWNER/REPOSITORY@REF.")
    return action or (_own_action() if workflow else None)


def _create(path: Path, text: str) -> Written:
    if path.exists():
        return Written(path, "kept")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return Written(path, "created")


def _add_sessions(noxfile: Path) -> Written:
    if not noxfile.exists() or b"add_sessions" in noxfile.read_bytes():
        return _create(noxfile, NOX_LINES)
    with noxfile.open("a", encoding="utf-8") as file:
        file.write("\n\n" + NOX_LINES.replace("add_sessions\n", "add_sessions  # noqa: E402\n"))
    return Written(noxfile, "extended")


def write_files(here: Path, sources: Iterable[Path], action: str | None) -> list[Written]:
    """Set up the project in `here`, whose files are `sources`. No existing file is replaced."""
    written = [_create(here / OWN_FILE, _matrix_text(here, sources)), _add_sessions(here / "noxfile.py")]
    if action:
        for name in WORKFLOWS:
            text = (Path(__file__).parent / "workflows" / name).read_text(encoding="utf-8")
            written.append(_create(here / ".github/workflows" / name, text.replace(PLACEHOLDER, action)))
    return written
