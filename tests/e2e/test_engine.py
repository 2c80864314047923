"""Slices, shared parents and the fallbacks, in real processes. The changes are large, and no speed is asserted."""

import textwrap
from itertools import pairwise

import pytest

SIDES = 'matrix.env.X = ["old", "new"]\n'
# Each run differs from the last, so that plain rounds are too noisy however quiet the machine is.
UNSTEADY = """
import os, random, subprocess, sys
def work():
    sum(range(int(5e6 * random.uniform(0.9, 1.1))))
"""


def matrix(user, bench, entry='file = "bench.py"'):
    user.write("bench.py", bench)
    return user.write("m.toml", f"{SIDES}[[benchmark]]\n{entry}")


def schedules(run):
    return [record["schedule"] for record in run.records("round")]


@pytest.mark.long
def test_a_command_is_sliced_with_its_children_in_their_own_groups(anywhere):
    anywhere.share()
    child = """
        with open(".shared/%d.%s" % (os.getpid(), os.environ["X"]), "w") as log:
            import time
            for _ in range(int(300 * random.uniform(0.9, 1.1))):
                sum(range(20000))
                print(time.monotonic(), file=log)
        """
    anywhere.write("child.py", "import os, random\n" + textwrap.dedent(child))
    file = matrix(anywhere, "", 'command = "timeout 60 python child.py"')
    run = anywhere("run", file, "--threshold", "0.01%", "--budget", "8s")
    assert "slices" in schedules(run)
    logs = [
        (path.suffix, list(map(float, path.read_text().split()))) for path in (anywhere.folder / ".shared").glob("*.*")
    ]
    steps = [side for _, side in sorted((at, side) for side, times in logs for at in times)]
    switches = sum(before != after for before, after in pairwise(steps))
    # The sides alternate within a run, but not step by step as two running processes on two cores would.
    assert 2 * len(logs) < switches < len(steps) / 6


@pytest.mark.parametrize(
    "call",
    ["work(); __import__('time').sleep(0.02)", "work(); subprocess.run(['sleep', '0.02'])"],
    ids=["itself", "in a child"],
)
@pytest.mark.long
def test_work_that_sleeps_is_not_sliced(user, call):
    file = matrix(user, f"{UNSTEADY}def time_work(): {call}")
    run = user("run", file, "--backend", "current", "--threshold", "0.01%", "--budget", "6s")
    assert len(schedules(run)) >= 2  # the second would be the first in slices
    assert set(schedules(run)) == {"turns"}


def test_calls_that_clash_when_they_overlap_go_on_one_after_the_other(user):
    user.share()
    bench = f"{UNSTEADY}import fcntl\ndef time_work():\n    with open('.shared/lock', 'w') as lock:\n"
    bench += "        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)\n        work()"
    run = user("run", matrix(user, bench), "--backend", "current", "--threshold", "1000%")
    assert (run.status, run.comparisons()["time_work"]["verdict"]) == (0, "same")
    assert "slices" not in schedules(run)


def test_a_crash_while_the_sides_overlap_is_a_failure(user):
    user.share()
    bench = """
        import os
        def time_work():
            if os.environ["X"] == "new" and not os.path.exists(f".shared/{os.getpid()}"):
                os.mkdir(f".shared/{os.getpid()}")
                if len(os.listdir(".shared")) == 4:
                    os.abort()
        """
    run = user("run", matrix(user, bench), "--backend", "current", "--threshold", "1000%")
    assert run.status == 3
    assert "SIGABRT" in run.results()["time_work", "env.X-new"]["reason"]


def test_the_work_of_a_daemon_counts_in_slices(user):
    bench = f"""{UNSTEADY}
requests, replies = os.pipe(), os.pipe()
if not os.fork():
    if not os.fork():
        while os.read(requests[0], 1):
            work()
            os.write(replies[1], b".")
    os._exit(0)
os.wait()
def time_work():
    os.write(requests[1], b".")
    os.read(replies[0], 1)
"""
    run = user("run", matrix(user, bench), "--backend", "current", "--threshold", "0.01%", "--budget", "7s")
    sliced = [side for each in run.records("round") if each["schedule"] == "slices" for side in each["cells"].values()]
    assert sliced
    assert not any(any(side["waited"]) for side in sliced)


