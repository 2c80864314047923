"""What someone else needs to measure the same benchmark."""

import os
from collections.abc import Iterator
from pathlib import Path

from bumpbench.matrix.model import Benchmark
from bumpbench.matrix.secrets import redacted
from bumpbench.study.answers import Recipe
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.workers import BuiltCell

LONGEST_QUOTE = 6000


def reading_options(command: Benchmark) -> Iterator[str]:
    """The options that say how a command's figures and output are read."""
    for name, pattern in command.metrics.items():
        better = "higher" if pattern.higher_is_better else "lower"
        yield from ("--metric", f"{name}[{pattern.unit},{better}]={pattern.regex}")
    for option, value in (("--reader", command.reader), ("--source", command.source), ("--output", command.output)):
        if value:
            yield from (option, value)


def recipe(task: Task, built: BuiltCell, package: str, used: set[str], has_others: bool) -> Recipe:
    """Of the cell's packages, those that the benchmark `used` are pinned; all of them if that is not known."""
    others = [each for each in built.lock.packages if each.name != package and (each.name in used or not used)]
    options = ["--python", built.cell.python]
    options += [word for each in others if not each.url for word in ("--with", f"{each.name}=={each.version}")]
    entry, target = task.entry, Path(task.entry.target)
    if entry.kind == "command":
        return Recipe((*options, *reading_options(entry), "--", redacted(entry.target)))
    if entry.tests:
        given = {"--tests": os.path.relpath(target, entry.folder or target), "--test-command": entry.test_command}
        given |= {"--prepare": entry.prepare, "--only": task.name}
        return Recipe((*options, *(word for key, value in given.items() if value for word in (key, redacted(value)))))
    options += ["-b", target.name, *(["--only", task.name] if has_others else [])]
    is_short = entry.kind == "file" and target.is_file() and target.stat().st_size < LONGEST_QUOTE
    code = redacted(target.read_text(encoding="utf-8", errors="replace").strip()) if is_short else None
    return Recipe(tuple(options), target.name if entry.kind == "file" else None, code)
