"""The same pair of environments through pyperf and asv. Each function returns that tool's verdict."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

REQUIREMENTS = ("pyperf==2.11.0", "asv-runner")
PYPERF_SCRIPT = "import bench, pyperf\npyperf.Runner().bench_func('work', bench.time_work)\n"


def output(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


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
        said = output(*tool, "compare", *commits, "--machine=here", *(["--factor=1.02"] if tuned else []), cwd=name)
    (row,) = [line for line in said.splitlines() if "time_work" in line]
    if "n/a" in row or "failed" in row:
        raise RuntimeError(said)
    return {"+": "slower", "-": "faster"}.get(row.split("|")[1].strip(), "same")
