"""Hatch's environments, in hatch.toml or under [tool.hatch.envs]."""

import re
from pathlib import Path

from bumpbench.pulls.projects import Table, read_toml

from .environments import Environment, Environments

# A folder of the project, as in `plugin @ {root:uri}/plugin`.
IN_ROOT = re.compile(r"^(?:[\w.-]+(\[.*\])?\s*@\s*)?\{root(?::uri|:real)?\}(\S*)")


def environment_tables(path: Path) -> Table:
    table = read_toml(path)
    tables: Table = (table.get("tool", {}).get("hatch", {}) if path.name == "pyproject.toml" else table).get("envs", {})
    return tables


def _inherited(tables: Table, name: str, within: tuple[str, ...] = ()) -> Table:
    own = tables.get(name, {})
    template = name if own.get("detached") else own.get("template", "default")
    return own if template in (name, *within) else {**_inherited(tables, template, (*within, name)), **own}


class Hatch(Environments):
    tool = "hatch"
    default = "default"
    suffixes = ("hatch.toml",)
    files = ("hatch.toml", "pyproject.toml")

    def names(self, path: Path) -> list[str]:
        tables = environment_tables(path)
        return list(dict.fromkeys([self.default, *tables])) if tables else []

    def environment(self, path: Path, name: str) -> Environment:
        table = _inherited(environment_tables(path), name)
        lines = (*table.get("dependencies", ()), *table.get("extra-dependencies", ()))
        return Environment(
            frozenset(IN_ROOT.sub(r".\2\1", line) for line in lines),
            frozenset((*table.get("features", ()), *table.get("dependency-groups", ()))),
            has_project=not (table.get("detached") or table.get("skip-install")),
        )
