"""An exported image's command: time each benchmark once, in a process of its own, and print what loaded."""

import functools
import json
import os
import statistics
import sys
import traceback
from typing import Any, Callable, Dict

from .protocol import Message
from .worker import Worker, answer

TURNS = 10


class Ended(Exception):
    def __init__(self, reply: Message) -> None:
        super().__init__("{status}: {reason}".format(**reply))
        self.failed = reply["status"] == "failed"


def _ask(worker: Worker, verb: str, **arguments: Any) -> Message:
    reply = answer(worker, dict(arguments, do=verb))
    if reply["status"] != "ok":
        raise Ended(reply)
    return reply


def _in_child_process(name: str, work: Callable[[], bool]) -> bool:
    """Run in a child, so that one benchmark's imports do not affect the next. Returns whether it succeeded."""
    sys.stdout.flush()
    pid = os.fork()
    if pid:
        return os.waitpid(pid, 0)[1] == 0
    try:
        succeeded = work()
    except Ended as end:
        print("{}: {}".format(name, end))
        succeeded = not end.failed
    except Exception:
        traceback.print_exc()
        succeeded = False
    sys.stdout.flush()
    os._exit(0 if succeeded else 1)


def _time(name: str, benchmark: Dict[str, Any]) -> bool:
    worker = Worker()
    _ask(worker, "open", benchmark=benchmark, seed=0)
    warm = _ask(worker, "warm", calls=0, seconds=0.25, outputs=0)
    calls = 1 if warm["single"] else max(1, int(0.05 / warm["seconds"]))
    turns = [_ask(worker, "turn", calls=calls) for _ in range(TURNS if warm["timed"] else 1)]
    seconds = statistics.median(turn["seconds"] for turn in turns) / calls
    figures = ["{:.4g} s a call".format(seconds)] if warm["timed"] else []
    figures += ["{} {:.4g}".format(key, statistics.mean(read)) for key, read in turns[-1].get("metrics", {}).items()]
    seen = _ask(worker, "finish", loaded=True)
    loaded = ["{} {}".format(package, seen["packages"][package]) for package in seen["imported"]]
    loaded += ["{name} {version}".format(**library) for library in seen["libraries"]]
    figure = ", ".join(figures) or "peak memory {} B".format(seen["peak_memory"])
    print("{}: {}; loaded {}".format(name, figure, ", ".join(["python " + seen["python"], *loaded])))
    return True


def _run(benchmark: Dict[str, Any]) -> bool:
    if benchmark["kind"] == "file":
        benchmark["target"] = os.path.abspath(benchmark["target"])
    if benchmark["kind"] != "file" or benchmark.get("address"):
        return _time(benchmark["name"], benchmark)
    succeeded = True
    for entry in _ask(Worker(), "discover", path=benchmark["target"], imports=benchmark.get("imports"))["benchmarks"]:
        if "error" in entry:
            print("{name}: {status}: {error}".format(**entry))
            succeeded = succeeded and entry["status"] != "failed"
        else:
            succeeded = _time(entry["name"], dict(benchmark, address=entry["address"])) and succeeded
    return succeeded


def main(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        benchmarks = json.load(file)
    outcomes = [_in_child_process(each["name"] or each["target"], functools.partial(_run, each)) for each in benchmarks]
    sys.exit(0 if all(outcomes) else 1)
