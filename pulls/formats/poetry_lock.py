"""poetry.lock, which `poetry export` reads."""

from pathlib import Path

from packaging.utils import canonicalize_name

from bumpbench.matrix.markers import marker_of, with_marker
from bumpbench.matrix.requirements import Wanted, requirement_lines
from bumpbench.pulls.projects import Table, read_project, tool_table

from .interface import Ask
from .locks import Lock, locked, read_export

POETRY = ("poetry>=2.2,<3", "poetry-plugin-export>=1.9,<2")
# Poetry refuses a lock that is older than pyproject.toml, and nobody can lock the merge base again.
MAIN = (
    "import sys, poetry.console.application as a, poetry.packages.locker as l;"
    "l.Locker.is_fresh = lambda self: True; sys.exit(a.main())"
)
VARIABLES = {"POETRY_VIRTUALENVS_CREATE": "false", "POETRY_KEYRING_ENABLED": "false", "POETRY_CACHE_DIR": "{tool}/data"}


def _on_any_python(line: str, folder: Path) -> str:
    """Poetry marks every package with the project's Pythons. On another, a side would install nothing."""
    from poetry.core.constraints.version import parse_constraint
    from poetry.core.version.markers import parse_marker

    stated = tool_table(folder, "poetry").get("dependencies", {}).get("python")
    allowed = parse_constraint(stated or read_project(folder).python or "*")
    marker = parse_marker(marker_of(line)).reduce_by_python_constraint(allowed)
    return with_marker(line.partition(" ;")[0], str(marker))


class PoetryLock(Lock):
    usual = ("poetry.lock",)

    def has_written(self, document: Table) -> bool:
        return "metadata" in document and "lock_version" not in document["metadata"]

    def choices(self, path: Path) -> list[str]:
        return read_project(path.parent).choices

    def export(self, path: Path, ask: Ask) -> Wanted:
        project = read_project(path.parent)
        options = [f"--extras={name}" for name in ask.among(project.extras)]
        options += [f"--with={name}" for name in ask.among(project.groups)]
        text = ask.tools.ask(
            POETRY, ["-c", MAIN, "export", "--without-hashes", "--without-urls", *options], path, VARIABLES
        )
        lines = (_on_any_python(line, path.parent) for line in requirement_lines(text))
        return read_export("\n".join(lines), path.parent)

    def sources(self, path: Path) -> dict[str, str]:
        return {
            f"{canonicalize_name(each['name'])}=={each['version']}": "{reference}={url}".format(**each["source"])
            for each in locked(path)
            if each.get("source", {}).get("type") == "legacy"
        }
