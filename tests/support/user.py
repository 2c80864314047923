"""Running the real command, and reading what it wrote."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("hurried.py"))]
MEASURING = ("run", "compare", "bisect", "blame", "explain", "pr")


def lacking(reason):
    """Skip for want of a program. CI installs them all, so there it fails."""
    (pytest.fail if os.environ.get("BUMPBENCH_REQUIRE_ENGINE") else pytest.skip)(reason)


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    folder: Path

    @property
    def report(self):
        assert (self.folder / "report.json").exists(), self.stderr
        return json.loads((self.folder / "report.json").read_text())

    @property
    def markdown(self):
        return (self.folder / "report.md").read_text()

    @property
    def cells(self):
        return {cell["id"]: cell for cell in self.report["cells"]}

    def records(self, kind):
        lines = (self.folder / "samples.jsonl").read_text().splitlines()
        return [record for record in map(json.loads, lines) if record["kind"] == kind]

    @property
    def measurements(self):
        """The rounds and the controls. Each has a process in every cell."""
        return len(self.records("round")) + len(self.records("control"))

    def results(self, metric="time"):
        return {(r["benchmark"], r["cell"]): r for r in self.report["results"] if r["metric"] == metric}

    def comparisons(self, metric="time"):
        return {c["benchmark"]: c for c in self.report["comparisons"] if c["metric"] == metric}


class User:
    """Somebody in an empty folder, with bumpbench on their path."""

    def __init__(self, folder, variables):
        self.folder, self.variables = folder, variables
        self.backend, self.command = "venv", COMMAND

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def take_time(self):
        """Measure with rounds and controls of their full length."""
        self.command = [sys.executable, "-P", "-m", "bumpbench"]

    def share(self):
        """Make the folder `.shared`. Cells get a link to it, not a copy, so all see the same files."""
        (self.folder / ".shared").mkdir()
        self.write(".bumpbench-linked", ".shared")

    def install(self, program):
        """Put a `bumpbench` program at that path, as the action's first step does."""
        program.parent.mkdir(parents=True)
        program.write_text(f'#!/bin/sh\nexec {sys.executable} -P -m bumpbench "$@"')
        program.chmod(0o755)

    def words(self, *arguments, out="out"):
        end = arguments.index("--") if "--" in arguments else len(arguments)
        words = [*self.command, *map(str, arguments[:end])]
        if arguments[0] in (*MEASURING, "build", "plan", "watch") and "--backend" not in arguments:
            words += ["--backend", self.backend]
        if arguments[0] in (*MEASURING, "report") and "--out" not in arguments:
            words += ["--out", out]
        return [*words, *map(str, arguments[end:])]

    def __call__(self, *arguments, out="out", **variables):
        done = subprocess.run(
            self.words(*arguments, out=out),
            cwd=self.folder,
            env=self.variables | variables,
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return Outcome(done.returncode, done.stdout, done.stderr, self.folder / out)

    def start(self, *arguments):
        quiet = subprocess.DEVNULL
        return subprocess.Popen(self.words(*arguments), cwd=self.folder, env=self.variables, stdout=quiet, stderr=quiet)