@pytest.mark.parametrize("flags", ["fcntl.LOCK_EX", "fcntl.LOCK_EX | fcntl.LOCK_NB"], ids=["blocks", "fails"])
@pytest.mark.long
def test_a_lock_that_is_held_from_the_import_on_means_one_process_at_a_time(user, flags):
    user.share()
    bench = (
        f"import fcntl\nlock = open('.shared/lock', 'w')\nfcntl.flock(lock, {flags})\ndef time_work(): sum(range(99))"
    )
    run = user("run", matrix(user, bench), "--backend", "current", "--threshold", "1000%")
    assert (run.status, run.comparisons()["time_work"]["verdict"]) == (0, "same")
    assert set(schedules(run)) == {"processes"}
    assert "cannot run beside another side" in run.markdown


SUITE = """
import os, random
random.seed(0)
{at_import}
importer = os.getpid()
def note(name):
    with open(".shared/log", "a") as log:
        print(name, os.environ["X"], importer, os.getpid(), file=log)
def time_a(): note("a"); return random.Random(random.getstate()[1][0]).random()
def time_dies(): os._exit(7)
def time_b(): note("b"); assert not __import__("gc").get_freeze_count()  # collections cost what they would alone
def time_c(): note("c")
"""


def processes(user, at_import):
    user.share()
    run = user("run", matrix(user, SUITE.format(at_import=at_import)), "--backend", "current", "--threshold", "1000%")
    assert "exited with status 7" in run.results()["time_dies", "env.X-new"]["reason"]
    assert [each["verdict"] for each in run.comparisons().values()] == ["same"] * 3
    assert run.comparisons()["time_a"]["output"] == "same"  # a child goes on with the seeded numbers
    return run, {tuple(line.split()) for line in (user.folder / ".shared/log").read_text().splitlines()}


def test_a_suite_imports_once_a_pass_and_no_benchmark_has_a_parent_twice(user):
    run, seen = processes(user, "")
    # A control runs in the parent itself, after the rounds of its pass.
    processes_seen = {(name, importer, importer == worker) for name, _, importer, worker in seen}
    assert len(processes_seen) == len(seen) == 2 * run.measurements
    assert len({importer for _, _, importer, _ in seen}) < len(seen) / 2


@pytest.mark.parametrize(
    "at_import",
    ["import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()", "held = open(__file__)"],
    ids=["a thread", "an open file"],
)
def test_a_parent_is_not_forked_where_that_is_unsafe(user, at_import):
    _, seen = processes(user, at_import)
    assert all(importer == worker for _, _, importer, worker in seen)


def test_a_side_that_hangs_fails_and_the_other_benchmark_is_measured(user):
    bench = "import os, time\ndef time_hang(): time.sleep(1e6 * (os.environ['X'] == 'new'))\ndef time_fine(): pass"
    run = user("run", matrix(user, bench), "--backend", "current", "--threshold", "1000%", "--budget", "16s")
    assert (run.status, run.comparisons()["time_fine"]["verdict"]) == (3, "same")
    assert "no answer within" in run.results()["time_hang", "env.X-new"]["reason"]


@pytest.mark.long
def test_a_suites_imports_are_not_charged_to_one_benchmark(user):
    bench = "import time\ntime.sleep(1)\n" + "".join(f"def time_{n}(): pass\n" for n in range(20))
    run = user("run", matrix(user, bench), "--backend", "current", "--budget", "8s")
    assert len(run.comparisons()) >= 3


def test_random_input_that_each_side_keeps_in_a_file_is_no_changed_output(user):
    bench = """
        import os, pathlib
        kept = pathlib.Path(__file__).with_name("input.txt")
        if not kept.exists():
            kept.write_text(os.urandom(8).hex())
        def time_kept():
            return kept.read_text()
        def time_changed():
            return os.environ["X"]
        """
    found = user("run", matrix(user, bench), "--backend", "current", "--threshold", "1000%").comparisons()
    assert {name: each["output"] for name, each in found.items()} == {
        "time_kept": "unchecked",
        "time_changed": "differs",
    }
