"""Hatch's environments, which `hatch env show` reads from hatch.toml or [tool.hatch.envs]."""

import json
from pathlib import Path

from bumpbench.pulls.projects import Table, read_toml, tool_table
from bumpbench.pulls.tools import Tools

from .environments import Environment, Environments

HATCH = ("hatch>=1.16,<2",)
# Hatch would first install the plugins that the project asks for, into its own virtualenv.
MAIN = (
    "import hatch.cli, hatch.cli.application as a;"
    "a.Application.ensure_environment_plugin_dependencies = lambda self: None; hatch.cli.main()"
)
VARIABLES = dict.fromkeys(("HATCH_DATA_DIR", "HATCH_CACHE_DIR", "XDG_CONFIG_HOME"), "{tool}/data")


def _own(path: Path) -> Table:
    tables: Table = (tool_table(path.parent, "hatch") if path.name == "pyproject.toml" else read_toml(path)).get(
        "envs", {}
    )
    return tables


class Hatch(Environments):
    tool = "hatch"
    default = "default"
    suffixes = ("hatch.toml",)
    files = ("hatch.toml", "pyproject.toml")

    def has_settings(self, path: Path) -> bool:
        return bool(_own(path))

    def listed(self, path: Path, tools: Tools) -> dict[str, Environment]:
        """An environment with a matrix is listed as NAME.VALUE for each value, and as NAME for the first."""
        found: dict[str, Environment] = {}
        text = tools.ask(HATCH, ["-c", MAIN, "env", "show", "--json"], path, VARIABLES)
        for name, table in json.loads(text).items():
            stem = name.partition(".")[0]
            if stem in _own(path) or not stem.startswith("hatch-"):  # it lists those that it has built in too
                found[name] = Environment(
                    (*table.get("dependencies", ()), *table.get("extra-dependencies", ())),
                    (*table.get("features", ()), *table.get("dependency-groups", ())),
                    table.get("python", ""),
                )
                found.setdefault(stem if stem in _own(path) else name, found[name])
        return found
