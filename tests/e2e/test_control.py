"""Slowdowns that turns, forks or short rounds would hide. They are large, so noise is no matter."""

import json
import shutil
import subprocess

import pytest
from support import GOLDEN
from support.waiting import rounds_in, wait_for

OPENING = """
import os, signal, subprocess, sys, threading, time
NEW = os.environ["X"] == "new"
def burn(ms):
    end = time.thread_time() + ms / 1e3
    while time.thread_time() < end: pass
"""
RATE_LIMIT = """
tokens, last = 5, time.monotonic()
def time_it():
    global tokens, last
    if NEW:
        now = time.monotonic()
        tokens, last = min(5, tokens + (now - last) * 150), now
        if tokens < 1: time.sleep((1 - tokens) / 150)
        tokens -= 1
    time.sleep(0.004)
"""
PIPE = """
child = None
def time_it():
    global child
    code = "import os, time\\nwhile os.read(0, 4096): time.sleep(%r)" % (0.0035 if NEW else 0.001)
    child = child or subprocess.Popen([sys.executable, "-Sc", code], stdin=-1, start_new_session=True, bufsize=0)
    time.sleep(0.002); child.stdin.write(b"x" * 4096)
"""
REFRESH = """
due = 0
def time_it():
    global due
    if NEW and time.monotonic() > due:
        time.sleep(0.006); due = time.monotonic() + 0.02
    time.sleep(0.002)
"""
FULL_CACHE = """
calls = 0
def time_it():
    global calls
    calls += 1
    time.sleep(0.0026 if NEW and calls > 150 else 0.002)
"""
RARE_THREAD = """
def flush():
    while True: time.sleep(0.5); burn(300)
if NEW: threading.Thread(target=flush, daemon=True).start()
def time_it(): burn(1)
"""
# No check before a fork can see this one.
LOST_IN_A_FORK = """
pause = 0.003 if NEW else 0.002
os.register_at_fork(after_in_child=lambda: globals().update(pause=0.002))
def time_it(): time.sleep(pause)
def time_other(): time.sleep(pause)
"""


def measured(user, bench, *options, entry=""):
    user.write("bench.py", OPENING + bench)
    user.write("m.toml", f'matrix.env.X = ["old", "new"]\n[[benchmark]]\nfile = "bench.py"\n{entry}')
    return user("run", "m.toml", "--backend", "current", *options)


@pytest.mark.parametrize(
    ("bench", "least", "most"),
    [
        pytest.param(RATE_LIMIT, 1.3, 1.8, id="a rate limit"),
        pytest.param(PIPE, 1.3, 2.0, id="a pipe", marks=pytest.mark.long),
        pytest.param(REFRESH, 1.15, 1.45, id="a refresh", marks=pytest.mark.long),
        pytest.param(FULL_CACHE, 1.15, 1.45, id="a cache that fills", marks=pytest.mark.long),
        pytest.param(RARE_THREAD, 1.1, 3, id="a rare thread", marks=pytest.mark.long),
        pytest.param(LOST_IN_A_FORK, 1.25, 1.7, id="what a fork loses", marks=pytest.mark.long),
    ],
)
def test_the_control_shows_what_the_rounds_hide(user, bench, least, most):
    user.take_time()
    run = measured(user, bench, "--check", "--threshold", "5%")
    found = run.comparisons()["time_it"]
    assert (run.status, found["verdict"]) == (1, "slower"), run.stdout
    assert least < found["cost_ratio"] < most


def test_a_timer_that_an_import_starts_is_there_for_every_benchmark(user):
    bench = "signal.signal(signal.SIGALRM, lambda *_: None)\nsignal.setitimer(signal.ITIMER_REAL, 60, 60)\n"
    bench += "".join(f"def time_{name}(): assert signal.getitimer(signal.ITIMER_REAL)[0]\n" for name in "ab")
    assert measured(user, bench, "--threshold", "1000%").status == 0


@pytest.mark.long
def test_the_work_of_such_a_timer_counts_also_beside_a_slow_import(user):
    bench = """
time.sleep(0.4)  # so that forking pays
if NEW:
    signal.signal(signal.SIGALRM, lambda *_: sum(range(30000)))
    signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
def time_first(): return sum(range(200000))
def time_last(): return sum(range(200000))
"""
    user.take_time()
    found = measured(user, bench, "--threshold", "5%").comparisons()
    assert [each["verdict"] for each in found.values()] == ["slower", "slower"]


def test_threads_that_a_call_starts_and_joins_are_its_own_time(user):
    bench = """
def time_it():
    threads = [threading.Thread(target=burn, args=[30 if NEW else 8]) for _ in range(2)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
"""
    run = measured(user, bench, "--threshold", "30%")
    found = run.comparisons()["time_it"]
    assert found["verdict"] == "slower", run.stdout
    assert min(found["baseline_value"], *(trial["seconds"] for trial in run.records("check"))) >= 0.008


@pytest.mark.long
def test_a_hundred_cells_get_figures_as_the_budget_allows_and_more_when_continued(user):
    user.write("bench.py", "def time_it(): sum(range(20000))")
    user.write("m.toml", f'matrix.env.X = {list(range(100))}\nbenchmark.file = "bench.py"')
    runs = (user("run", "m.toml", "--backend", "current", "--budget", "6s") for _ in range(2))
    first, second = (sum(bool(each["value"]) for each in run.results().values()) for run in runs)
    assert 0 < first < second or first == second == 100


