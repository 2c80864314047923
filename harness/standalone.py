"""An exported image's command: time each benchmark once, in a process of its own, and print what loaded."""

import contextlib
import json
import os
import statistics
import sys
from typing import Any, Callable, Dict, Iterator

from .keeper import Keeper
from .protocol import Message, decode, encode

TURNS = 10
WARM_SECONDS, TURN_SECONDS = 0.25, 0.05


class Ended(Exception):
    def __init__(self, reply: Message) -> None:
        super().__init__("{status}: {reason}".format(**reply))
        self.failed = reply["status"] == "failed"
        self.log = reply["log"]


@contextlib.contextmanager
def _new_process() -> Iterator[Callable[..., Message]]:
    """A function that sends a request to a new worker, so that one benchmark's imports do not reach the next."""
    sys.stdout.flush()
    keeper = Keeper(host=None)

    def ask(verb: str, **arguments: Any) -> Message:
        reply = decode(keeper.answer(encode(dict(arguments, do=verb))))
        if reply["status"] != "ok":
            raise Ended(reply)
        return reply

    try:
        yield ask
    finally:
        keeper.end_serving()


def _time(name: str, benchmark: Dict[str, Any]) -> None:
    with _new_process() as ask:
        ask("open", benchmark=benchmark, seed=0)
        single = ask("first", outputs=0)["single"]
        warm = ask("settle", seconds=WARM_SECONDS)
        calls = 1 if single else max(1, int(TURN_SECONDS / (warm["seconds"] + warm["setup_seconds"])))
        turns = [ask("turn", calls=calls) for _ in range(TURNS if warm["timed"] else 1)]
        seen = ask("finish", loaded=True)
    seconds = statistics.median(turn["seconds"] for turn in turns) / calls
    figures = ["{:.4g} s a call".format(seconds)] if warm["timed"] else []
    figures += ["{} {:.4g}".format(key, statistics.mean(read)) for key, read in turns[-1].get("metrics", {}).items()]
    loaded = ["{} {}".format(package, seen["packages"][package]) for package in seen["imported"]]
    loaded += ["{name} {version}".format(**library) for library in seen["libraries"]]
    figure = ", ".join(figures) or "peak memory {} B".format(seen["peak_memory"])
    print("{}: {}; loaded {}".format(name, figure, ", ".join(["python " + seen["python"], *loaded])))


def _run(benchmark: Dict[str, Any]) -> bool:
    """Time a benchmark, or each one in its file. Returns whether none failed."""
    name = benchmark["name"] or benchmark["target"]
    try:
        if benchmark["kind"] == "file":
            benchmark["target"] = os.path.abspath(benchmark["target"])
        if benchmark["kind"] != "file" or benchmark.get("address"):
            _time(name, benchmark)
            return True
        with _new_process() as ask:
            entries = ask("discover", path=benchmark["target"], imports=benchmark.get("imports"))["benchmarks"]
    except Ended as end:
        sys.stderr.write(end.log)
        print("{}: {}".format(name, end))
        return not end.failed
    outcomes = []
    for entry in entries:
        if "error" in entry:
            print("{name}: {status}: {error}".format(**entry))
            outcomes.append(entry["status"] != "failed")
        else:
            outcomes.append(_run(dict(benchmark, name=entry["name"], address=entry["address"], style=entry["style"])))
    return all(outcomes)


def main(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        outcomes = [_run(benchmark) for benchmark in json.load(file)]
    sys.exit(0 if all(outcomes) else 1)
