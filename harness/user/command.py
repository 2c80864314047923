"""A whole command as a benchmark, with metrics read from what it prints or writes."""

import glob
import math
import os
import re
import shlex
import subprocess
import sys
import threading
from typing import IO, Any, Dict, List, Optional

from ..protocol import Message, Refusal
from ..workload import Workload
from .scratch import Place

MAX_OUTPUT_BYTES = 16 * 2**20
# These tools repeat their benchmarks for as long as they like, so their wall time says nothing.
SELF_PACED = ("asv", "google-benchmark", "nvbench", "pyperf", "pytest-benchmark")
STREAMS = ("stdout", "stderr")


class Tail(threading.Thread):
    """Drains a pipe, and keeps its end."""

    def __init__(self, pipe: Optional[IO[bytes]]) -> None:
        super().__init__(daemon=True)
        assert pipe
        self.pipe, self.data = pipe, bytearray()
        self.start()

    def run(self) -> None:
        with self.pipe:
            for chunk in iter(lambda: os.read(self.pipe.fileno(), 1 << 20), b""):
                self.data += chunk
                if len(self.data) > 2 * MAX_OUTPUT_BYTES:
                    del self.data[:-MAX_OUTPUT_BYTES]

    def text(self) -> str:
        self.join(1)  # a process that the command left behind may hold the pipe open for ever
        return _decoded(bytes(self.data[-MAX_OUTPUT_BYTES:]))


def _decoded(data: bytes) -> str:
    return re.sub(r"\r\n?", "\n", data.decode("utf-8", "replace"))


def _without_thousands_separators(text: str) -> str:
    return text.replace(",", "") if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+|\d{1,3}(,\d{3}){2,}", text) else text


def _number(name: str, text: str) -> float:
    try:
        value = float(_without_thousands_separators(text))
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise Refusal("the metric '{}' read {!r}, not a plain number above zero".format(name, text))
    return value


def _typed(text: str) -> Any:
    """Turn a decimal number into a float, so that it is compared within the tolerance. Other text must match."""
    return float(text) if re.fullmatch(r"[-+]?(\d*\.\d+|\d+\.|\d+(?=[eE]))([eE][-+]?\d+)?", text) else text


class Command:
    def __init__(self, benchmark: Dict[str, Any]) -> None:
        self.benchmark, self.line = benchmark, benchmark["target"]
        for key, value in benchmark["params"].items():
            word = str(value).lower() if isinstance(value, bool) else str(value)
            self.line = self.line.replace("{" + key + "}", shlex.quote(word))
        sources = [benchmark.get("source"), *(each.get("source") for each in benchmark["metrics"].values())]
        self.files = {source for source in sources if source and source not in STREAMS}
        self.tails: Dict[str, Tail] = {}
        self.before: Dict[str, int] = {}

    def _stamps(self, pattern: str) -> Dict[str, int]:
        return {path: os.stat(path).st_mtime_ns for path in glob.glob(pattern) if os.path.isfile(path)}

    def prepare(self) -> None:
        self.before = {path: stamp for pattern in self.files for path, stamp in self._stamps(pattern).items()}

    def call(self) -> None:
        process = subprocess.Popen(self.line, shell=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.tails = {"stdout": Tail(process.stdout), "stderr": Tail(process.stderr)}
        status = process.wait()
        if status:
            ended = "was killed by signal {}".format(-status) if status < 0 else "exited with status {}".format(status)
            raise self.refusal("the command " + ended, self.text(None))

    def refusal(self, reason: str, text: str) -> Refusal:
        sys.stderr.write(text[-4000:].encode("ascii", "backslashreplace").decode())
        lines = [line.strip() for line in text[-4000:].splitlines() if line.strip()]
        last = [line for line in lines if re.search(r"\w(Error|Exception):", line)][-1:] or lines[-2:]
        return Refusal("{}; it ends: {}".format(reason, " / ".join(last)[-200:]) if last else reason)

    def text(self, source: Optional[str]) -> str:
        if not source or source in STREAMS:
            return "\n".join(self.tails[name].text() for name in ([source] if source else STREAMS))
        # Only files written by this call count. An older one may have come from another cell.
        written = {path: stamp for path, stamp in self._stamps(source).items() if stamp != self.before.get(path)}
        if not written:
            raise self.refusal("the command did not write {}".format(source), self.text(None))
        with open(max(written, key=lambda path: written[path]), "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - MAX_OUTPUT_BYTES))
            return _decoded(file.read())

    def matches(self, what: str, regex: str, source: Optional[str], skip: int = 0) -> List[str]:
        text = self.text(source or self.benchmark.get("source"))
        found = re.findall(regex, text, re.M)
        if not found[skip:]:
            lack = "has only {} matches, and skips {},".format(len(found), skip) if found else "matches nothing"
            raise self.refusal("the regex of {} {} in the command's output".format(what, lack), text)
        return found[skip:]

    def read(self) -> Message:
        metrics = {}
        for name, pattern in self.benchmark["metrics"].items():
            found = self.matches(
                "the metric '{}'".format(name), pattern["regex"], pattern.get("source"), pattern["skip"]
            )
            metrics[name] = [_number(name, match) for match in found]
        reply: Message = {"metrics": metrics}
        if self.benchmark.get("output"):
            from ..outputs import describe

            reply["outputs"] = [describe(list(map(_typed, self.matches("`output`", self.benchmark["output"], None))))]
        if self.benchmark.get("reader"):  # the host parses this text
            reply["text"] = self.text(self.benchmark.get("source"))
        return reply


def load(benchmark: Dict[str, Any]) -> Workload:
    Place(benchmark.get("cell"), benchmark["folder"], benchmark["folder"]).enter()
    command = Command(benchmark)
    settings = {"command": command.line}
    workload = Workload(command.call, settings, prepare=command.prepare, read=command.read, repeatable=False)
    return workload._replace(launcher=True, timed=benchmark.get("reader") not in SELF_PACED)
