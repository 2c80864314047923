"""Faults, with real processes and containers: each costs no more than it must."""

import functools
import http.server
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress

import pytest
from support.user import lacking
from support.waiting import marked_processes, rounds_in, wait_for

MATRIX = 'matrix.env.SIDE = ["a", "b"]\nenv.MARK = "{}"\ncompare.threshold = "200%"\nbenchmark.file = "bench.py"'
# Once the file `stall` is there, the next worker stays in its import.
STALLING = """
import os, time
def time_sum():
    sum(range(999))
if os.path.exists(".shared/stall"):
    open(".shared/stalled", "w").close()
    while os.path.exists(".shared/stall"):
        time.sleep(0.05)
"""


@pytest.fixture
def marker(user):
    marker = f"marker-{os.getpid()}-{time.time_ns()}"
    user.write("m.toml", MATRIX.format(marker))
    user.write("bench.py", STALLING)
    user.share()
    return marker


def stall(user):
    wait_for(lambda: rounds_in(user.folder / "out"))
    user.write(".shared/stall", "")
    wait_for((user.folder / ".shared/stalled").exists)


def continues(user):
    (user.folder / ".shared/stall").unlink(missing_ok=True)
    samples = user.folder / "out/samples.jsonl"
    before = samples.read_text()
    samples.write_text(before + '{"kind":"round","bench')
    run = user("run", "m.toml")
    assert run.status == 0, run.stdout + run.stderr
    assert samples.read_text().startswith(before)
    assert run.comparisons()["time_sum"]["rounds"] == len(run.records("round")) >= 6


def test_each_fault_fails_alone_with_its_cause(anywhere, marker):
    bench = """
        import os, signal, sys, time
        def time_segfault(): os.kill(os.getpid(), signal.SIGSEGV)
        def time_killed(): print("allocating", flush=True); os.kill(os.getpid(), signal.SIGKILL)
        def time_exit(): os._exit(4)
        def time_quit(): sys.exit(0)
        def time_stdin(): input()
        def time_hang(): time.sleep(600)
        time_hang.timeout = 0.5
        def time_flood():
            for _ in range(1100): os.write(1, b"x" * 2**20)
            raise ValueError("after a gigabyte")
        def time_chatty(): print("x" * 100000); os.write(1, b'{"status":"failed"}\\n')
        def time_fork():
            if not os.fork():
                os.setsid()
                time.sleep(600)
            raise ValueError("left a daemon")
        """
    anywhere.write("bench.py", bench)
    anywhere.write("m.toml", f'env.MARK = "{marker}"\nbenchmark.file = "bench.py"')
    run = anywhere("run", "m.toml")
    assert run.status == 3
    assert {name: result["reason"] for (name, _), result in run.results().items()} == {
        "time_segfault": "the process was killed by SIGSEGV",
        "time_killed": "the process was killed by SIGKILL, probably for lack of memory",
        "time_exit": "the process exited with status 4",
        "time_quit": "SystemExit: 0",
        "time_stdin": "EOFError: EOF when reading a line",
        "time_hang": "no answer within 0.5 s; raise the benchmark's `timeout`",
        "time_flood": "ValueError: after a gigabyte",
        "time_chatty": None,
        "time_fork": "ValueError: left a daemon",
    }
    logs = {
        name: (run.folder / result["log"]).read_text() for (name, _), result in run.results().items() if result["log"]
    }
    assert "in time_segfault" in logs["time_segfault"] and "allocating" in logs["time_killed"]
    assert len(logs["time_flood"]) <= 2**16 and logs["time_flood"].endswith("after a gigabyte\n")
    assert not marked_processes(marker)


@pytest.mark.engine
def test_a_benchmark_that_the_kernel_kills_for_memory_fails_alone(user, engine, marker):
    user.backend = "docker"
    user.write("bench.py", STALLING + "def time_greedy():\n    return len(b'x' * (2 << 30))")
    user.write(".shared/stall", "")
    with user.start("run", "m.toml"):
        wait_for((user.folder / ".shared/stalled").exists)
        (container,) = containers_of(engine, user)
        engine.api.update_container(container, mem_limit="200m", memswap_limit="200m")
        (user.folder / ".shared/stall").unlink()
    results = json.loads((user.folder / "out/report.json").read_text())["results"]
    assert {(each["benchmark"], each["reason"]) for each in results} == {
        ("time_sum", None),
        ("time_greedy", "the process was killed by SIGKILL, probably for lack of memory"),
    }


def containers_of(engine, user):
    listed = engine.api.containers(all=True)
    return [each["Id"] for each in listed if any(mount["Source"] == str(user.folder) for mount in each["Mounts"])]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.long
def test_an_ended_run_leaves_nothing_running_and_continues(anywhere, marker, ending, request):
    with anywhere.start("run", "m.toml") as process:
        stall(anywhere)
        assert marked_processes(marker)
        process.send_signal(ending)
    wait_for(lambda: not marked_processes(marker))
    if anywhere.backend == "docker":
        wait_for(lambda: not containers_of(request.getfixturevalue("engine"), anywhere))
    if ending != signal.SIGKILL:
        assert process.returncode == 3
        assert "the run is unfinished" in (anywhere.folder / "out/report.md").read_text()
    continues(anywhere)


def test_a_benchmark_that_is_edited_during_the_run_ends_it(user, marker):
    with user.start("run", "m.toml") as process:
        stall(user)
        before = rounds_in(user.folder / "out")
        user.write("bench.py", STALLING.replace("999", "99999"))
        (user.folder / ".shared/stall").unlink()
    assert (process.returncode, rounds_in(user.folder / "out")) == (3, before)
    assert "the benchmark bench.py was edited" in (user.folder / "out/report.md").read_text()


