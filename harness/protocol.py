"""The wire between the host and a worker: one JSON object a line, one reply to each request.

A request names its verb in ``do``, may set a ``timeout`` and the budget's ``time_left``, and holds its arguments:

    probe         open the named CUDA libraries and report every version
    discover      list the benchmarks of a file or folder
    requirements  list what each installed package needs, and the addresses in its metadata
    sources       give the text of some functions
    preload       import what a benchmark needs, and say whether the process can now be forked
    leave         tear down what the benchmarks of this process have shared
    prepare_tests, start_tests, run_tests, finish_tests   a project's test command; see suite/command.py
    fork          let a child serve all requests up to ``end``
    open          set up one benchmark. The verbs below are for that benchmark
    first         make the first call, and describe the benchmark
    settle        call until the time has stopped falling
    warm          make the first call, and a given number more
    pin           move to the given cores
    turn          time a number of calls, and on request one more in parts
    run           time a number of turns, with no pause between them
    prepare, call, split   the steps of a turn, for a call that runs in slices
    profile       make a number of calls under cProfile, and trace the GPU
    record        make calls under a named profiler
    finish        report peak memory and, on request, what the workload loaded; then tear down

The keeper reads three more keys. With ``slice``, the worker runs for at most that many seconds; the reply then says
``running``, and ``resume`` goes on. ``watch`` adds to the reply what the worker's processes did meanwhile.
``idle_limit`` fails the request once they have all slept for that many seconds.

A reply has ``status``: ``ok``, or ``skipped`` or ``failed`` with a ``reason`` and the end of the worker's ``log``.
A failure is the last reply of the process that gave it. An empty line, or the end of input, ends everything at once.
"""

import json
import re
from typing import Any, Dict

Message = Dict[str, Any]

DEFAULT_TIMEOUT = 600.0
CLOSE = b"\n"


class Skip(Exception):
    """This machine or cell cannot run the benchmark."""


class Refusal(Exception):
    """The benchmark failed for a reason that the message explains, so no traceback is printed."""


def with_package_hint(reason: str) -> str:
    if "No module named 'pkg_resources'" in reason:  # virtualenvs once came with it, and setuptools has dropped it
        return reason + ". Add it with --with 'setuptools<67'"  # newer ones warn, which fails strict suites
    if "No module named" in reason or re.match(r"fixture '\w+' not found", reason):
        return reason + ". Add its package with `packages` or --with"
    return reason


def error_in(output: str) -> str:
    """The last exception in a program's output, with the start of its message; or else the last line."""
    lines = [re.sub(r"^E +", "", line).strip() for line in output.splitlines() if line.strip()]
    raised = re.compile(r"(\w+\.)*[A-Z]\w*(Error|Exception|Exit|Configured|Exist|Found)\b(:|$)|.*\berror: ")
    last = max((place for place, line in enumerate(lines) if raised.match(line)), default=len(lines) - 1)
    has_more = last >= 0 and re.search(r"validation errors? for|:$", lines[last])
    return with_package_hint(" ".join(lines[last : last + (3 if has_more else 1)])[:400])


def encode(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":"), default=str).encode() + b"\n"


def decode(line: bytes) -> Message:
    message: Message = json.loads(line.decode())
    return message
