"""Engines as people have them: behind SSH or TLS, Podman, with a missing credential helper. Each is a private one."""

import io
import json
import shutil
import sys
import tarfile
from types import SimpleNamespace

import pytest
from support import engines
from support.engines import run
from support.own_images import BENCH, branch_off, dockerfile, write_wheels
from uv import find_uv_bin

pytestmark = pytest.mark.environments
MATRIX = 'packages = ["motor==1.0.0"]\nbenchmark.file = "code/bench.py"'


@pytest.fixture(scope="module")
def base(engine):
    return b"".join(engine.api.get_image("bumpbench-base:latest"))


@pytest.fixture(scope="module")
def docker(base):
    port = engines.free_port()
    with engines.short_folder() as folder, engines.dockerd(folder, port) as host:
        run("docker", "-H", host, "load", input=base)
        yield SimpleNamespace(host=host, folder=folder, port=port)


@pytest.fixture(scope="module")
def podman(base):
    with engines.short_folder() as folder, engines.podman(folder) as host:
        run("docker", "-H", host, "load", input=base)
        yield SimpleNamespace(host=host)


@pytest.fixture
def user(user):
    user.backend = "auto"
    user.variables = user.variables | {"DOCKER_HOST": "", "DOCKER_CONFIG": str(user.folder / "config")}
    user.variables["BUMPBENCH_CACHE"] = str(user.folder / "cache")
    user.write("code/bench.py", BENCH)
    user.write("m.toml", MATRIX)
    return user


def test_an_engine_behind_ssh_is_used_or_its_refusal_is_named(user, docker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ssh")
    with engines.sshd(folder, docker.host) as (url, programs):
        variables = {"DOCKER_HOST": url, "PATH": f"{programs}:{user.variables['PATH']}"}
        done = user("run", "m.toml", **variables)
        assert (done.status, f"at {url}." in done.stderr) == (0, True), done.stdout + done.stderr
        (folder / "client.pub").write_text("")
        refused = user("run", "m.toml", out="other", **variables)
    assert (refused.status, "Permission denied" in refused.stderr) == (2, True), refused.stderr


def test_a_context_with_tls_is_used_or_its_fault_is_named(user, docker):
    other = engines.certificate(user.folder)[0]
    for name, authority in (("right", docker.folder / "cert"), ("wrong", other)):
        endpoint = (
            f"host=tcp://127.0.0.1:{docker.port},ca={authority},cert={docker.folder}/cert,key={docker.folder}/key"
        )
        run("docker", "context", "create", name, "--docker", endpoint, env=user.variables)
    run("docker", "context", "use", "right", env=user.variables)
    done = user("run", "m.toml")
    assert (done.status, f"127.0.0.1:{docker.port}." in done.stderr) == (0, True), done.stdout + done.stderr
    for name, cause in (("wrong", "certificate verify failed"), ("absent", "does not exist")):
        refused = user("run", "m.toml", out="other", DOCKER_CONTEXT=name)
        assert (refused.status, cause in refused.stderr) == (2, True), refused.stderr


def test_a_missing_credential_helper_stops_no_build(user, docker):
    user.write("config/config.json", json.dumps({"credsStore": "absent", "credHelpers": {"example.org": "absent"}}))
    user.write("m.toml", 'packages = ["gear==1.5.0"]')
    done = user("build", "m.toml", DOCKER_HOST=docker.host)
    assert (done.status, "Building" in done.stderr, "Warning" in done.stderr) == (0, True, False), done.stderr


@pytest.mark.parametrize("kind", ["docker", "podman"])
def test_clean_leaves_only_the_base_also_after_failed_builds(user, index, request, kind):
    host = user.variables["DOCKER_HOST"] = request.getfixturevalue(kind).host
    write_wheels(user.folder, index)
    user.write(
        "a.Dockerfile", dockerfile("motor==1.0.0", "FROM bumpbench-base:latest\nCOPY --from=0 /usr/local /usr/local")
    )
    user.write("b.Dockerfile", dockerfile("motor==9.9"))
    done = user("compare", "a.Dockerfile", "b.Dockerfile", "-b", "code/bench.py")
    assert done.cells["old"]["status"] == "ok", done.stdout
    assert "No matching distribution found for motor==9.9" in done.cells["new"]["reason"]
    assert user("run", "m.toml", out="plain").status == 0
    user.write("n.toml", 'image.run = ["touch /made", "false"]')
    assert user("build", "n.toml").status == 3
    assert user("clean").status == 0
    left = run("docker", "-H", host, "images", "--format={{.Repository}}").decode().split()
    assert [name.rpartition("/")[2] for name in left] == ["bumpbench-base"]


def test_a_c_extension_compiles_in_a_base_without_a_compiler(online, docker):
    source = """#include <Python.h>
        static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native"};
        PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }"""
    setup = "from setuptools import *\nsetup(name='native', version='1', ext_modules=[Extension('native', ['a.c'])])"
    with tarfile.open(online.folder / "native-1.tar.gz", "w:gz") as archive:
        for name, text in (("a.c", source), ("setup.py", setup)):
            info = tarfile.TarInfo(f"native-1/{name}")
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    online.write("code/bench.py", "import native\ndef time_nothing(): pass")
    online.write("m.toml", MATRIX.replace("motor==1.0.0", "./native-1.tar.gz"))
    done = online("run", "m.toml", "--backend", "docker", DOCKER_HOST=docker.host)
    assert done.status == 0, done.stdout + done.stderr


def test_a_branch_that_changes_cudnn_shows_both_loaded_versions(online, engine, tmp_path_factory):
    for version in ("9.1.0.70", "9.5.1.17"):
        site = tmp_path_factory.mktemp("cudnn")
        options = "--no-deps", "--no-cache", f"--python={sys.executable}", f"--target={site}"
        run(find_uv_bin(), "pip", "install", "--native-tls", *options, f"nvidia-cudnn-cu12=={version}")
        (online.folder / f"cudnn{version}").mkdir()
        for library in site.glob("nvidia/cudnn/lib/*"):
            if library.name.startswith(("libcudnn.", "libcudnn_graph.")):  # these know the version
                shutil.copy(library, online.folder / f"cudnn{version}")
        shutil.rmtree(site)
    text = "FROM bumpbench-base:latest\nARG CUDNN={}\nCOPY cudnn$CUDNN/ /usr/local/lib/\nRUN ldconfig"
    online.write("bench.py", "def time_nothing(): pass")
    online.write("Dockerfile", text.format("9.1.0.70"))
    branch_off(online)
    online.write("Dockerfile", text.format("9.5.1.17"))
    done = online("pr", "--base", "main", "-b", "bench.py", "--backend", "docker", "--threshold=300%")
    assert [cell["loaded"]["cudnn"] for cell in done.cells.values()] == ["9.1.0", "9.5.1"], done.stdout + done.stderr
