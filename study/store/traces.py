"""What one call of a benchmark ran in one cell. The texts are digests, which mean nothing by themselves."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

# The name under which the user's own code stands, with code that has no file.
OWN = ""
NOT_COMPILED = (".py", ".pyi", ".md", ".rst", ".txt", ".yml", ".yaml")


@dataclass(frozen=True)
class PackageTrace:
    # Its functions and native libraries that ran, with how often each did; then the calls and their seconds in all.
    code: str = ""
    calls: int = 0
    seconds: float = 0.0
    native: bool = False
    # Those that ran to make the benchmark's inputs.
    setup: str = ""
    # The values that this code may have read: those that cannot change, and the others. Then its data files.
    constants: str = ""
    objects: str = ""
    data: str = ""
    # The names, without their folders, of its Python files that ran.
    files: tuple[str, ...] = ()

    def may_run(self, path: str) -> bool:
        """Whether that file of the package's repository may have had a part in the call."""
        name = PurePosixPath(path).name
        return name in self.files or (self.native and not name.endswith(NOT_COMPILED))


@dataclass(frozen=True)
class Trace:
    packages: dict[str, PackageTrace]
    # Whether the call has child processes, and whether some of its work could not be followed.
    children: bool = False
    unseen: bool = False
    # The process's threads, hooks, timers and settings, by name. Empty in a trace that has only the calls.
    state: dict[str, str] = field(default_factory=dict)
    # How many objects the collector walked, if the call made it walk them all.
    objects: int = 0

    def of(self, package: str) -> PackageTrace:
        return self.packages.get(package, PackageTrace())
