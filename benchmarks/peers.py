"""The same pair of environments through pyperf, asv and hyperfine. Each function returns that tool's verdict."""

import json
import math
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from uv import find_uv_bin

REQUIREMENTS = ("pyperf==2.11.0", "asv-runner")
PYPERF_SCRIPT = "import bench, pyperf\npyperf.Runner().bench_func('work', bench.time_work)\n"


def output(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def environment(folder, version, packages):
    """The interpreter of a virtualenv with that release of `planted`."""
    place = folder / f"peer-{version}-{len(packages)}"
    if not place.exists():
        output(find_uv_bin(), "venv", "--python", sys.executable, place, cwd=folder)
        wanted = (*packages, folder / f"wheels/planted-{version}-py3-none-any.whl", *REQUIREMENTS)
        output(find_uv_bin(), "pip", "install", "--compile-bytecode", "-p", place, *wanted, cwd=folder)
    return place / "bin/python"


def hyperfine(pythons, script):
    """It gives no verdict, so this returns what it prints: the ratio of its means, and that ratio's deviation."""
    with tempfile.TemporaryDirectory() as name:
        start = time.monotonic()
        output("hyperfine", "--export-json=out.json", *(f"{python} {script}" for python in pythons), cwd=name)
        old, new = json.loads(Path(name, "out.json").read_bytes())["results"]
    ratio = new["mean"] / old["mean"]
    deviation = ratio * math.hypot(*(side["stddev"] / side["mean"] for side in (old, new)))
    return f"{ratio:.3f} ± {deviation:.3f} in {time.monotonic() - start:.0f} s"


def pyperf(pythons, bench, tuned):
    """Tuned: pinned, `--rigorous`, and told to ignore less than 2%."""
    with tempfile.TemporaryDirectory() as name:
        Path(name, "bench.py").write_text(bench.read_text(encoding="utf-8"), encoding="utf-8")
        Path(name, "timed.py").write_text(PYPERF_SCRIPT, encoding="utf-8")
        options = ["--inherit-environ=OPENBLAS_NUM_THREADS", *(["--affinity=0", "--rigorous"] if tuned else [])]
        for side, python in enumerate(pythons):
            output(python, "timed.py", "-q", "-o", f"{side}.json", *options, cwd=name)
        options = ["--min-speed=2", "--group-by-speed"] if tuned else []
        said = output(pythons[0], "-m", "pyperf", "compare_to", "0.json", "1.json", *options, cwd=name)
    return "slower" if "x slower" in said else "faster" if "x faster" in said else "same"


def asv(pythons, bench, tuned):
    return asv_verdicts(pythons, bench, tuned, 1.02 if tuned else None)["time_work"]


def asv_verdicts(pythons, bench, tuned, factor):
    """asv compares commits, so each environment is filed under a commit of its own.

    Tuned: pinned, four alternating passes whose samples are pooled, and a threshold of 2%.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "suite").mkdir()
        (folder / "suite/__init__.py").touch()
        (folder / "suite/bench.py").write_text(bench.read_text(encoding="utf-8"), encoding="utf-8")
        settings = {"version": 1, "project": "p", "repo": ".", "benchmark_dir": "suite", "branches": ["main"]}
        (folder / "asv.conf.json").write_text(
            json.dumps(settings | {"environment_type": "virtualenv"}), encoding="utf-8"
        )
        git = ("git", "-c", "user.name=b", "-c", "user.email=b@example.org")
        output(*git, "init", "-b", "main", cwd=name)
        commits = []
        for _ in pythons:
            output(*git, "commit", "--allow-empty", "-m", "side", cwd=name)
            commits.append(output("git", "rev-parse", "HEAD", cwd=name).strip())
        # Results are matched by the interpreter's path, so one path stands for each side in turn.
        link = folder / "env"
        tool = ("env", f"HOME={name}", sys.executable, "-m", "asv")
        (folder / ".asv-machine.json").write_text(
            json.dumps({"version": 1, "here": {"machine": "here"}}), encoding="utf-8"
        )
        options = ["--cpu-affinity=0", "--append-samples"] if tuned else []
        for _ in range(4 if tuned else 1):
            for python, commit in zip(pythons, commits, strict=True):
                link.unlink(missing_ok=True)
                link.symlink_to(Path(python).parent.parent)
                place = (f"-Eexisting:{link}/bin/python", f"--set-commit-hash={commit}", "--machine=here")
                output(*tool, "run", *place, *options, cwd=name)
        said = output(
            *tool, "compare", *commits, "--machine=here", *([f"--factor={factor}"] if factor else []), cwd=name
        )
    rows = {found[0]: line for line in said.splitlines() if (found := re.search(r"time_\w+", line))}
    if not rows or any("n/a" in row or "failed" in row for row in rows.values()):
        raise RuntimeError(said)
    return {name: {"+": "slower", "-": "faster"}.get(row.split("|")[1].strip(), "same") for name, row in rows.items()}