class Relay(threading.Thread):
    """A socket in front of the real engine, which can be taken away."""

    def __init__(self, path, engine_path):
        super().__init__(daemon=True)
        self.listener, self.engine_path, self.open = socket.socket(socket.AF_UNIX), engine_path, []
        self.listener.bind(str(path))
        self.listener.listen()
        self.start()

    def run(self):
        with suppress(OSError):
            while True:
                pair = self.listener.accept()[0], socket.socket(socket.AF_UNIX)
                self.open += pair
                pair[1].connect(self.engine_path)
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source, target):
        with suppress(OSError):
            while data := source.recv(2**16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def cut(self):
        for each in (self.listener, *self.open):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()


@pytest.mark.engine
def test_an_engine_that_goes_away_ends_the_run_and_fails_no_benchmark(user, engine, marker, tmp_path_factory):
    user.backend, direct = "docker", dict(user.variables)
    path = tmp_path_factory.mktemp("s") / "s"
    relay = Relay(path, os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://"))
    user.variables["DOCKER_HOST"] = f"unix://{path}"
    with user.start("run", "m.toml") as process:
        stall(user)
        relay.cut()
    report = json.loads((user.folder / "out/report.json").read_text())
    assert (process.returncode, {each["status"] for each in report["results"]}) == (3, {"ok"})
    assert "the Docker engine has gone away" in report["notes"][0]
    user.variables = direct
    continues(user)


def test_a_full_disk_ends_the_run_with_a_folder_that_continues(user, marker):
    out = user.folder / "out"
    out.mkdir()
    # The samples get two pages. After this title they have room for four usual rounds, or one of many turns.
    user.write("m.toml", f'title = "{"x" * 2000}"\n{MATRIX.format(marker)}')
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=28k", "tmpfs", out], capture_output=True).returncode:
        lacking("a small disk cannot be mounted here")
    try:
        run = user("run", "m.toml")
        assert (run.status, "the disk is full" in run.stderr) == (3, True), run.stderr
        assert 0 < rounds_in(out) < 6
        subprocess.run(["mount", "-o", "remount,size=9m", out], check=True)
        continues(user)
    finally:
        subprocess.run(["umount", out], check=True)


def test_a_download_that_keeps_failing_is_tried_again(user, index, tmp_path):
    failures = [503] * 3

    class Flaky(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def do_GET(self):
            self.send_error(failures.pop()) if self.path.endswith(".whl") and failures else super().do_GET()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Flaky, directory=index)) as server:
        threading.Thread(target=server.serve_forever).start()
        # One retry of uv's own, so that it gives up at least once.
        variables = {"PIP_INDEX_URL": f"http://127.0.0.1:{server.server_port}/simple", "UV_HTTP_RETRIES": "1"}
        run = user(
            "build", user.write("m.toml", 'packages = ["tool"]'), BUMPBENCH_CACHE=str(tmp_path / "c"), **variables
        )
        server.shutdown()
    assert (run.status, failures) == (0, []), run.stdout


def test_two_runs_share_a_cache_and_never_measure_at_once(user, tmp_path):
    user.variables["BUMPBENCH_CACHE"] = str(tmp_path / "cache")
    user.write("bench.py", "import motor\ndef time_work():\n    motor.work()")
    words = [user.words("compare", "motor==1.0.0", "motor==2.0.0", "-b", "bench.py", out=out) for out in "ab"]
    runs = [subprocess.Popen(each, cwd=user.folder, env=user.variables, stdout=subprocess.DEVNULL) for each in words]
    assert [run.wait() for run in runs] == [0, 0]
    records = [list(map(json.loads, (user.folder / out / "samples.jsonl").read_text().splitlines())) for out in "ab"]
    first, second = sorted([record["at"] for record in each if record["kind"] == "round"] for each in records)
    assert first[-1] < second[0]


@pytest.mark.core
def test_a_run_refuses_to_continue_with_something_else(user):
    bench = user.write("bench.py", "import motor\ndef time_work():\n    motor.work()\n")
    arguments = ("compare", "motor==1.0.0", "motor==2.0.0", "-b", "bench.py")
    samples = user(*arguments).folder / "samples.jsonl"
    kept = samples.read_text()
    shutil.copytree(user.folder / "out", user.folder / "moved")
    assert "the cell new has other packages" in user("compare", "motor==1.0.0", "motor==1.0.1", "-b", "bench.py").stderr
    user.write("moved/samples.jsonl", kept.replace('"cpu":"', '"cpu":"Another '))
    assert "the machine's cpu was Another" in user(*arguments, out="moved").stderr
    lock = user.folder / "out/locks/new.json"
    lock.write_text(lock.read_text().replace("2.0.0", "1.0.1"))
    assert "the lock of the cell new has changed" in user(*arguments).stderr
    bench.write_text(bench.read_text() + "# edited\n")
    refused = user(*arguments)
    assert (refused.status, samples.read_text()) == (2, kept)
    assert "the benchmark bench.py has changed" in refused.stderr
    user.write("out/run.json", json.dumps({"format": 99}))
    assert "has format 99" in user("report", "out").stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\n".join(f"matrix.env.V{axis} = {list(range(10))}" for axis in range(9)), "1,000,000,000 combinations"),
        ("matrix." + "a." * 500 + "a = 1", "nested more than 32 deep"),
        ("title = " + "[" * 5000, "nested more than 32 deep"),
        ("#" * (17 << 20), "larger than 16 MiB"),
    ],
    ids=["cells", "keys", "lists", "size"],
)
def test_what_is_beyond_a_limit_is_refused(user, text, words):
    run = user("plan", user.write("m.toml", text))
    assert (run.status, words in run.stderr) == (2, True), run.stderr
