"""The gate on real processes, and what a run leaves behind."""

import base64
import http.server
import threading

import pytest
from support.wheels import write_wheel

TWO_SIDES = '[matrix]\nenv.X = ["old", "new"]\n[[benchmark]]\nfile = "bench.py"\n'
WORK = "def time_work(): return sum(range(1000))"
TOKEN = "opensesame"


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("def time_deadlock(): time.sleep(1e6 if NEW else 0.001)", "time_deadlock"),
        (
            "def track_errors(): return 500 if NEW else 0\ndef track_loss(): return math.nan if NEW else 0.3",
            "track_loss",
        ),
    ],
    ids=["a hang", "zero and NaN"],
)
def test_what_only_one_side_can_do_is_not_green(user, code, named):
    user.write("bench.py", f"import math, os, time\nNEW = os.environ['X'] == 'new'\n{code}")
    run = user("run", user.write("m.toml", TWO_SIDES), "--backend", "current", "--check", "--budget=4s")
    assert (run.status, named in run.report["conclusion"], run.report["judged"]) == (3, True, 0), run.stdout


def test_a_new_side_that_cannot_be_installed_is_not_green(user):
    run = user("compare", "motor==1.0.0", "motor==1.0.0 motor==2.0.0", "-b", user.write("bench.py", WORK), "--check")
    assert run.status == 3, run.stdout + run.stderr


def test_a_clash_in_the_folder_is_refused_before_anything_starts(user):
    files = [user.write(name, "mine") for name in ("samples/train.jsonl", "report.html")]
    user.write("bench.py", WORK)
    run = user("run", user.write("m.toml", TWO_SIDES), "--out", ".")
    assert (run.status, [file.read_text() for file in files]) == (2, ["mine"] * 2)
    assert not (user.folder / "run.json").exists()


@pytest.fixture
def guarded(index):
    """The address of a server of the tests' wheels, which wants the token as a password or in the path."""
    wheels = {path.name: path for path in index.rglob("*.whl")}
    login = "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            if TOKEN not in self.path and self.headers["Authorization"] != login:
                return self.send_error(401)
            self.path = f"/{wheels[self.path.rpartition('/')[2]].relative_to(index)}"
            return super().send_head()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), lambda *args: Handler(*args, directory=index)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_token_is_in_no_file_and_the_run_goes_on_without_its_cache(user, guarded):
    user.write("bench.py", "def timeraw_import(): return 'import motor'")
    user.write("new.txt", f"motor @ http://{guarded}/${{WORD}}/motor-1.0.1-py3-none-any.whl")
    old = f"motor @ http://me:{TOKEN}@{guarded}/motor-1.0.0-py3-none-any.whl"
    scratch = user.folder / "tmp"
    scratch.mkdir()
    for cache in ("first", "second"):
        variables = {"WORD": TOKEN, "BUMPBENCH_CACHE": str(user.folder / cache), "TMPDIR": str(scratch)}
        run = user("compare", old, "new.txt", "-b", "bench.py", "--threshold=90%", **variables)
        assert [cell["status"] for cell in run.report["cells"]] == ["ok", "ok"], run.stdout + run.stderr
        assert TOKEN not in run.stdout + run.stderr
    assert "Continuing" in run.stderr and "never loaded" not in run.markdown
    assert [path for path in run.folder.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()] == []
    assert [path.name for path in scratch.iterdir() if not path.name.startswith("uv-")] == []


@pytest.mark.long
def test_a_leak_in_the_tests_is_red_until_it_is_accepted(online):
    user = online
    for version, code in ("1.0", "pass"), ("2.0", "KEPT.append(b'x' * 64_000 + b'y' * len(KEPT[:1]))"):
        write_wheel(user.folder / "wheels", "drip", version, f"KEPT = []\ndef serve():\n    {code}")
    tests = (f"def test_{n}():\n    drip.serve()\n    sum(range(50_000))\n" for n in range(60))
    user.write("tests/test_app.py", "\n".join(["import drip", *tests]))
    words = "compare", "drip==1.0", "drip==2.0", "--tests=tests", "--with=pytest", "--threshold=50%", "--budget=60s"
    run = user(*words, "--check", PIP_FIND_LINKS=str(user.folder / "wheels"))
    assert (run.status, run.report["answer"]) == (1, "leaks"), run.stdout + run.stderr
    assert "all tests leaks about 6" in run.report["first_line"]
    accepted = "--accept=all tests:leak", "--accept=all tests:peak_memory"
    assert user("report", "out", "--check", *accepted, out="again").status != 1
