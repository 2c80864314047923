"""tox's environments, which `tox config` reads from tox.ini, tox.toml, setup.cfg or [tool.tox]."""

import json
from pathlib import Path

from bumpbench.matrix.text import any_text
from bumpbench.pulls.projects import Table, tool_table
from bumpbench.pulls.tools import Tools

from .environments import Environment, Environments

TOX = ("tox>=4.50,<5", "tox-uv-bare")
# tox would first install the plugins and the release of itself that the project asks for, and those add no packages.
CONFIG = ("-m", "tox", "config", "--format=json", *(f"--override={key}requires=" for key in ("", "tox.", "tool.tox.")))
KEYS = ("-k", "deps", "constraints", "extras", "dependency_groups", "base_python")


def _environment(table: Table) -> Environment:
    return Environment(
        (
            *table.get("deps", ()),
            *(each if each[:2] == "-c" else f"-c {each}" for each in table.get("constraints", ())),
        ),
        (*table.get("extras", ()), *table.get("dependency_groups", ())),
        " ".join(table.get("base_python", ())),
    )


class Tox(Environments):
    tool = "tox"
    default = "testenv"
    suffixes = ("tox.ini", "tox.toml")
    files = ("tox.ini", "setup.cfg", "pyproject.toml", "tox.toml")

    def has_settings(self, path: Path) -> bool:
        if path.name == "pyproject.toml":
            return bool(tool_table(path.parent, "tox"))
        return path.suffix == ".toml" or "[testenv" in any_text(path)

    def listed(self, path: Path, tools: Tools) -> dict[str, Environment]:
        from uv import find_uv_bin

        def tables(names: str) -> Table:
            arguments = [*CONFIG, "--no-provision", f"--conf={path}", "-e", names, *KEYS]
            text = tools.ask(TOX, arguments, path, {"TOX_WORK_DIR": "{tool}/data", "TOX_UV_PATH": find_uv_bin()})
            found: Table = json.loads(text[text.index("{\n") :])["env"]  # warnings come first
            return found

        # `py` is no more than what every environment inherits.
        return {name: _environment(each) for name, each in {self.default: tables("py")["py"], **tables("ALL")}.items()}
