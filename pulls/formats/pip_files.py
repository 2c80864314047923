"""The files that pip reads. A matrix file can include them too, so their parsers are in matrix/."""

import re
from pathlib import Path

from bumpbench.matrix.requirements import Wanted, read_requirements
from bumpbench.pulls.projects import read_toml

from .interface import Ask, Format

CONSTRAINTS = "constraints.txt"
# It also fits constraints files, which are registered ahead of requirements files.
REQUIREMENTS = re.compile(r"(^|/)([^/]*(requirements|constraints)[^/]*|requirements/.*)\.(txt|in|pip|lock)$")


class Requirements(Format):
    suffixes = (".txt", ".in", ".pip", ".lock")
    usual = ("requirements.txt", CONSTRAINTS)
    pattern = REQUIREMENTS
    on_top = True

    def read(self, path: Path, ask: Ask) -> Wanted:
        return read_requirements([f"-r {path.absolute()}"], ask.folder)


class Constraints(Format):
    suffixes = (".txt", ".in", ".pip")
    pattern = re.compile(r"(^|/)[^/]*constraints[^/]*\.(txt|in|pip)$")
    on_top = True

    def can_read(self, path: Path) -> bool:
        return "constraints" in path.name

    def read(self, path: Path, ask: Ask) -> Wanted:
        return read_requirements([f"-c {path.name}"], path.parent)


class Pylock(Format):
    suffixes = (".toml",)
    usual = ("pylock.toml", CONSTRAINTS)
    pattern = re.compile(r"(^|/)pylock\.([^/.]+\.)?toml$")

    def choices(self, path: Path) -> list[str]:
        document = read_toml(path)
        return [*document.get("extras", ()), *document.get("dependency-groups", ())]

    def read(self, path: Path, ask: Ask) -> Wanted:
        return read_requirements([f"-r {path.name}"], path.parent, ask.extras)
