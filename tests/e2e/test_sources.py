"""Where libraries come from, and taking a cell elsewhere. The library here is a real one, a few lines of C."""

import contextlib
import hashlib
import json
import os
import select
import shutil
import socket
import socketserver
import subprocess
import sys
import tarfile
import threading

import pytest
from support.wheels import write_wheel

from bumpbench.images.backends.docker.bases import LOCAL_BASE
from bumpbench.images.gpus import Gpu
from bumpbench.images.sizes import Needs, check_fits
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Access

BENCH = "import motor\n\ndef time_work():\n    return motor.work()\n"
LIBRARIES = {
    "cudnn": "unsigned long cudnnGetVersion(void) { return %d; }",
    "cudart": "int cudaRuntimeGetVersion(int *v) { *v = %d; return 0; }",
    "nvrtc": "int nvrtcVersion(int *major, int *minor) { *major = %d; *minor = 0; return 0; }",
}
needs_compiler = pytest.mark.skipif(not shutil.which("gcc"), reason="no C compiler")


def compiled(path, library, version):
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        ["gcc", "-shared", "-xc", "-", "-o", path], input=LIBRARIES[library] % version, text=True, check=True
    )
    return path


def cudnn_archive(user, claimed, real, sha256=None):
    library = compiled(user.folder / f"{claimed}/cuda/lib64/libcudnn.so.7.0", "cudnn", real)
    library.with_name("libcudnn.so.7").symlink_to(library.name)
    with tarfile.open(user.folder / f"{claimed}.tgz", "w:gz") as tar:
        tar.add(library.parent.parent, "cuda")
    digest = sha256 or hashlib.sha256((user.folder / f"{claimed}.tgz").read_bytes()).hexdigest()
    return f'[[archive]]\nlibrary = "cudnn"\nversion = "{claimed}"\npath = "{claimed}.tgz"\nsha256 = "{digest}"\n'


@pytest.fixture
def cuda_image(engine, tmp_path):
    """A base image that brings a toolkit, as NVIDIA's do."""
    compiled(tmp_path / "image/libcudart.so.9.0", "cudart", 9000)
    compiled(tmp_path / "image/libnvrtc.so.9.0", "nvrtc", 9)
    (tmp_path / "image/Dockerfile").write_text(f"FROM {LOCAL_BASE}\nCOPY lib* /cuda/\nENV LD_LIBRARY_PATH=/cuda")
    image, _ = engine.images.build(path=str(tmp_path / "image"), tag="tests-cuda:9.0", rm=True)
    image.tag("tests-cuda:9.1")
    yield "tests-cuda:{cuda}"
    for version in ("9.0", "9.1"):
        engine.images.remove(f"tests-cuda:{version}")


@needs_compiler
@pytest.mark.engine
@pytest.mark.long
def test_a_base_image_with_steps_and_archives_is_verified(user, cuda_image):
    user.backend = "docker"
    bench = "import ctypes\ndef time_version():\n    ctypes.CDLL('libcudnn.so.7'), open('/step').close()"
    user.write("bench.py", bench)
    archives = [
        cudnn_archive(user, "7.3.1", 7301),
        cudnn_archive(user, "7.5.1", 7500),
        cudnn_archive(user, "7.6.0", 7600, "0" * 64),
    ]
    content = f"""
        image = {{ base = "{cuda_image}", run = ["echo {{cuda}} > /step"] }}
        matrix = {{ cuda = ["9.0", "9.1"], cudnn = ["7.3.1", "7.5.1", "7.6.0"] }}
        benchmark = [{{ file = "bench.py" }}]
        """
    user.write("m.toml", content + "".join(archives))
    run = user("run", "m.toml")
    good = run.cells["cuda-9.0_cudnn-7.3.1"]
    assert (good["status"], good["loaded"]["cuda"], good["loaded"]["cudnn"]) == ("ok", "9.0", "7.3.1")
    assert ("cudnn" in good["used"], "cuda" in good["used"]) == (True, False)
    assert run.results()["time_version", good["id"]]["status"] == "ok"
    assert run.cells["cuda-9.0_cudnn-7.5.1"]["reason"].startswith("cudnn is 7.5.0, not 7.5.1")
    assert run.cells["cuda-9.1_cudnn-7.3.1"]["reason"].startswith("cuda is 9.0, not 9.1")
    assert "has the sha256" in run.cells["cuda-9.0_cudnn-7.6.0"]["reason"]


