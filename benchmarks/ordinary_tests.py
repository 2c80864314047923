"""Verdicts on public applications' own tests. docs/tests.md has the figures.

Run it on an otherwise idle machine: nox -s ordinary_tests -- healthchecks=FOLDER_OR_URL … [--part NAME] [--keep DIR]
The FastAPI template needs a PostgreSQL of your own with an empty database `app`, and POSTGRES_PORT set to its port.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import zipfile
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from public_suites import bumpbench, times, unpacked

# Appended to a module of the dependency. It makes the function spin, or run `extra`, on each call.
PATCH = """
def planted_{kind}(*arguments, _original={function}, **keywords):
    result = _original(*arguments, **keywords)
    from time import CLOCK_THREAD_CPUTIME_ID as own, clock_gettime as clock
    end = clock(own) + {seconds}
    while clock(own) < end:
        pass
    {extra}
    return result
{function} = planted_{kind}
"""
AT_IMPORT = "\nimport time as _time\n_end = _time.process_time() + 0.5\nwhile _time.process_time() < _end:\n    pass\n"
# By kind: the module and the function to patch, and for a query the code that sends it.
PLACES = {
    "django": {
        "spread": ("django/db/backends/utils.py", "CursorWrapper._execute"),
        "query": (
            "django/core/handlers/base.py",
            "BaseHandler.get_response",
            "from django.db import connection as db; db.in_atomic_block and db.cursor().execute('SELECT 1')",
        ),
    },
    "sqlalchemy": {
        "spread": ("sqlalchemy/engine/default.py", "DefaultDialect.do_execute"),
        "query": (
            "sqlalchemy/engine/default.py",
            "DefaultDialect.do_begin",
            "cursor = arguments[1].cursor(); cursor.execute('SELECT 1'); cursor.close()",
        ),
    },
}


@dataclass(frozen=True)
class Application:
    commit: str
    # The dependency that is patched, and a function of it that few tests call.
    package: str = ""
    path: tuple[str, str] = ("", "")
    folder: str = "."
    options: tuple[str, ...] = ()


DELETING = "sqlalchemy/orm/session.py", "Session.delete"
APPLICATIONS = {
    # healthchecks/healthchecks, miguelgrinberg/microblog-api, fastapi/full-stack-fastapi-template
    "healthchecks": Application("fa36d8df", "django", ("django/db/models/base.py", "Model.delete")),
    "microblog": Application("276ac0e", "sqlalchemy", DELETING),
    "fastapi": Application("3f913b78", "sqlalchemy", DELETING, "backend", ("--prepare=alembic upgrade head",)),
    # mdn/django-locallibrary-tutorial, sissbruecker/linkding
    "library": Application(
        "a4ac27b",
        "django",
        ("django/shortcuts.py", "get_object_or_404"),
        options=("--prepare=python manage.py collectstatic --noinput",),
    ),
    "linkding": Application("e1370c5"),
}
GEOPANDAS = "geopandas==1.0.1", "pandas==2.2.3", "numpy==2.2.6"


def show(label, report):
    whole, tests = times(report).get("all tests"), report["tests"]
    interval = f"{whole['low'] - 1:+.1%} to {whole['high'] - 1:+.1%}" if whole and whole["low"] else "no interval"
    print(
        f"{label}: exit {report['status']}, {report['measuring_seconds']:.0f} s, "
        f"{tests['timed']} of {tests['collected']} timed, {'apart' if tests['why_apart'] else 'in step'}, "
        f"{interval}. {report['conclusion']}",
        flush=True,
    )


class Replay:
    def __init__(self, name, repository, given, folder):
        self.name, self.given, self.app, clone = name, given, APPLICATIONS[name], folder / name
        if not clone.exists():
            subprocess.run(["git", "clone", "--quiet", "--no-checkout", repository, clone], check=True)
            subprocess.run(["git", "checkout", "--quiet", self.app.commit], cwd=clone, check=True)
        self.folder, self.wheels = clone / self.app.folder, folder / f"{name}-wheels"
        self.options = "--check", *self.app.options, *([f"--budget={given.budget}"] if given.budget else [])
        self.kept = folder / f"{name}.json"

    def answer(self):
        report = bumpbench(self.folder, "pr", "--base=HEAD~1", *self.options)
        self.kept.write_text(json.dumps(report), encoding="utf-8")
        show(self.name, report)
        return report["status"] in (0, 1)

    def _wheel(self, label, version, file, text):
        """The dependency's wheel, with the text appended to one of its files."""
        original, out = self.wheels / "original", self.wheels / label
        if not original.exists():
            words = ["download", "--quiet", "--no-deps", "--ignore-requires-python", f"--dest={original}"]
            python = next(cell for cell in self.report["cells"] if cell["id"] == "new")["loaded"]["python"]
            words += ["--only-binary=:all:", f"--python-version={python}", f"{self.app.package}=={version}"]
            subprocess.run([sys.executable, "-m", "pip", *words], check=True)
        wheel = next(original.iterdir())
        out.mkdir(exist_ok=True)
        with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(out / wheel.name, "w") as patched:
            for each in source.infolist():
                patched.writestr(each, source.read(each) + (text.encode() if each.filename == file else b""))
        return out / wheel.name

    @property
    def report(self):
        if not self.kept.exists():
            self.answer()
        return json.loads(self.kept.read_text(encoding="utf-8"))

    def against(self, label, file, text):
        """`pr` on a branch that takes the patched wheel, with everything else as the commit pins it."""
        new = next(cell for cell in self.report["cells"] if cell["id"] == "new")
        pins = {name: version for name, version in new["packages"].items() if name != "app"}
        version = pins.pop(self.app.package)
        lines = "".join(f"{name}=={each}\n" for name, each in pins.items())
        with tempfile.TemporaryDirectory(dir=self.wheels.parent) as scratch:
            copy = Path(scratch, "copy")
            subprocess.run(
                ["git", "-c", "advice.detachedHead=false", "clone", "--quiet", self.wheels.parent / self.name, copy],
                check=True,
            )
            folder = copy / self.app.folder
            for name in "uv.lock", "pyproject.toml", "requirements-dev.txt", "requirements.in":
                (folder / name).unlink(missing_ok=True)
            (folder / "requirements.txt").write_text(f"{lines}{self.app.package}=={version}\n", encoding="utf-8")
            for words in ["add", "-A"], ["commit", "--quiet", "--allow-empty", "--message=Pin"]:
                subprocess.run(
                    ["git", "-c", "user.name=b", "-c", "user.email=b@example.org", *words], cwd=copy, check=True
                )
            wheel = self._wheel(label, version, file, text)
            (folder / "requirements.txt").write_text(f"{lines}{wheel}\n", encoding="utf-8")
            python = ".".join(new["loaded"]["python"].split(".")[:2])
            return bumpbench(folder, "pr", "--base=HEAD", f"--python={python}", *self.options, out=self.wheels)

    def planted(self):
        """Returns each run's exit status, and whether its first paragraph names the planted function or statement."""
        places, outcomes = PLACES[self.app.package], []
        figures = {(c["benchmark"], c["metric"]): c for c in self.report["comparisons"]}
        seconds, queries = (figures["all tests", metric]["baseline_value"] for metric in ("time", "queries"))
        patches = {
            "spread": (*places["spread"], 0.1 * seconds / queries, "pass"),
            "path": (*self.app.path, seconds / self.report["tests"]["timed"], "pass"),
            "query": (*places["query"][:2], 0, places["query"][2]),
        }
        texts = {
            kind: (file, PATCH.format(kind=kind, function=function, seconds=spin, extra=extra))
            for kind, (file, function, spin, extra) in patches.items()
        }
        texts["import"] = f"{self.app.package}/__init__.py", AT_IMPORT
        for kind in self.given.kind or texts:
            report = self.against(kind, *texts[kind])
            show(f"{self.name}, {kind}", report)
            signs = {"query": ("SELECT ?",), "import": (f"the import of {self.app.package} (",)}
            outcomes.append(
                (report["status"], any(s in report["conclusion"] for s in signs.get(kind, [f"planted_{kind}"])))
            )
        return outcomes

    def identical(self):
        """Every second run is beside a busy loop on each core."""
        statuses = []
        for trial in range(self.given.trials):
            with busy_cores() if trial % 2 else nullcontext():
                report = self.against("twin", f"{self.app.package}/__init__.py", "\n# The same code.\n")
            show(f"{self.name}, identical{', busy' if trial % 2 else ''}", report)
            statuses.append(report["status"])
        return statuses


