"""bisect, blame and explain on five real slowdowns between PyPI releases. docs/causes.md has the figures.

The benchmarks are in cases/: nox -s slowdowns -- [--part PART]
"""

import argparse
import json
import math
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Benchmark -> the range, and the steps that must be found.
RANGES = {
    "numpy_unique_ints.py": ("numpy 1.26.4 2.4.6", ["2.2.6 2.3.0 slower"]),
    "numpy_conj_real.py": ("numpy 2.3.0 2.4.6", ["2.4.4 2.4.5 slower", "2.4.5 2.4.6 faster"]),
    "numpy_scalar_promotion.py": ("numpy 1.25.0 2.2.6", ["1.26.4 2.0.0 slower"]),
    "jinja2_striptags.py": (
        "markupsafe 2.1.2 3.0.4 --with jinja2==3.1.4",
        ["2.1.3 2.1.4 slower", "3.0.3 3.0.4 faster"],
    ),
    "jsonschema_refs.py": (
        "jsonschema 3.2.0 4.18.0 --with 'setuptools<80'",
        ["3.2.0 4.0.0 slower", "4.3.0 4.3.1 faster", "4.17.3 4.18.0 slower"],
    ),
}
INNOCENT = {
    "attrs": "23.1.0 24.2.0",
    "cachetools": "5.3.1 5.5.0",
    "certifi": "2023.7.22 2024.8.30",
    "click": "8.1.3 8.1.7",
    "colorama": "0.4.5 0.4.6",
    "decorator": "5.0.9 5.1.1",
    "filelock": "3.12.2 3.16.1",
    "idna": "3.4 3.10",
    "iniconfig": "1.1.1 2.0.0",
    "itsdangerous": "2.1.2 2.2.0",
    "mdurl": "0.1.1 0.1.2",
    "packaging": "23.1 24.1",
    "pathspec": "0.11.2 0.12.1",
    "platformdirs": "3.10.0 4.3.6",
    "pluggy": "1.2.0 1.5.0",
    "six": "1.15.0 1.16.0",
    "sniffio": "1.3.0 1.3.1",
    "tomli": "2.0.1 2.0.2",
    "toolz": "0.12.0 1.0.0",
    "wcwidth": "0.2.6 0.2.13",
}
failures = []


def bumpbench(command):
    with tempfile.TemporaryDirectory() as out:
        start = time.monotonic()
        verb, *rest = shlex.split(command)
        words = [sys.executable, "-m", "bumpbench", verb, "--backend", "venv", "--out", out, *rest]
        done = subprocess.run(words, capture_output=True, text=True)
        if not Path(out, "report.json").exists():
            sys.exit(done.stderr)
        return json.loads(Path(out, "report.json").read_text(encoding="utf-8")), time.monotonic() - start


def print_outcome(passed, what, found, report, seconds):
    if not passed:
        failures.append(what)
    print(f"| {'ok' if passed else 'MISSED'} | {what} | {found} | {len(report['cells'])} | {seconds:.0f} |", flush=True)


def bisect(folder, name, span, expected, most_seconds=math.inf):
    report, seconds = bumpbench(f"bisect {span} -b {folder / name}")
    steps = {f"{step['before']} {step['after']} {step['verdict']}": step["cost_ratio"] for step in report["steps"]}
    passed = set(expected) <= steps.keys() if expected else not steps
    found = ", ".join(f"{step.split()[1]} {ratio:.2f}×" for step, ratio in steps.items()) or "no step"
    if len(steps) == 1:
        passed &= len(report["cells"]) <= math.ceil(math.log2(len(report["histories"][0]["levels"]))) + 3
    print_outcome(passed and seconds <= most_seconds, f"bisect {span}, {name}", found, report, seconds)


def blame(folder):
    versions = {"jinja2": "3.1.2 3.1.6", "markupsafe": "2.1.3 2.1.5", **INNOCENT}
    old, new = (" ".join(f"{name}=={both.split()[side]}" for name, both in versions.items()) for side in (0, 1))
    plain = folder / "jinja2_striptags.py"
    with tempfile.TemporaryDirectory() as scratch:
        # Packages that a benchmark imports are suspected first, so this one imports them all.
        harder = Path(scratch, plain.name)
        harder.write_text(f"import {', '.join(INNOCENT)}\n{plain.read_text(encoding='utf-8')}", encoding="utf-8")
        for what, bench in (("blame of 22 changes", plain), ("the same, all of them imported", harder)):
            report, seconds = bumpbench(f"blame '{old}' '{new}' -b {bench}")
            named = [culprit["packages"] for culprit in report["culprits"]]
            print_outcome(named == [["markupsafe"]] and len(report["cells"]) <= 14, what, named, report, seconds)


def explain(folder):
    for old, new, name, guilty in (
        ("markupsafe==2.1.3", "markupsafe==2.1.4 --with jinja2==3.1.4", "jinja2_striptags.py", "striptags"),
        ("numpy==2.2.6", "numpy==2.3.0", "numpy_unique_ints.py", "_unique_hash"),
    ):
        report, seconds = bumpbench(f"explain {old} {new} -b {folder / name}")
        top = [function["name"] for function in report["explanations"][0]["functions"][:3]]
        print_outcome(any(guilty in each for each in top), f"explain {name}", "; ".join(top), report, seconds)


def timed(folder):
    """With the wheels downloaded, and no environment built."""
    from bumpbench.images.cache import cached

    span = "numpy 2.0.0 2.3.5"
    with tempfile.TemporaryDirectory(dir=cached("scratch")) as cache:
        os.environ.setdefault("UV_CACHE_DIR", str(cached("uv")))
        os.environ["BUMPBENCH_CACHE"] = cache
        bumpbench(f"bisect {span} -b {folder / 'numpy_unique_ints.py'}")
        shutil.rmtree(Path(cache, "envs"))
        bisect(folder, "numpy_unique_ints.py", span, RANGES["numpy_unique_ints.py"][1], 60)


def ranges(folder):
    for name, (span, expected) in [*RANGES.items()] * 2:
        bisect(folder, name, span, expected)
    bisect(folder, "numpy_unique_ints.py", "numpy 2.2.0 2.2.6", [])


def main():
    parts = {part.__name__: part for part in (ranges, blame, explain, timed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parent / "cases")
    parser.add_argument("--part", action="append", choices=parts, help="all of them by default")
    arguments = parser.parse_args()
    print("| | Command | Found | Environments | Seconds |\n|---|---|---|--:|--:|")
    for name, part in parts.items():
        if not arguments.part or name in arguments.part:
            part(arguments.folder)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
