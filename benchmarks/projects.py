"""The unchanged pytest benchmarks of two public projects, compared across two versions of a dependency.

nox -s projects -- [PROJECT] [--budget 3m]
"""

import argparse
import json
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from bumpbench.images.resolve.index import download, source_archive


@dataclass(frozen=True)
class Project:
    version: str
    plugin: str
    benchmarks: str
    old: str
    new: str
    packages: tuple[str, ...] = ()


PROJECTS = {
    "cattrs": Project("24.1.3", "pytest-benchmark", "bench/test_attrs_primitives.py", "attrs==23.1.0", "attrs==25.3.0"),
    "yarl": Project(
        "1.20.0", "pytest-codspeed", "tests/test_url_benchmarks.py", "multidict==6.1.0", "multidict==6.4.4"
    ),
}


def compare(name: str, project: Project, budget: str) -> bool:
    """Whether every benchmark was compared."""
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "source.tar.gz")
        download(source_archive(name, project.version).url, archive)
        with tarfile.open(archive) as source:
            source.extractall(scratch, filter="data")
        packages = [f"--with={package}" for package in (f"{name}=={project.version}", *project.packages)]
        words = ["compare", project.old, project.new, "-b", project.benchmarks, *packages]
        words += ["--backend=venv", "--threshold=5%", f"--budget={budget}"]
        print(f"In {name} {project.version}, which uses {project.plugin}: bumpbench {' '.join(words)}", flush=True)
        command = [sys.executable, "-P", "-m", "bumpbench", *words, "--out", Path(scratch, "out")]
        done = subprocess.run(command, cwd=Path(scratch, f"{name}-{project.version}"))
        report = json.loads(Path(scratch, "out/report.json").read_text(encoding="utf-8"))
    found = {result["benchmark"] for result in report["results"]}
    timed = [each for each in report["comparisons"] if each["metric"] == "time" and each["cost_ratio"]]
    print(f"{len(timed)} of {len(found)} benchmarks compared: {dict(Counter(each['verdict'] for each in timed))}")
    print(f"Outputs: {dict(Counter(each['output'] for each in timed))}")
    return bool(found) and len(timed) == len(found) and not done.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", nargs="?", choices=PROJECTS)
    parser.add_argument("--budget", default="3m")
    given = parser.parse_args()
    names = [given.project] if given.project else list(PROJECTS)
    passed = [compare(name, PROJECTS[name], given.budget) for name in names]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
