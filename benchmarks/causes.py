"""Whether the conclusion names the known cause of public slowdowns. docs/causes.md has the figures.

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
# Causes that are no function. These get a budget, which they must keep.
KINDS = {
    "retrying_handlers": (
        "explain retrying==1.3.4 retrying==1.3.5",
        r"slower than the last.*NullHandler to logging\.Logger\.handlers.*Retrying\.__init__",
    ),
    "redis_pool_lock": ("explain redis==5.2.1 redis==5.3.0", r"a lock in redis\S* ConnectionPool\.get_connection"),
    "gc_tuples": ("explain python==3.13 python==3.14.0", r"garbage collection is \d+% of the slowdown"),
    "attrs_frozen": ("explain attrs==21.4.0 attrs==22.1.0", "the __init__ that attrs generates"),
    "sequali_flags": ("explain sequali==0.12.0 sequali==1.0.0", "likely built without optimisation"),
    "wrapt_leak": ("explain wrapt==1.10.11 wrapt==1.11.0 --python 3.7", r"leaks about .* 200 Child, 200 bytearray"),
    "spyne_collects": (
        "explain spyne==2.11.0 spyne==2.12.11 --python 3.6 --with werkzeug==0.16.1 --with lxml",
        r"MethodContext\.close \S+ now calls gc\.collect",
    ),
    "pyfakefs_import": ("explain pyfakefs==4.0.2 pyfakefs==4.1.0 --python 3.8 --with pandas", "now imports pandas"),
    "ujson_leak": ("explain ujson==1.35 ujson==2.0.0 --python 3.7", "kept alive by ujson: dumps"),
    "ujson_leak_time": ("explain ujson==1.35 ujson==2.0.0 --python 3.7", "leaks about .* a call.*ujson: dumps"),
}
# Small projects with ordinary tests, in cases/projects/. Each is given to plain `pr`, and must be red with this cause.
PROJECTS = {
    "fixture-order": r"because of pytest .*conftest: rig \S+ runs 12 times in place of 2",
    "leaking-server": r"leaks about .* allocated in multidict: ",
    "more-queries": r"because of strawberry-graphql-django .*sends “SELECT .*shop_book",
    "slow-start": r"because of .*pydantic 1.*, pydantic: ",
    "query-per-row": r"because of django-polymorphic .*polymorphic\S+ sends “SELECT",
    "signed-tokens": r"because of .*cryptography: \S*(RSAPrivateKey|load_pem_private_key)",
    "many-routes": r"because of werkzeug .*werkzeug: Rule\.\w*compile",
    "live-server": r"because of werkzeug .*waiting.*werkzeug: WSGIRequestHandler\.run_wsgi",
    "slow-import": r"because of requests .*the import of requests\.adapters",
}
LEAST_RIGHT, LEAST_RIGHT_KINDS, DEEP_SECONDS = 7, 9, 300
BUDGET, OVERRUN = 30, 1.25


def show(name, pattern, report, seconds):
    is_right = bool(re.search(pattern, report["conclusion"]))
    print(f"{'ok' if is_right else 'MISSED'}: {name}, {len(report['cells'])} environments, {seconds:.0f} s")
    print(f"  {report['conclusion']}", flush=True)
    return is_right


def case(name):
    command, pattern = CASES[name]
    subject = f"-- pytest --collect-only -q {name}.py" if name.startswith("pytest") else f"-b {name}.py"
    return show(name, pattern, *bumpbench(f"{command} {subject}"))


def kind(name):
    """Whether it is right, and whether it is on time. Building is no part of a budget, so it is done beforehand."""
    command, pattern = KINDS[name]
    bumpbench(f"{command.replace('explain', 'compare')} -b {name}.py --budget 1s")
    report, seconds = bumpbench(f"{command} -b {name}.py --budget {BUDGET}s")
    return show(name, pattern, report, seconds), seconds <= OVERRUN * BUDGET


def commit():
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for words in ("init -q -b main", "add .", "commit -qm Start"):
        subprocess.run([*git, *words.split()], check=True)


def project(name):
    with chdir(Path("projects", name)):
        bumped = Path("requirements.new").replace(f"../{name}.txt")
        commit()
        bumped.replace("requirements.txt")
        report, seconds = bumpbench("pr --base main --check --budget 90s")
    return show(name, PROJECTS[name], report, seconds)


def deep():
    """A branch that upgrades jinja2 and markupsafe."""
    for each in Path().iterdir():  # or their requirements would be taken for the project's
        if each.name == "projects":
            shutil.rmtree(each)
        elif each.suffix == ".yml":
            each.unlink()
    Path("requirements.txt").write_text("jinja2==3.1.2\nmarkupsafe==2.1.3\n")
    commit()
    Path("requirements.txt").write_text("jinja2==3.1.6\nmarkupsafe==2.1.5\n")
    report, seconds = bumpbench("pr --base main --deep -b jinja2_striptags.py")
    pattern = r"first in markupsafe 2\.1\.4.* in commit .*Markup\.striptags"
    return show("pr --deep", pattern, report, seconds) and seconds <= DEEP_SECONDS


def main():
    names = [*CASES, *KINDS, *PROJECTS, "deep"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parent / "cases")
    parser.add_argument("--case", action="append", choices=names, help="all of them by default")
    arguments = parser.parse_args()
    wanted, cases = arguments.case or names, arguments.folder.resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(shutil.copytree(cases, Path(scratch, "cases"))):
        for build in ("openmp", "pthreads"):
            packages = f"python=3.11, scikit-learn, 'libopenblas=*=*{build}*'"
            Path(f"{build}.yml").write_text(f"channels: [conda-forge]\ndependencies: [{packages}]\n")
        missed = sum(not case(name) for name in CASES if name in wanted)
        kinds = [kind(name) for name in KINDS if name in wanted]
        kinds_fail = sum(not is_right for is_right, _ in kinds) > len(KINDS) - LEAST_RIGHT_KINDS
        kinds_fail |= not all(is_on_time for _, is_on_time in kinds)
        kinds_fail |= sum(not project(name) for name in PROJECTS if name in wanted) > 0
        sys.exit(("deep" in wanted and not deep()) or missed > len(CASES) - LEAST_RIGHT or kinds_fail)


if __name__ == "__main__":
    main()
