"""The unchanged pytest benchmarks of two public projects, compared across two versions of a dependency.

nox -s projects -- [PROJECT] [--budget 3m]
"""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass

from public_suites import bumpbench, times, unpacked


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
    packages = [f"--with={package}" for package in (f"{name}=={project.version}", *project.packages)]
    words = ["compare", project.old, project.new, "-b", project.benchmarks, *packages]
    words += ["--threshold=5%", f"--budget={budget}"]
    print(f"In {name} {project.version}, which uses {project.plugin}: bumpbench {' '.join(words)}", flush=True)
    with unpacked(name, project.version) as folder:
        report = bumpbench(folder, *words)
    found = {result["benchmark"] for result in report["results"]}
    timed = [each for each in times(report).values() if each["cost_ratio"]]
    print(f"{len(timed)} of {len(found)} benchmarks compared: {dict(Counter(each['verdict'] for each in timed))}")
    print(f"Outputs: {dict(Counter(each['output'] for each in timed))}")
    return bool(found) and len(timed) == len(found) and not report["status"]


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