@contextmanager
def busy_cores():
    loops = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def shapely():
    """shapely 2.1.0 made many small calls slower, and breaks two of geopandas's tests."""
    words = ["compare", "shapely==2.0.7", "shapely==2.1.0", "--check", "--budget=60s"]
    words += [f"--tests=geopandas/tests/test_{name}.py" for name in ("geom_methods", "array", "geoseries")]
    with unpacked("geopandas", "1.0.1") as folder:
        report = bumpbench(folder, *words, *(f"--with={each}" for each in GEOPANDAS))
    show("geopandas", report)
    return times(report)["all tests"]["verdict"] == "slower" and len(report["tests"]["broken"]) == 2


def scale(folder):
    """What each of many empty tests costs: the seconds of a pass, and the peak memory of any one process."""
    costs = []
    for count in 2_000, 20_000:
        project = folder / f"empty-{count}"
        (project / "tests").mkdir(parents=True, exist_ok=True)
        text = "import unittest\nclass T(unittest.TestCase):\n" + "".join(
            f"    def test_{n}(self): pass\n" for n in range(100)
        )
        for file in range(count // 100):
            (project / f"tests/test_{file}.py").write_text(text, encoding="utf-8")
        report = bumpbench(project, "compare", "six==1.15.0", "six==1.16.0", "--tests=tests")
        passes = times(report)["all tests"]["rounds"]
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        costs.append((report["seconds"] / passes / count, peak / count))
        print(
            f"{count} tests, {passes} passes: {1e6 * costs[-1][0]:.0f} µs and {costs[-1][1] / 1024:.0f} KiB each",
            flush=True,
        )
    return all(large <= small for small, large in zip(*costs, strict=True))


def main():
    parts = "scale", "shapely", "answer", "planted", "identical"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", metavar="NAME=REPOSITORY", help=f"NAME: {', '.join(APPLICATIONS)}")
    parser.add_argument("--part", action="append", choices=parts, help="all by default")
    parser.add_argument("--kind", action="append", choices=("spread", "path", "query", "import"), help="to plant")
    parser.add_argument("--trials", type=int, default=5, help="runs with identical sides, for each application")
    parser.add_argument("--budget", help="of each run; the default one otherwise")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the clones and the runs")
    given = parser.parse_args()
    wanted, met = given.part or parts, []
    with nullcontext(given.keep) if given.keep else tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        replays = [Replay(*each.partition("=")[::2], given, folder) for each in given.projects]
        met += [scale(folder)] if "scale" in wanted else []
        met += [shapely()] if "shapely" in wanted else []
        met += [each.answer() for each in replays if "answer" in wanted]
        replays = [each for each in replays if each.app.package]
        if planted := [outcome for each in replays if "planted" in wanted for outcome in each.planted()]:
            statuses, named = [status for status, _ in planted], sum(is_named for _, is_named in planted)
            print(f"Planted: {statuses.count(1)} of {len(planted)} red, {statuses.count(0)} green, {named} named.")
            met.append(statuses.count(1) >= 0.9 * len(planted) and 0 not in statuses and named >= 0.8 * len(planted))
        if statuses := [status for each in replays if "identical" in wanted for status in each.identical()]:
            print(f"Identical: {statuses.count(1)} of {len(statuses)} red, {statuses.count(0)} green.")
            met.append(statuses.count(1) <= len(statuses) / 20 and statuses.count(0) >= 0.85 * len(statuses))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
