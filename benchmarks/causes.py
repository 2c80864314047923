"""Whether the conclusion names the known cause of nine public slowdowns. docs/causes.md has the figures.

The benchmarks are in cases/: nox -s causes -- [--case NAME]
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from slowdowns import bumpbench

# By the benchmark's name: the command, and a pattern for the right answer.
CASES = {
    "shapely_polygon": ("explain shapely==2.0.7 shapely==2.1.0", "deprecate_positional"),
    "inflect_import": ("explain inflect==7.0.0 inflect==7.2.0", "typeguard: typechecked"),
    "joblib_threads": ("explain joblib==0.13.2 joblib==0.14.0 --python 3.7 --with setuptools", r"starts \d+ threads"),
    "jax_scan": ("explain jax==0.4.31 jax==0.4.33", "jaxlib: xla::cpu::"),
    "polars_from_rows": ("explain polars==0.16.16 polars==0.16.17", r"read_rows .*polars.abi3.so"),
    "multidict_leak": ("explain multidict==6.2.0 multidict==6.3.0", "memory is allocated in multidict: "),
    "tokenize_line": ("bisect python 3.11.7 3.12", r"slower in (one of )?python 3\.12\.\d.*fixed in 3\.12\.\d"),
    "kmeans_blas": ("blame openmp.yml pthreads.yml", "because of .*libopenblas .*pthreads"),
    "pytest_asyncio_collect": (
        "blame pytest-asyncio==0.18.0 pytest-asyncio==0.18.1 --with pytest==7.0.1 --deep",
        "commit f7c8226af1d2",
    ),
}
LEAST_RIGHT, DEEP_SECONDS = 7, 300


def show(name, pattern, report, seconds):
    is_right = bool(re.search(pattern, report["conclusion"]))
    print(f"{'ok' if is_right else 'MISSED'}: {name}, {len(report['cells'])} environments, {seconds:.0f} s")
    print(f"  {report['conclusion']}", flush=True)
    return is_right


def case(name):
    command, pattern = CASES[name]
    subject = f"-- pytest --collect-only -q {name}.py" if name.startswith("pytest") else f"-b {name}.py"
    return show(name, pattern, *bumpbench(f"{command} {subject}"))


def deep():
    """A branch that upgrades jinja2 and markupsafe."""
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org"]
    Path("requirements.txt").write_text("jinja2==3.1.2\nmarkupsafe==2.1.3\n")
    for words in ("init -q -b main", "add requirements.txt", "commit -qm Start"):
        subprocess.run([*git, *words.split()], check=True)
    Path("requirements.txt").write_text("jinja2==3.1.6\nmarkupsafe==2.1.5\n")
    report, seconds = bumpbench("pr --base main --deep -b jinja2_striptags.py")
    pattern = r"first in markupsafe 2\.1\.4.* in commit .*Markup\.striptags"
    return show("pr --deep", pattern, report, seconds) and seconds <= DEEP_SECONDS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parent / "cases")
    parser.add_argument("--case", action="append", choices=[*CASES, "deep"], help="all of them by default")
    arguments = parser.parse_args()
    wanted, cases = arguments.case or [*CASES, "deep"], arguments.folder.resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(shutil.copytree(cases, Path(scratch, "cases"))):
        for build in ("openmp", "pthreads"):
            packages = f"python=3.11, scikit-learn, 'libopenblas=*=*{build}*'"
            Path(f"{build}.yml").write_text(f"channels: [conda-forge]\ndependencies: [{packages}]\n")
        missed = sum(not case(name) for name in CASES if name in wanted)
        sys.exit(("deep" in wanted and not deep()) or missed > len(CASES) - LEAST_RIGHT)


if __name__ == "__main__":
    main()
