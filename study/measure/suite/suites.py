"""From the [[benchmark]] entries that hold tests to what each cell is asked to run."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bumpbench.harness.protocol import Message
from bumpbench.images.cache import digest
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Benchmark, Matrix
from bumpbench.matrix.runners import TEST_FUNCTION, usual_command
from bumpbench.matrix.text import any_text
from bumpbench.matrix.thresholds import is_skipped
from bumpbench.study.measure.tasks import matches
from bumpbench.study.measure.workers import BuiltCell
from bumpbench.study.store.fingerprints import entry_name
from bumpbench.study.suites.names import ALL_TESTS, STARTUP, file_of, name_of


@dataclass(frozen=True)
class Suite:
    """Entries with the same folder and commands are one suite."""

    entry: Benchmark
    targets: tuple[Path, ...]
    command: str
    # What goes before the names of its comparisons.
    prefix: str = ""
    only: Sequence[str] = ()
    skip: Sequence[str] = ()

    @property
    def name(self) -> str:
        return entry_name(self.entry)

    @property
    def folder(self) -> Path:
        return Path(self.entry.folder or self.entry.target)

    def request(self, built: BuiltCell) -> Message:
        place = built.environment.path
        return {
            "cell": built.cell.id,
            "folder": place(str(self.folder)),
            "targets": [place(str(each)) for each in self.targets],
            "imports": self.entry.imports and place(self.entry.imports),
            "command": self.command,
            # The same in every run, so that a test database which a killed run left is replaced.
            "side": f"bumpbench{digest(str(self.folder), built.cell.id)[:6]}",
            "may_write_bytecode": not built.existing,
        }

    def within_targets(self, files: Sequence[str]) -> list[str]:
        paths = [PurePosixPath(os.path.relpath(each, self.folder)) for each in self.targets]
        if PurePosixPath() in paths:  # the runner's own choice, which may reach outside the folder
            return list(files)
        return [file for file in files if any(PurePosixPath(file_of(file)).is_relative_to(path) for path in paths)]

    def tests_in(self, file: str) -> int:
        """By its text, for a file that does not load."""
        return max(1, len(TEST_FUNCTION.findall(any_text(self.folder / file))))

    def base(self, files: Sequence[str]) -> str:
        """What the names of its tests omit: the path that was named, or else the folder that holds all its files."""
        if len(self.targets) == 1 and self.targets[0] != self.folder:
            return os.path.relpath(self.targets[0], self.folder)
        return os.path.commonpath([os.path.dirname(file_of(file)) for file in files] or [""])

    def chosen(self, tests: Sequence[str], base: str) -> list[str]:
        """Those that `--only` names, by their own name or their file's, and that `skip` does not."""
        if not (self.only or self.skip):
            return list(tests)
        wholes = [self.prefix + name for name in (ALL_TESTS, STARTUP)]
        only = () if any(each in (name, f"^{re.escape(name)}$") for each in self.only for name in wholes) else self.only
        names = {test: (self.prefix + name_of(test, base), self.prefix + file_of(test)) for test in tests}
        return [
            test
            for test, both in names.items()
            if (not only or any(matches(name, pattern) for name in both for pattern in only))
            and not any(is_skipped(name, self.skip) for name in both)
        ]


def suites_of(matrix: Matrix, only: Sequence[str]) -> list[Suite]:
    groups: dict[object, list[Benchmark]] = {}
    for each in (each for each in matrix.benchmarks if each.tests):
        key = each.name, each.folder, each.test_command, each.prepare, each.imports, each.threshold
        groups.setdefault(key, []).append(each)
    suites = []
    for first, *rest in groups.values():
        targets = tuple(Path(each.target) for each in (first, *rest))
        command = first.test_command or usual_command(Path(first.folder or first.target), targets)
        prefix = f"{entry_name(first)}." if first.name or len(groups) > 1 else ""
        suites.append(Suite(first, targets, command, prefix, only, matrix.skip))
    if len({each.name for each in suites}) < len(suites):
        raise BadInput("two suites of tests have the same name. Give each [[benchmark]] a `name`.")
    return suites
