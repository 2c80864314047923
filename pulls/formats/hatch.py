"""Hatch's environments, in hatch.toml or under [tool.hatch.envs]."""

import re
from pathlib import Path

from bumpbench.pulls.projects import Table, read_toml

from .environments import Environment, Environments, installing

# A folder of the project, as in `plugin @ {root:uri}/plugin`.
IN_ROOT = re.compile(r"^(?:[\w.-]+(\[.*\])?\s*@\s*)?\{root(?::uri|:real)?\}(\S*)")


def _tables(path: Path) -> Table:
    table = read_toml(path)
    tables: Table = (table.get("tool", {}).get("hatch", {}) if path.name == "pyproject.toml" else table).get("envs", {})
    return tables


def _inherited(tables: Table, name: str, within: tuple[str, ...] = ()) -> Table:
    own = tables.get(name, {})
    template = name if own.get("detached") else own.get("template", "default")
    return own if template in (name, *within) else {**_inherited(tables, template, (*within, name)), **own}


def _matrix(table: Table) -> list[str]:
    """Its matrix and overrides, if they choose packages."""
    overrides = str(table.get("overrides"))
    if not (re.search("dependenc|features", overrides) or "{matrix:" in str(table)):
        return []
    rows = table.get("matrix", ())
    return [
        overrides,
        *(f"{key}={values}" for row in rows for key, values in row.items() if key not in ("python", "py")),
    ]


class Hatch(Environments):
    tool = "hatch"
    default = "default"
    suffixes = ("hatch.toml",)
    files = ("hatch.toml", "pyproject.toml")

    def names(self, path: Path) -> list[str]:
        tables = _tables(path)
        return list(dict.fromkeys([self.default, *tables])) if tables else []

    def environment(self, path: Path, name: str) -> Environment:
        table = _inherited(_tables(path), name)
        lines = (*table.get("dependencies", ()), *table.get("extra-dependencies", ()))
        commands = (*table.get("pre-install-commands", ()), *table.get("post-install-commands", ()))
        python = table.get("python", "") if name == self.default else ""
        return Environment(
            frozenset(IN_ROOT.sub(r".\2\1", line) for line in lines),
            frozenset((*table.get("features", ()), *table.get("dependency-groups", ()))),
            has_project=not (table.get("detached") or table.get("skip-install")),
            unread=(python, *installing(commands), *_matrix(table)),
        )
