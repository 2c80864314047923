"""conda-lock.yml: the conda and pip packages that it locks for this machine's platform."""

import re
from pathlib import Path
from typing import Any

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import Wanted, read_requirements
from bumpbench.matrix.text import read_text

from .conda_environment import read_yaml
from .interface import Ask, Format
from .pixi_lock import PLATFORM

NAME = re.compile(r"(^|/)([^/]*[._-])?conda-lock([._-][^/]*)?\.ya?ml$")
CONTENT = re.compile(r"^\s+content_hash:", re.MULTILINE)


def _packages(path: Path) -> list[dict[str, Any]]:
    packages = read_yaml(path).get("package")
    if not isinstance(packages, list):
        raise BadInput(f"{path} has no `package` list, so it is damaged. Write it again with `conda-lock`.")
    return packages


def _conda_url(package: dict[str, Any]) -> str:
    digest = (package.get("hash") or {}).get("sha256")
    return f"{package['url']}#{digest}" if digest else str(package["url"])


def _requirement(package: dict[str, Any]) -> str:
    source = package.get("source")
    return f"{package['name']} @ {source['url']}" if source else f"{package['name']}=={package['version']}"


class CondaLock(Format):
    suffixes = (".yml", ".yaml")
    pattern = NAME
    usual = ("conda-lock.yml",)

    def can_read(self, path: Path) -> bool:
        if path.suffix not in self.suffixes or not path.is_file():
            return False
        return path.name in self.usual or bool(CONTENT.search(read_text(path)))

    def choices(self, path: Path) -> list[str]:
        return sorted({each.get("category", "main") for each in _packages(path)})

    def read(self, path: Path, ask: Ask) -> Wanted:
        own = [each for each in _packages(path) if each["platform"] == PLATFORM]
        if not own:
            raise BadInput(f"{path} locks nothing for {PLATFORM}. Add that platform with `conda-lock -p {PLATFORM}`.")
        # `conda-lock install` takes the category dev too.
        chosen = [each for each in own if each.get("category", "main") in ("main", "dev", *ask.extras)]
        pip = dict.fromkeys(_requirement(each) for each in chosen if each["manager"] == "pip")
        wanted = read_requirements(pip, path.parent)
        wanted.conda = list(dict.fromkeys(_conda_url(each) for each in chosen if each["manager"] == "conda"))
        return wanted
