"""A whole command as a benchmark, with metrics read from what it prints."""

import math
import os
import re
import shlex
import subprocess
import sys
import tempfile
from typing import Any, Dict, List

from .protocol import Refusal
from .workload import Workload

MAX_OUTPUT_BYTES = 16 * 2**20


def _number(name: str, text: str) -> float:
    try:
        value = float(text.replace(",", "") if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+", text) else text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise Refusal("the metric '{}' read {!r}, not a plain number above zero".format(name, text))
    return value


def load(benchmark: Dict[str, Any]) -> Workload:
    line = benchmark["target"]
    for key, value in benchmark["params"].items():
        line = line.replace("{" + key + "}", shlex.quote(str(value).lower() if isinstance(value, bool) else str(value)))
    os.chdir(benchmark["folder"])
    output = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the worker

    def printed() -> str:
        output.seek(max(0, os.fstat(output.fileno()).st_size - MAX_OUTPUT_BYTES))
        return output.read().decode(errors="replace")

    def refuse(reason: str) -> Refusal:
        sys.stderr.write(printed()[-4000:].encode("ascii", "backslashreplace").decode())
        return Refusal(reason)

    def clear() -> None:
        output.seek(0)
        output.truncate()

    def call() -> None:
        status = subprocess.call(line, shell=True, stdout=output, stderr=subprocess.STDOUT)
        if status:
            raise refuse("the command exited with status {}".format(status))

    def read() -> Dict[str, List[float]]:
        text, metrics = printed(), {}
        for name, pattern in benchmark["metrics"].items():
            found = re.findall(pattern["regex"], text, re.M)[pattern["skip"] :]
            if not found:
                raise refuse("the regex of the metric '{}' matches nothing in the command's output".format(name))
            metrics[name] = [_number(name, match) for match in found]
        return metrics

    return Workload(call, {"command": line}, prepare=clear, read=read, repeatable=False)
