"""How long `bumpbench report` takes for many benchmarks: nox -s reporting"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RECORDED = Path(__file__).parent.parent / "tests/golden/format-1"
# Benchmarks, and the most seconds that their report may take.
TARGETS = {500: 3, 5000: 20}
ROUNDS = 6


def write_table(path, count):
    """Eight repeats a side. One benchmark in fifty is ten times slower."""
    chance = random.Random(0)
    rows = [
        f"time_{n},{side},{chance.gauss(5, 0.05) * (10 if side == 'new' and n % 50 == 0 else 1):.5f},ms\n"
        for n in range(count)
        for side in ("old", "new")
        for _ in range(8)
    ]
    path.write_text("".join(["benchmark,libs,value,unit\n", *rows]), encoding="utf-8")


def write_run(path, count):
    """The recorded run of the tests under many names, each with noise of its own, so that no verdict can be reused."""
    chance = random.Random(0)
    path.mkdir()
    (path / "run.json").write_bytes((RECORDED / "run.json").read_bytes())
    records = [json.loads(line) for line in (RECORDED / "samples.jsonl").read_text(encoding="utf-8").splitlines()]
    checks, rounds = ([each for each in records if each["kind"] == kind] for kind in ("check", "round"))

    def noisy(side):
        return side | {"seconds": [round(seconds * chance.gauss(1, 0.01), 9) for seconds in side["seconds"]]}

    with (path / "samples.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(each) + "\n" for each in records[:-1] if "benchmark" not in each)
        for number in range(count):
            own = [each | {"cells": {cell: noisy(side) for cell, side in each["cells"].items()}} for each in rounds]
            file.writelines(json.dumps(each | {"benchmark": f"time_{number}"}) + "\n" for each in checks + own[:ROUNDS])
        file.write(json.dumps(records[-1]) + "\n")


def seconds(path):
    """Of the whole command: on the clock, and on the processor."""
    start = time.monotonic()
    command = [sys.executable, "-m", "bumpbench", "report", path, "--out", f"{path}.out"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert not process.returncode
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime


def main():
    passed = True
    print("| Input | Benchmarks | Seconds | CPU seconds | Target |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for count, target in TARGETS.items():
            for name, write in (("CSV", write_table), ("Run folder", write_run)):
                path = Path(scratch, f"{name} {count}")
                write(path, count)
                wall, cpu = map(statistics.median, zip(*(seconds(path) for _ in range(3)), strict=True))
                print(f"| {name} | {count:,} | {wall:.1f} | {cpu:.1f} | {target} |", flush=True)
                passed &= wall <= target
    sys.exit(not passed)


if __name__ == "__main__":
    main()