@pytest.mark.engine
def test_existing_images_are_axis_values(user, engine):
    user.write(
        "m.toml", f'matrix.image = ["{LOCAL_BASE}", "127.0.0.1:1/absent"]\nbenchmark = [{{ use = "python_loop" }}]'
    )
    run = user("run", "m.toml", "--backend", "auto")
    assert [cell["status"] for cell in run.report["cells"]] == ["ok", "failed"]
    assert run.report["cells"][0]["environment"] == LOCAL_BASE


def test_existing_interpreters_are_axis_values(user):
    user.write(
        "m.toml", f'matrix.interpreter = ["{sys.executable}", "./absent"]\nbenchmark = [{{ use = "python_loop" }}]'
    )
    run = user("run", "m.toml", "--backend", "auto")
    assert [cell["status"] for cell in run.report["cells"]] == ["ok", "failed"]
    assert run.report["cells"][0]["loaded"]["pytest"] == pytest.__version__


@pytest.mark.engine
@pytest.mark.long
def test_a_source_release_is_built_inside_the_image(online, engine):
    online.backend = "docker"
    setup = """
        import os, setuptools
        class Native(setuptools.Distribution):
            def has_ext_modules(self): return True
        open("where.py", "w").write("INSIDE = %r" % os.path.exists("/opt/bumpbench/venv"))
        setuptools.setup(name="where", version="1.0", py_modules=["where"], distclass=Native)
        """
    with tarfile.open(online.folder / "where-1.0.tar.gz", "w:gz") as tar:
        tar.add(online.write("where-1.0/setup.py", setup).parent, "where-1.0")
    online.write("bench.py", "import where\ndef time_where(): assert where.INSIDE")
    online.write("m.toml", 'packages = ["./where-1.0.tar.gz"]\nbenchmark = [{ file = "bench.py" }]')
    run = online("run", "m.toml")
    assert run.status == 0, run.stdout


def test_a_run_is_repeated_from_its_locks_without_resolving(user, index, tmp_path):
    user.write("bench.py", BENCH)
    user.write("m.toml", 'packages = ["motor==1.0.0"]\nbenchmark = [{ file = "bench.py" }]')
    assert user("run", "m.toml").cells["default"]["loaded"]["gear"] == "2.0.0"
    write_wheel(tmp_path / "newer", "gear", "3.0.0")
    later = {"PIP_FIND_LINKS": str(tmp_path / "newer"), "BUMPBENCH_CACHE": str(tmp_path / "cache")}
    assert user("run", "m.toml", out="fresh", **later).cells["default"]["loaded"]["gear"] == "3.0.0"
    assert user("run", "m.toml", "--locks", "out", out="again", **later).cells["default"]["loaded"]["gear"] == "2.0.0"
    assert user("run", "m.toml", "--locks", "out", "--with", "tool", out="other").status == 2


