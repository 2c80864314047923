import functools
import http.server
import json
import os
import shutil
import threading
from base64 import b64encode

import pytest

PROJECT = (
    '[project]\nname = "mine"\nversion = "1.0"\n[tool.setuptools]\npy-modules = ["mine"]\npackage-dir = {"" = "src"}'
)


def planned(user, content, **variables):
    user.write("m.toml", content)
    done = user("plan", "m.toml", "--resolve", "--json", **variables)
    assert done.status == 0, done.stderr
    return json.loads(done.stdout)["cells"]


def environments(built):
    assert built.status == 0, built.stdout + built.stderr
    return [line.split()[-1] for line in built.stdout.splitlines() if " ok " in line]


@pytest.mark.core
def test_unnamed_packages_agree_wherever_they_can(user):
    cells = planned(user, '[matrix]\nmotor = ["1.0.0", "2.0.0", "3.0.0"]')
    assert [cell["packages"]["gear"] for cell in cells] == ["1.5.0", "1.5.0", "2.0.0"]


def test_an_axis_outranks_packages_and_force_outranks_metadata(user):
    content = """
        packages = ["motor==1.0.0"]
        matrix.motor = ["2.0.0", "3.0.0"]
        override = [{ when = { motor = "3.0.0" }, force = ["gear==1.0.0"] }]
        """
    assert [cell["packages"] for cell in planned(user, content)] == [
        {"gear": "1.0.0", "motor": "2.0.0"},
        {"gear": "1.0.0", "motor": "3.0.0"},
    ]


def test_as_of_holds_back_only_what_is_unpinned(online):
    (cell,) = planned(online, 'as_of = 2020-12-31\npackages = ["idna"]\nmatrix.six = ["1.16"]')
    assert cell["packages"] == {"idna": "2.10", "six": "1.16.0"}


def test_cuda_pins_every_component_of_its_toolkit(online):
    twelve, thirteen = planned(online, 'matrix.all = [{ cuda = "12.1", cudnn = "8.9.7" }, { cuda = "13.0" }]')
    assert twelve["packages"]["nvidia-cudnn-cu12"] == "8.9.7.29"
    for component in ("cuda-runtime", "cuda-nvrtc", "cublas", "cusparse", "nvjitlink"):
        assert twelve["packages"][f"nvidia-{component}-cu12"].startswith("12.1.")
    assert thirteen["packages"]["nvidia-nvjitlink"].startswith("13.0.")


@pytest.mark.long
def test_a_project_is_rebuilt_when_its_code_changes_but_not_its_benchmark(anywhere, online):
    online.backend = anywhere.backend
    online.write("pyproject.toml", PROJECT)
    online.write("src/mine.py", "VALUE = 1")
    online.write("bench.py", "import mine\ndef time_value(): return mine.VALUE")
    online.write(".conf/m.toml", 'packages = [".."]\n[[benchmark]]\nfile = "../bench.py"')
    first = environments(online("build", ".conf/m.toml"))
    online.write("bench.py", "import mine\ndef time_other(): assert mine.VALUE == 2")
    again = online("build", ".conf/m.toml")
    assert environments(again) == first
    assert "Building" not in again.stderr
    online.write("src/mine.py", "VALUE = 2")
    assert online("run", ".conf/m.toml").status == 0
    assert sorted(os.listdir(online.folder / "src")) == ["mine.py"]


@pytest.mark.engine
def test_containers_have_bytecode_no_network_and_read_only_data(user, engine):
    user.backend = "docker"
    user.write("data/words.txt", "hello")
    bench = f"""
        import os, socket, motor
        def time_look():
            assert os.getuid() == {os.getuid()}
            assert os.path.exists(motor.__cached__)
            assert [name for _, name in socket.if_nameindex() if name.startswith("eth")] == []
            assert open(os.environ["CORPUS"] + "/words.txt").read() == "hello"
            assert os.statvfs(os.environ["CORPUS"]).f_flag & os.ST_RDONLY
            assert os.statvfs("/dev/shm").f_blocks * 4096 == 2**30
        """
    user.write("code/bench.py", bench)
    user.write("m.toml", 'packages = ["motor==1.0.0"]\ndata.CORPUS = "data"\n[[benchmark]]\nfile = "code/bench.py"')
    run = user("run", "m.toml")
    assert run.status == 0, run.stdout
    assert str(user.folder) not in str(engine.api.containers(all=True))


@pytest.fixture
def private_index(index, tmp_path_factory):
    root = shutil.copytree(index, tmp_path_factory.mktemp("private") / "index")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            if self.headers["Authorization"] == f"Basic {b64encode(b'me:hunter2').decode()}":
                return super().send_head()
            return self.send_error(401)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://me:hunter2@127.0.0.1:{server.server_port}/simple"
        server.shutdown()


@pytest.mark.engine
def test_the_index_password_reaches_no_image_and_no_run_folder(user, engine, private_index):
    user.backend = "docker"
    user.write("bench.py", "import gear\ndef time_nothing(): pass")
    user.write("m.toml", 'packages = ["gear==1.0.0"]\n[[benchmark]]\nfile = "bench.py"')
    assert user("run", "m.toml", PIP_INDEX_URL=private_index.replace("hunter2", "wrong")).status != 0
    run = user("run", "m.toml", PIP_INDEX_URL=private_index)
    assert run.status == 0
    image = engine.images.get(run.cells["default"]["environment"])
    search = ["grep", "-rlE", "hunter2|127.0.0.1:[0-9]+/simple", "/opt", "/root", "/etc", "/tmp"]
    assert (
        engine.containers.run(image, ["sh", "-c", '"$@"; true', "-", *search], network_mode="none", remove=True) == b""
    )
    written = "".join(path.read_text() for path in run.folder.rglob("*") if path.is_file())
    assert "hunter2" not in written + str(image.attrs) + str(image.history()) + run.stdout + run.stderr


def test_without_an_engine_auto_takes_virtualenvs_and_says_so(user):
    user.write("m.toml", 'packages = ["gear"]')
    nowhere = f"unix://{user.folder}/none.sock"
    built = user("build", "m.toml", "--backend", "auto", DOCKER_HOST=nowhere)
    assert built.status == 0
    assert f"Using virtualenvs: no Docker engine answers at {nowhere}" in built.stderr
    assert user("build", "m.toml", "--backend", "docker", DOCKER_HOST=nowhere).status == 2


def test_forcing_an_axis_by_name_lets_it_outrank_another_packages_pin(user):
    content = 'packages = ["motor==2.0.0"]\nmatrix.gear = ["1.0.0", "2.0.0"]\noverride = [{ force = ["gear"] }]'
    assert [cell["packages"]["gear"] for cell in planned(user, content)] == ["1.0.0", "2.0.0"]