def test_generators_that_are_returned_together_are_run(user):
    bench = "clock = [0.0]\ndef timer(): return clock[0]\n"
    bench += "def rows():\n    clock[0] += 0.004 if NEW else 0.002\n    yield 1\n"
    found = measured(user, bench + "def time_it(): return rows(), {'more': rows()}").comparisons()["time_it"]
    assert (found["baseline_value"], found["candidate_value"]) == pytest.approx((0.004, 0.008))


def test_a_lock_that_a_stopped_side_holds_means_one_process_at_a_time(user):
    user.share()
    bench = """
import fcntl
def locked(ms):
    with open(".shared/lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX); time.sleep(ms / 1e3)
def beat():
    while True: locked(3); time.sleep(0.003)
threading.Thread(target=beat, daemon=True).start()
def time_it(): locked(0.1); burn(2)
"""
    run = measured(user, bench, "--threshold", "1000%")
    assert (run.status, run.comparisons()["time_it"]["schedule"]) == (0, "processes"), run.stdout


def test_setup_cache_has_the_threads_of_the_imports(user):
    bench = """
from concurrent.futures import ThreadPoolExecutor
pool = ThreadPoolExecutor(1)
pool.submit(int).result()
def setup_cache(): return pool.submit(int, "7").result()
def time_it(cached): return cached
"""
    run = measured(user, bench, "--threshold", "1000%", "--budget", "60s")
    assert (run.status, run.comparisons()["time_it"]["output"]) == (0, "same")


def test_what_one_benchmark_leaves_in_a_shared_process_is_not_blamed_on_the_next(user):
    bench = """
threading.Thread(target=threading.Event().wait, daemon=True).start()  # so that it cannot be forked
clock, left = [0.0], []
def timer(): return clock[0]
def time_a(): left[:] = [1] * NEW; clock[0] += 0.001
def time_b(): clock[0] += 0.005 if left else 0.001; return len(left)
def time_c(): clock[0] += 0.003 if NEW else 0.001
def time_d(): assert not left; clock[0] += 0.001
"""
    run = measured(user, bench)
    found = run.comparisons()
    assert [each["verdict"] for each in found.values()] == ["same", "same", "slower", "same"], run.stdout
    assert found["time_b"]["output"] == "same"
    assert any(each.get("shared_process") for each in run.records("round"))


SLOW_SETUP = "def setup(): time.sleep(0.06); open('.shared/setups', 'a').write('.')\ndef time_it(): pass"


def test_a_slow_setup_can_run_once_and_the_report_suggests_that(user):
    user.share()
    assert 'set setup = "once"' in measured(user, SLOW_SETUP, "--budget", "2s").markdown
    shutil.rmtree(user.folder / "out")
    (user.folder / ".shared/setups").unlink()
    run = measured(user, SLOW_SETUP, "--threshold", "1000%", entry='setup = "once"')
    assert len((user.folder / ".shared/setups").read_text()) == 2 * run.measurements
    assert "once" not in run.markdown


def test_a_run_that_did_not_finish_its_generator_is_not_continued(user):
    shutil.copytree(GOLDEN / "started", user.folder, dirs_exist_ok=True)
    samples = user.folder / "out/samples.jsonl"
    lazy = {"outputs": [{"type": "generator", "opaque": True}]}
    records = [json.loads(line) for line in samples.read_text().splitlines()]
    samples.write_text("".join(json.dumps(each | lazy if each["kind"] == "check" else each) + "\n" for each in records))
    run = user("run", "m.toml", "--backend", "current")
    assert (run.status, "time_pause returns an iterator" in run.stderr) == (2, True)


def test_a_second_run_says_whose_run_it_waits_for(user):
    user.write("bench.py", "import random, time\npause = random.random() / 99\ndef time_it(): time.sleep(pause)")
    user.write("m.toml", 'matrix.env.X = ["old", "new"]\nbenchmark.file = "bench.py"')
    options = "run", "m.toml", "--backend", "current", "--threshold", "0.01%", "--budget", "100s"
    with user.start(*options) as first:
        wait_for(lambda: rounds_in(user.folder / "out"))
        words, pipe = user.words(*options, out="second"), subprocess.PIPE
        with subprocess.Popen(
            words, cwd=user.folder, env=user.variables, stdout=pipe, stderr=pipe, text=True
        ) as second:
            line = next(line for line in second.stderr if line.startswith("Waiting"))
            second.kill()
        first.terminate()
    assert f"the run in {user.folder / 'out'} (process {first.pid} of " in line
    assert "Its budget ends in " in line


@pytest.mark.parametrize(("size", "grows"), [("None", True), ("2000", False)])
@pytest.mark.long
def test_a_longer_control_tells_a_leak_from_a_cache_that_fills(user, size, grows):
    user.take_time()
    bench = f"""
import collections
kept = collections.deque(maxlen={size} if NEW else 1)
def time_it():
    kept.append(b"x" * (4000 + NEW)); burn(1)
"""
    assert bool(measured(user, bench, "--threshold", "30%").comparisons()["time_it"].get("growth")) == grows


def test_a_small_child_process_does_not_double_the_memory_and_any_slowdown_can_be_accepted(user):
    bench = 'held = b"x" * 10**8\ndef time_it(): subprocess.run(["true"]) if NEW else burn(0.1)'
    run = measured(user, bench, "--threshold", "30%", "--check-memory", "--accept", "time_it=any")
    assert (run.status, run.comparisons("peak_memory")["time_it"]["cost_ratio"]) == (0, pytest.approx(1, abs=0.05))
    assert user("report", "out", "--check-memory", out="again").status == 0
