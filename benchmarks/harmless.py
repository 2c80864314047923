"""Whether `pr --check` is green on public bumps that slowed nothing, with only what `init` writes.

Run it on an otherwise idle machine: nox -s harmless -- rich=FOLDER_OR_URL cattrs=FOLDER_OR_URL …
"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from public_suites import bumpbench, times

# Textualize/rich, python-attrs/cattrs, ibis-project/ibis and networkx/networkx.
COMMITS = {"rich": "67e68f37", "cattrs": "88af007", "ibis": "6fffa505c", "networkx": "fc0396cc9"}
MUST_BE_GREEN = "rich", "cattrs"


def replayed(name, repository, folder):
    clone = folder / name
    if not clone.exists():
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", repository, clone], check=True)
        subprocess.run(["git", "checkout", "--quiet", COMMITS[name]], cwd=clone, check=True)
    if not (clone / "bumpbench.toml").exists():
        subprocess.run([sys.executable, "-P", "-m", "bumpbench", "init", "--backend=venv"], cwd=clone, check=True)
    report = bumpbench(clone, "pr", "--check", "--base=HEAD~1")
    answered = sum(each["verdict"] != "inconclusive" or each["not_slower"] for each in times(report).values())
    counts = f"{answered} of {len(times(report))} answered"
    print(f"{name}: exit {report['status']} in {report['seconds']:.0f} s, {counts}. {report['first_line']}", flush=True)
    return report["status"] == 0 or name not in MUST_BE_GREEN


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", metavar="NAME=REPOSITORY", help=f"NAME is one of {', '.join(COMMITS)}")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the clones and the runs")
    given = parser.parse_args()
    projects = dict(each.partition("=")[::2] for each in given.projects)
    if unknown := [name for name, repository in projects.items() if name not in COMMITS or not repository]:
        parser.error(f"write {unknown[0]} as NAME=REPOSITORY, where NAME is one of {', '.join(COMMITS)}")
    with nullcontext(given.keep) if given.keep else tempfile.TemporaryDirectory() as folder:
        met = [replayed(name, repository, Path(folder).resolve()) for name, repository in projects.items()]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
