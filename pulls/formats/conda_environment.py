"""conda's environment.yml, with its `pip:` part."""

import re
from pathlib import Path
from typing import Any

from bumpbench.matrix.conda import checked_spec, conda_name
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import Wanted, read_requirements
from bumpbench.matrix.text import read_text

from .interface import Ask, Format

NAME = re.compile(r"(^|/)(([^/]*[._-])?(environment|env|conda)([._-][^/]*)?|(envs?|conda|environments)/[^/]+)\.ya?ml$")
DEPENDENCIES = re.compile(r"^[\"']?dependencies[\"']?\s*:", re.MULTILINE)
# conda-lock and conda-devenv read such a comment as a condition.
NOT_FOR_LINUX = re.compile(r"^.*#\s*\[(win|osx|not (linux|unix))\w*\].*$", re.MULTILINE)


def read_yaml(path: Path, without: re.Pattern[str] | None = None) -> dict[str, Any]:
    """Every value is text, so 3.10 stays 3.10."""
    import yaml

    text = without.sub("", read_text(path)) if without else read_text(path)
    try:
        document = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError as error:
        problem = " ".join(str(error).split())
        raise BadInput(f"{path} is not valid YAML: {problem}. Is a merge conflict left in it?") from None
    return document if isinstance(document, dict) else {}


def _entries(document: dict[str, Any], key: str, path: Path) -> list[Any]:
    entries = document.get(key) or []
    if not isinstance(entries, list):
        raise BadInput(f"{path}: `{key}` is not a list. Begin each of its lines with `- `.")
    return [entry for entry in entries if entry]


def _is_another_tools(dependencies: object) -> bool:
    """Helm and Ansible list theirs as tables with a name."""
    entries = dependencies if isinstance(dependencies, list) else []
    return any(isinstance(entry, dict) and entry.keys() & {"name", "role"} for entry in entries)


class CondaEnvironment(Format):
    suffixes = (".yml", ".yaml")
    pattern = NAME

    def __init__(self, usual: str) -> None:
        self.usual = (usual,)

    def can_read(self, path: Path) -> bool:
        return path.suffix in self.suffixes

    def read(self, path: Path, ask: Ask) -> Wanted:
        if not DEPENDENCIES.search(read_text(path)):  # other tools' settings have such names too
            return Wanted()
        document = read_yaml(path, NOT_FOR_LINUX)
        if "channels" not in document and _is_another_tools(document.get("dependencies")):
            return Wanted()
        specs, pip = [], []
        for entry in _entries(document, "dependencies", path):
            if isinstance(entry, str):
                specs.append(entry)
            elif isinstance(entry, dict) and list(entry) == ["pip"]:
                pip += _entries(entry, "pip", path)
            elif isinstance(entry, dict) and all(key.startswith("sel(") for key in entry):  # mamba's selectors
                specs += [spec for key, spec in entry.items() if key in ("sel(linux)", "sel(unix)")]
            else:
                raise BadInput(f"{path}: {entry} is neither a package nor the `pip:` list.")
        try:
            wanted = read_requirements([re.sub(r"^-r file:(?!//)", "-r ", line) for line in pip], path.parent)
            wanted.conda = list(map(checked_spec, specs))
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None
        if "python" not in map(conda_name, specs):
            wanted.conda.append("python")
        wanted.channels = [name for name in _entries(document, "channels", path) if name != "nodefaults"]
        wanted.variables = dict(document.get("variables") or {})
        return wanted
