"""From the benchmarks that a user names to what each cell is asked to run."""

import fnmatch
import os
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from bumpbench.harness.protocol import Message
from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.matrix.model import Benchmark, Status
from bumpbench.matrix.secrets import masked
from bumpbench.study.model import Metric
from bumpbench.study.store.fingerprints import OPTIONAL_KEYS
from bumpbench.study.store.records import parse_as

from .workers import BuiltCell, WorkerError, workers

# From a command's output and the name of its format to its metrics. Raises BadInput.
Reader = Callable[[str, str], dict[Metric, list[float]]]


@dataclass(frozen=True)
class Found:
    """A benchmark that a cell found in a file, or a module of it that did not load."""

    name: str
    address: list[object] = field(default_factory=list)
    timeout: float | None = None
    setup_timeout: float | None = None
    warmup: float | None = None
    error: str | None = None
    status: Status = "ok"
    log: str = ""
    style: str = "asv"
    # It must not share a process with other benchmarks' imports.
    fresh: bool = False


@dataclass(frozen=True)
class Task:
    """One benchmark, under the name that reports give it."""

    name: str
    # The [[benchmark]] entry that it comes from.
    entry: Benchmark
    timeout: float | None = None
    warmup: float | None = None
    # By cell: where a file's benchmark is, or why the file did not load.
    addresses: dict[str, list[object]] = field(default_factory=dict)
    errors: dict[str, WorkerError] = field(default_factory=dict)
    setup_timeout: float | None = None
    reader: Reader | None = None
    fresh: bool = False
    # An asv benchmark's setup is not run again before each call.
    setup_once: bool = False
    # How a file's benchmark is written: "asv" or "pytest".
    style: str = "asv"
    # Names another scratch folder than the cell's usual one.
    scratch: str = ""

    @property
    def is_command(self) -> bool:
        """Whether each call is a whole process."""
        return self.entry.kind == "command"

    @property
    def imports_key(self) -> Hashable:
        """Benchmarks with the same key can be forked from one process that has done their imports."""
        entry = self.entry
        if entry.kind == "builtin":
            return entry.params.get("framework", self.name), entry.params.get("device")
        is_alone = self.fresh or self.scratch or self.is_command
        return (self.name, self.scratch) if is_alone else (entry.target, entry.imports, self.style)

    @property
    def can_share(self) -> bool:
        """Whether it may follow other benchmarks in one process. A built-in changes its framework's settings."""
        return self.entry.kind == "file"

    def read(self, cell: str, text: str | None) -> dict[Metric, list[float]]:
        """The metrics that the benchmark's built-in reader finds in a command's output."""
        try:
            return self.reader(text, self.entry.reader or "") if self.reader and text is not None else {}
        except BadInput as error:
            raise WorkerError(cell, "failed", f"its output cannot be read: {error}", (text or "")[-4000:]) from None

    def request(self, built: BuiltCell) -> Message:
        entry, place = self.entry, built.environment.path
        if built.cell.id in self.errors:
            raise self.errors[built.cell.id]
        if entry.kind == "file" and built.cell.id not in self.addresses:
            raise WorkerError(built.cell.id, "skipped", "this cell does not have the benchmark")
        return {
            "kind": entry.kind,
            "target": place(entry.target) if entry.kind == "file" else entry.target,
            "folder": entry.folder and place(entry.folder),
            "imports": entry.imports and place(entry.imports),
            "address": self.addresses.get(built.cell.id),
            "style": self.style,
            "cell": f"{built.cell.id} {self.scratch}".strip(),
            **{key: getattr(entry, key) for key in OPTIONAL_KEYS},
            "setup_once": self.setup_once or entry.setup_once,
            "params": {**entry.params, **built.cell.params},
            "metrics": {name: asdict(pattern) for name, pattern in entry.metrics.items()},
        }


def discover(built: BuiltCell, benchmark: Benchmark) -> list[Found] | WorkerError:
    try:
        with workers([built]) as (worker,):
            place = built.environment.path
            imports = benchmark.imports and place(benchmark.imports)
            path, cell = place(benchmark.target), built.cell.id
            found = worker.ask("discover", path=path, imports=imports, cell=cell)
            return [parse_as(Found, each) for each in found["benchmarks"]]
    except WorkerError as error:
        return error


def file_tasks(benchmark: Benchmark, found: Mapping[str, list[Found] | WorkerError]) -> list[Task]:
    """Everything that any cell finds in the file."""
    tasks: dict[str, Task] = {}
    # What did not load, by cell and by the prefix of the names in it: a module's, or none for the whole file.
    broken: dict[tuple[str, str], WorkerError] = {}
    for cell, entries in found.items():
        if isinstance(entries, WorkerError):
            broken[cell, ""] = entries
            continue
        for entry in entries:
            error = None if entry.error is None else WorkerError(cell, entry.status, entry.error, entry.log)
            if error and not entry.address:
                broken[cell, f"{entry.name}."] = error
            else:
                limits = benchmark.timeout or entry.timeout, benchmark.warmup or entry.warmup
                task = Task(
                    entry.name,
                    benchmark,
                    *limits,
                    setup_timeout=entry.setup_timeout,
                    style=entry.style,
                    fresh=entry.fresh,
                )
                tasks.setdefault(task.name, task).addresses[cell] = entry.address
                if error:
                    tasks[task.name].errors[cell] = error
    for (cell, prefix), error in broken.items():
        stand_in = prefix[:-1] or os.path.basename(benchmark.target)
        hidden = [task for name, task in tasks.items() if f"{name.partition('(')[0]}.".startswith(prefix)]
        for task in hidden or [tasks.setdefault(stand_in, Task(stand_in, benchmark))]:
            task.errors[cell] = error
    if found and not tasks:
        raise BadInput(
            f"{benchmark.target} holds no benchmark. Name a function or method time_something, "
            "or write a pytest test that uses the `benchmark` fixture."
        )
    return list(tasks.values())


def named_apart(tasks: Sequence[Task]) -> list[Task]:
    """A file's own name, or its stem where two files use one name, goes in front."""
    counts = Counter(task.name for task in tasks)
    renamed: list[Task] = []
    taken: set[str] = set()
    for task in tasks:
        clash = Path(task.entry.target).stem if counts[task.name] > 1 else ""
        prefix = (task.entry.name or clash) if task.entry.kind == "file" else ""
        name = masked(f"{prefix}.{task.name}" if prefix else task.name)
        if name in taken:
            raise BadInput(f"two benchmarks are called '{name}'. Give each [[benchmark]] a `name`.")
        taken.add(name)
        renamed.append(replace(task, name=name))
    return renamed


def matches(name: str, pattern: str) -> bool:
    """Whether the name holds the pattern, as plain text, a glob or a regex."""
    with suppress(re.error):
        if re.search(pattern, name):
            return True
    return pattern in name or fnmatch.fnmatchcase(name, pattern)


def select(tasks: Sequence[Task], patterns: Iterable[str], has_tests: bool = False) -> list[Task]:
    """With `has_tests`, a pattern that matches none of these may be meant for a test."""
    patterns = list(map(masked, patterns))
    # A file that did not load hides its names, so its failure is always shown.
    unread = [task for task in tasks if task.errors and not task.addresses]
    for pattern in patterns:
        if tasks and not (unread or has_tests) and not any(matches(task.name, pattern) for task in tasks):
            raise BadInput(f"--only: no benchmark matches '{pattern}'. {suggest(pattern, (t.name for t in tasks))}")
    return [t for t in tasks if not patterns or t in unread or any(matches(t.name, pattern) for pattern in patterns)]
