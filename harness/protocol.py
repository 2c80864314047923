"""The wire between the host and a worker: one JSON object a line, one reply to each request.

A request names its verb in ``do``, may set a ``timeout`` in seconds, and holds the verb's arguments:

    probe     open the named CUDA libraries and report every version
    discover  list the benchmarks of a file or folder
    requirements  list what each installed package needs
    open      import and set up one benchmark
    warm      make the first call, then call until the time has settled
    pin       move to the given cores
    turn      time a number of calls, and on request one more call part by part
    profile   make a number of calls under the profiler
    finish    report peak memory and, on request, what the workload loaded

A reply has ``status``: ``ok``, or ``skipped`` or ``failed`` with a ``reason`` and the end of the worker's ``log``.
After ``skipped`` or ``failed`` the worker ends.
An empty line, or the end of input, ends the worker at any moment.
"""

import json
from typing import Any, Dict

Message = Dict[str, Any]

DEFAULT_TIMEOUT = 600.0
CLOSE = b"\n"


class Skip(Exception):
    """This machine or cell cannot run the benchmark."""


class Refusal(Exception):
    """The benchmark failed for a reason that the message explains, so no traceback is printed."""


def encode(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":"), default=str).encode() + b"\n"


def decode(line: bytes) -> Message:
    message: Message = json.loads(line.decode())
    return message
