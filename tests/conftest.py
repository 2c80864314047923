"""The tests drive the real command, against real wheels that they build into an index of their own."""

import compileall
import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from wheels import build_index

from bumpbench.images.backends.interface import harness_folder

COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("hurried.py"))]
MEASURING = ("run", "compare", "bisect", "blame", "explain", "pr")


def pytest_ignore_collect(collection_path, config):
    """`pytest -m gpu` imports no other test, so it needs nothing that only they do."""
    if config.option.markexpr == "gpu" and collection_path.suffix == ".py" and collection_path.stem != "test_gpu":
        return True
    return None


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

    def results(self, metric="time"):
        return {(r["benchmark"], r["cell"]): r for r in self.report["results"] if r["metric"] == metric}

    def comparisons(self, metric="time"):
        return {c["benchmark"]: c for c in self.report["comparisons"] if c["metric"] == metric}


class User:
    """Somebody in an empty folder, with bumpbench on their path."""

    def __init__(self, folder, variables):
        self.folder, self.variables = folder, variables
        self.backend = "venv"

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def words(self, *arguments, out="out"):
        end = arguments.index("--") if "--" in arguments else len(arguments)
        words = [*COMMAND, *map(str, arguments[:end])]
        if arguments[0] in (*MEASURING, "build", "plan") and "--backend" not in arguments:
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


@pytest.fixture(scope="session", autouse=True)
def own_claims(tmp_path_factory):
    """The tests assert no times, so theirs need not wait for each other's cores."""
    os.environ["BUMPBENCH_CLAIMS"] = str(tmp_path_factory.mktemp("claims"))


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A script's background job ignores Ctrl-C, and would hand that on to the runs that the tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def compiled_harness():
    """As an installation has it. Cells write no bytecode, so thousands of workers would each compile it."""
    compileall.compile_dir(harness_folder(), quiet=2)


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    return build_index(tmp_path_factory.mktemp("index"))


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def online(tmp_path, cache):
    """With this machine's own package index."""
    return User(tmp_path, {**os.environ, "BUMPBENCH_CACHE": str(cache)})


@pytest.fixture
def user(tmp_path, cache, index):
    """With the tests' index and no other."""
    own = {key: value for key, value in os.environ.items() if not key.startswith(("PIP_", "UV_"))}
    settings = {"PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1", "PIP_INDEX_URL": (index / "simple").as_uri()}
    return User(tmp_path, {**own, **settings, "BUMPBENCH_CACHE": str(cache)})


@pytest.fixture(scope="session")
def engine(tmp_path_factory, cache):
    """A client of a real engine that has the local base image."""
    from bumpbench.images.backends.docker.bases import LOCAL_BASE
    from bumpbench.images.backends.docker.engine import connect, image_id
    from bumpbench.images.errors import EngineError

    try:
        client = connect()
    except EngineError as error:
        lacking(str(error))
    with FileLock(tmp_path_factory.getbasetemp().parent / "base-image.lock"):
        if not image_id(client, LOCAL_BASE):
            variables = {**os.environ, "BUMPBENCH_CACHE": str(cache)}
            made = subprocess.run([*COMMAND, "base-image"], env=variables, capture_output=True, text=True)
            if made.returncode:
                client.close()
                lacking(f"no base image: {made.stderr}")
    yield client
    client.close()


@pytest.fixture(params=["venv", pytest.param("docker", marks=pytest.mark.engine)])
def anywhere(request, user):
    """The same user, once on each backend that builds."""
    if request.param == "docker":
        request.getfixturevalue("engine")
    user.backend = request.param
    return user
