"""pdm.lock, which `pdm export` reads."""

from fnmatch import fnmatch
from pathlib import Path

from packaging.utils import canonicalize_name

from bumpbench.matrix.requirements import Wanted, name_of
from bumpbench.pulls.projects import Table, read_toml, tool_table

from .interface import Ask
from .locks import Lock, every_release, locked, read_export
from .pyproject import Pyproject

PDM = ("pdm[locked]>=2.25,<3",)
VARIABLES = {"PDM_PYTHON": "{tool}/bin/python", "PDM_CHECK_UPDATE": "0"}
VARIABLES |= dict.fromkeys(("PDM_CACHE_DIR", "PDM_LOG_DIR"), "{tool}/data")


class PdmLock(Lock):
    usual = ("pdm.lock",)

    def has_written(self, document: Table) -> bool:
        return "lock_version" in document.get("metadata", {})

    def choices(self, path: Path) -> list[str]:
        return [name for name in read_toml(path).get("metadata", {}).get("groups", ()) if name != "default"]

    def export(self, path: Path, ask: Ask) -> Wanted:
        if "inherit_metadata" in read_toml(path)["metadata"].get("strategy", ()):
            options = [f"--group={name}" for name in ask.among(self.choices(path))]
            # Without --prod it adds every group for development, and with it none may be named.
            others = [f"--without={name}" for name in self.choices(path) if f"--group={name}" not in options]
            text = ask.tools.ask(PDM, ["-m", "pdm", "export", "--no-hashes", *options, *others], path, VARIABLES)
            wanted = read_export(text, path.parent)
        else:  # PDM exports no lock from before 2.11
            wanted = Pyproject().read(path.with_name("pyproject.toml"), ask)
            wanted.constraints += every_release(path)
        overridden = set(map(name_of, tool_table(path.parent, "pdm").get("resolution", {}).get("overrides", ())))
        pins = wanted.constraints or wanted.packages
        wanted.force += [entry for entry in pins if name_of(entry) in overridden]
        return wanted

    def sources(self, path: Path) -> dict[str, str]:
        return {
            canonicalize_name(package["name"]): f"{source['name']}={source['url']}"
            for source in tool_table(path.parent, "pdm").get("source", ())
            for pattern in source.get("include_packages", ())
            for package in locked(path)
            if fnmatch(canonicalize_name(package["name"]), canonicalize_name(pattern))
        }
