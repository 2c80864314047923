"""The tests drive the real command, against real wheels that they build into an index of their own."""

import compileall
import gc
import os
import shutil
import signal
import subprocess
import warnings

import pytest
from filelock import FileLock
from support import TESTS
from support.user import COMMAND, User, lacking
from support.wheels import build_index

from bumpbench.images.backends.interface import harness_folder

pytest_plugins = ["support.github", "support.indexes", "support.large_report", "support.project_tools"]


def pytest_ignore_collect(collection_path, config):
    """`pytest -m gpu` imports no other test, so it needs nothing that only they do."""
    if config.option.markexpr == "gpu" and collection_path.suffix == ".py" and collection_path.stem != "test_gpu":
        return True
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that run only on request. Any other end-to-end test is slow, unless it is marked `core`."""
    on_request = {"environments", "frameworks", "gpu", "long", "null_gpu", "slurm", "stacks", "walkthroughs"}
    for item in items:
        markers = {marker.name for marker in item.iter_markers()}
        if markers & on_request:
            item.add_marker("on_request")
        elif item.path.is_relative_to(TESTS / "e2e") and "core" not in markers:
            item.add_marker("slow")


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

    client = why = None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ResourceWarning)  # the SDK leaves a socket open where no engine answers
        try:
            client = connect()
        except EngineError as error:
            why = str(error)
        gc.collect()
    if not client:
        lacking(why)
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
