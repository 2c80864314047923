"""What the tests' process says of itself once the last test has run."""

import os
from typing import Any

from .. import forking
from ..probes import memory, packages
from ..protocol import Message
from ..user.scratch import is_within


def summary(steps: Any, surveys: bool) -> Message:
    """`surveys` adds the check that no package came from elsewhere than its installation."""
    settings, has_children = steps.settings, steps.clock.children_seconds() > 0 or forking.has_children()
    facts: Message = {
        "peak_memory": memory.Peak().with_children(),
        "used": sorted(packages.loaded(steps.imports.seen)),
        # Between the worker and the runner there may be a shell, but no other program.
        "ran_others": has_children or not _is_started_directly(settings["worker"]),
    }
    if surveys:
        # Without the guard, the checkout's files are the same as the installed ones.
        own = [] if steps.guard else settings["checkouts"]
        shadowed = packages.survey()["shadowed"].items()
        facts["shadowed"] = {name: file for name, file in shadowed if not any(is_within(file, each) for each in own)}
    return facts


def _is_started_directly(worker: int) -> bool:
    if os.getppid() == worker:
        return True
    fields = packages.read("/proc/{}/stat".format(os.getppid())).rpartition(")")[2].split()
    parent, faults_of_finished_children = int(fields[1]), int(fields[8])
    return parent == worker and not faults_of_finished_children and "-c" in _words(os.getppid())


def _words(pid: int) -> Any:
    return packages.read("/proc/{}/cmdline".format(pid)).split("\0")[1:2]