@pytest.mark.engine
def test_an_export_builds_and_runs_with_plain_docker(user, engine):
    user.write("data.json", "{}")
    user.write(
        "bench.py", "import os\nopen('data.json').close()\nassert os.environ['WORDS'] == 'a \"$b\" \\\\'\n" + BENCH
    )
    content = """
        env.WORDS = 'a "$b" \\'
        matrix.motor = ["1.0.0", "2.0.0"]
        benchmark = [{ file = "bench.py" }]
        """
    user.write("m.toml", content)
    done = subprocess.run(
        [sys.executable, "-m", "bumpbench", "export", "m.toml", "--cell", "2"], cwd=user.folder, env=user.variables
    )
    assert done.returncode == 0
    (folder,) = (user.folder / "bumpbench-export").iterdir()
    assert "motor==2.0.0 \\\n    --hash=sha256:" in (folder / "requirements.txt").read_text()
    moved = shutil.move(folder, user.folder / "elsewhere")
    ran = subprocess.run([moved / "run.sh"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert "time_work: " in ran.stdout
    assert ran.stdout.strip().endswith("motor 2.0.0")
    engine.images.remove("exported-motor-2.0.0")


def test_clean_leaves_what_it_did_not_make(user, tmp_path):
    theirs = user.write("cache/logs/theirs.txt", "keep")
    user.write("m.toml", 'packages = ["gear"]')
    variables = {"BUMPBENCH_CACHE": str(tmp_path / "cache"), "DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    assert user("build", "m.toml", **variables).status == 0
    assert "Would remove" in user("clean", "--dry-run", **variables).stdout
    assert (tmp_path / "cache/envs").exists()
    assert user("clean", **variables).status == 0
    assert (os.listdir(tmp_path / "cache"), theirs.read_text()) == (["logs"], "keep")


def test_plan_gives_sizes_and_a_build_that_cannot_fit_is_refused(user, tmp_path):
    user.write("m.toml", 'packages = ["tool", "gear==1.5.0"]')
    cache = {"BUMPBENCH_CACHE": str(tmp_path / "cache")}
    assert json.loads(user("plan", "m.toml", "--resolve", "--json", **cache).stdout)["download_bytes"] > 0
    user("build", "m.toml", **cache)
    assert "Nothing is left to build" in user("plan", "m.toml", "--resolve", **cache).stdout
    with pytest.raises(BadInput, match="bumpbench clean"):
        check_fits(Needs(0, {str(tmp_path): 10**18}))


@pytest.mark.engine
def test_an_engine_over_tcp_gets_a_copy_of_the_benchmarks(user, engine):
    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as other, contextlib.suppress(OSError):
                other.connect(engine.api._custom_adapter.socket_path)
                peers = {self.request: other, other: self.request}
                while data := (ready := select.select(list(peers), [], [])[0][0]).recv(2**16):
                    peers[ready].sendall(data)

    user.write("bench.py", "open('written', 'w').close()\n" + BENCH)
    user.write("m.toml", 'packages = ["motor==1.0.0"]\nbenchmark = [{ file = "bench.py" }]')
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        run = user("run", "m.toml", "--backend", "docker", DOCKER_HOST=f"tcp://127.0.0.1:{server.server_address[1]}")
        server.shutdown()
    assert run.status == 0, run.stdout
    assert not (user.folder / "written").exists()


@pytest.mark.engine
def test_a_container_without_its_promised_gpu_fails_its_cell(engine, cache, monkeypatch):
    """Podman accepts the request for a GPU and drops it. Here the request is dropped on the way to a real engine."""
    from bumpbench.images.backends.docker import backend as docker_backend
    from bumpbench.images.backends.docker import containers, gpu_access
    from bumpbench.images.lock import Lock
    from bumpbench.matrix.model import Cell, Matrix
    from bumpbench.study.measure.verify import verify
    from bumpbench.study.measure.workers import BuiltCell

    monkeypatch.setenv("BUMPBENCH_CACHE", str(cache))
    monkeypatch.setattr(docker_backend, "selected_gpus", lambda _: [Gpu("0", "GPU-a", "card", "580")])
    monkeypatch.setattr(containers, "gpu_options", lambda *_: {})
    monkeypatch.setattr(gpu_access, "gpu_options", lambda *_: {})
    backend, cell = docker_backend.DockerBackend(Access(), []), Cell("cell", {}, image=LOCAL_BASE)
    try:
        early = gpu_access.gpu_refusal(backend, Matrix("", "", {}, (cell,), (), None))
        environment = backend.build([(cell, Lock("3"))], lambda _: None)["cell"]
        error = verify(BuiltCell(cell, Lock("3"), environment, existing=True), backend).error
    finally:
        backend.close()
    assert error.status == "failed"
    assert error.reason.startswith("the container was promised a GPU and has none")
    assert "Podman needs version 5.4" in early
