"""Clearing the benchmarks that run the same code, and the slowdowns that a trace of calls cannot see."""

import pytest
from support.wheels import write_wheel

from bumpbench.study.judge import code
from bumpbench.study.store.folder import RunFolder
from bumpbench.study.store.ledger import open_ledger


def compare(user, releases, bench, *options, files=lambda version: {}):
    for version, text in releases.items():
        write_wheel(user.folder, "quiet", version, text, files=files(version))
    wheels = [f"./quiet-{version}-py3-none-any.whl" for version in releases]
    user.write("bench.py", bench)
    user.write("m.toml", f'[matrix]\nquiet = {wheels}\n[[benchmark]]\nfile = "bench.py"\n')
    return user("run", "m.toml", *options)


def doubts(done):
    """By benchmark and candidate's version: why the traces leave it to the clock."""
    ledger = open_ledger(RunFolder(done.folder))
    old, *others = ledger.session.groups[0]
    return {
        (name, ledger.cells[new].packages["quiet"].split()[0]): set(
            code.doubts(ledger.trial(old, name), ledger.trial(new, name), frozenset(["quiet"]))
        )
        for new in others
        for name in ledger.benchmarks
    }


def cleared(done):
    return [each for each in done.report["comparisons"] if each["metric"] == "time" and each["verdict"] == "same"]


KEPT = "def kept():\n    {}return sum(range(20_000))\n"
PLACES = """
import multiprocessing, subprocess, sys, threading
import quiet

def time_kept(): return quiet.kept()
def time_bystander(): return sum(range(20_000))
def time_changed(): return quiet.changed()
def time_thread():
    thread = threading.Thread(target=quiet.changed)
    thread.start(); thread.join()
def time_fork():
    child = multiprocessing.get_context("fork").Process(target=quiet.changed)
    child.start(); child.join()
def time_program(): subprocess.run([sys.executable, "-c", "import quiet; quiet.changed()"], check=True)
"""


def test_the_same_code_is_cleared_and_changed_code_is_seen_wherever_it_runs(user):
    old = KEPT.format("") + "def changed(): return sum(range(20_000))\n"
    new = "def changed(): return 0 + sum(range(20_000))\n\n\n" + KEPT.format('"""It has moved."""\n    ')
    done = compare(user, {"1.0": old, "2.0": new}, PLACES, "--threshold", "30%", "--budget", "20s")
    found = done.comparisons()
    for name in ("time_kept", "time_bystander"):
        assert (found[name]["verdict"], found[name]["basis"]) == ("same", "code")
        assert found[name]["output"] == "same"
    assert "same (code)" in done.markdown
    for name in ("time_changed", "time_thread", "time_fork", "time_program"):
        assert ("code of quiet" in doubts(done)[name, "2.0"], found[name]["basis"]) == (True, "clock")
    assert set(done.report["exercised"]["quiet"]) == set(found) - {"time_bystander"}
    assert user("report", "out", out="again").comparisons() == found
    by_clock = user("report", "out", "--basis", "clock", out="clock").comparisons()
    assert {each["basis"] for each in by_clock.values()} == {"clock"}


@pytest.mark.parametrize(("options", "basis"), [(["--strict"], "clock"), (["--strict", "--basis", "any"], "code")])
def test_strict_alone_means_the_clock(user, options, basis):
    releases = {"1.0": KEPT.format(""), "2.0": KEPT.format("")}
    done = compare(user, releases, "import quiet\ndef time_it(): quiet.kept()", "--threshold", "30%", *options)
    assert (done.status, done.comparisons()["time_it"]["basis"]) == (0, basis)


def test_a_package_that_is_imported_and_never_called_is_not_exercised(user):
    bench = "import quiet\ndef time_it(): sum(range(20_000))"
    done = compare(user, {"1.0": "", "2.0": "X = 1"}, bench, "--threshold", "30%", "--check")
    assert (done.status, done.report["exercised"], done.report["answer"]) == (0, {"quiet": []}, "not_exercised")


def test_another_variable_is_for_the_clock_alone(user):
    user.write("bench.py", "def time_it(): sum(range(20_000))")
    user.write("m.toml", '[matrix]\n"env.X" = ["1", "2"]\n[[benchmark]]\nfile = "bench.py"\n')
    done = user("run", "m.toml", "--threshold", "30%")
    assert (done.comparisons()["time_it"]["basis"], done.report["exercised"]) == ("clock", None)


# Each call runs the same functions equally often in both releases, and takes about a tenth longer in the second.
VALUES = r"""
import array, functools, pathlib, random, re, time
N = {n}
NEW = N > 20_000
TABLE = pathlib.Path(__file__).with_name("table.txt").read_text()
OPTIONS = dict(limits=dict(steps=N))
BOUND = functools.partial(sum, range(N))
NUMBERS = array.array("l", range(N))
WORD = re.compile(r"(\w+?)\b" if NEW else r"(\w+)\b")
PAUSE = N / 1e7
LATE = [[0] * 10] * 300 + [[0] * N]

class Engine:
    steps = N
    def run(self): return sum(range(self.steps))

def closing(steps):
    return lambda: sum(range(steps))

def constant(): return sum(range(N))
def default(steps=N): return sum(range(steps))
def attribute(): return Engine().run()
closure = closing(N)
def option(): return sum(range(OPTIONS["limits"]["steps"]))
def data_file(): return len(TABLE.split())
def partial(): return BOUND()
def packed(): return sum(NUMBERS)
def pattern(): return len(WORD.findall("several ordinary words " * 200)) + sum(range(40_000))
def pause(): time.sleep(PAUSE)
def late_item(): return sum(map(sum, LATE))
def made(): return [1.0] * N
"""
KINDS = [
    "constant",
    "default",
    "attribute",
    "closure",
    "option",
    "data_file",
    "partial",
    "packed",
    "pattern",
    "pause",
    "late_item",
]


@pytest.mark.long
def test_no_slowdown_in_a_value_is_cleared(user):
    bench = "import quiet\n" + "".join(f"def time_{kind}(): quiet.{kind}()\n" for kind in KINDS)
    bench += "def setup(): global made; made = quiet.made()\ndef time_made(): sum(made)\n"
    releases = {"1.0": VALUES.format(n=20_000), "2.0": VALUES.format(n=22_000)}
    table = {"1.0": "ab " * 10_000, "2.0": "ab " * 11_000}
    done = compare(user, releases, bench, "--budget", "15s", files=lambda version: {"quiet/table.txt": table[version]})
    assert (len(done.comparisons()), cleared(done)) == (len(KINDS) + 1, [])
    assert all(doubts(done).values())


# What the import of a release leaves behind, and the part of the trace that shows it. The benchmark never calls it.
LEFT_BEHIND = {
    "2": ("import gc; gc.set_threshold(40, 2, 2)", "collector"),
    "3": (
        "import threading, time\ndef poll():\n    while True: sum(range(9000)); time.sleep(0.001)\n"
        "threading.Thread(target=poll, daemon=True).start()",
        "threads",
    ),
    "4": ("import sys; sys.addaudithook(lambda event, arguments: None)", "hooks"),
    "5": (
        "import signal; signal.signal(signal.SIGPROF, lambda *_: sum(range(20_000)))\n"
        "signal.setitimer(signal.ITIMER_PROF, 0.004, 0.004)",
        "timers",
    ),
    "6": ("import decimal; decimal.getcontext().prec = 300", "arithmetic"),
    "7": ("import os; os.environ.update({f'QUIET_{n}': '' for n in range(200)})", "variables"),
}
BYSTANDER = """
import decimal, os, quiet
def time_bystander():
    [[n] for n in range(4000)]
    list(map(id, range(600)))
    sum(map(decimal.Decimal.sqrt, [decimal.Decimal(2)] * 2))
    os.environ.copy()
"""


@pytest.mark.long
def test_what_an_import_leaves_behind_goes_to_the_clock(user):
    releases = {"1": "", **{version: text for version, (text, _) in LEFT_BEHIND.items()}}
    done = compare(user, releases, BYSTANDER, "--budget", "12s")
    found = doubts(done)
    assert [part in found["time_bystander", version] for version, (_, part) in LEFT_BEHIND.items()] == [True] * 6
    assert {each["basis"] for each in done.report["comparisons"]} == {"clock"}


SCATTERED = """
import gc, random, threading, time
def readings():
    values = [float(n) for n in range(300_000)]
    {scatter}
    return values
def poll():
    while True: sum(range(20_000)); time.sleep(0.001)
{effect}
"""
READERS = """
import quiet
values = quiet.readings()
def time_scattered(): return sum(values)
def time_bystander(): return len([[n] for n in range(20_000)])
"""


@pytest.mark.long
def test_inputs_that_changed_code_made_are_for_the_clock_and_so_are_their_bystanders(user):
    forms = {
        "1": ("", ""),
        "2": ("random.Random(0).shuffle(values)", ""),
        "3": ("", "gc.set_threshold(10, 2, 2)"),
        "4": ("", "threading.Thread(target=poll, daemon=True).start()"),
    }
    releases = {version: SCATTERED.format(scatter=one, effect=other) for version, (one, other) in forms.items()}
    done = compare(user, releases, READERS, "--budget", "10s")
    found = doubts(done)
    for name in ("time_scattered", "time_bystander"):
        assert "setup of quiet" in found[name, "2"]
        assert ("collector" in found[name, "3"], "threads" in found[name, "4"]) == (True, True)
    assert {each["basis"] for each in done.report["comparisons"]} == {"clock"}


@pytest.mark.parametrize("python", ["3.6", "3.14"])
@pytest.mark.long
def test_the_trace_works_on_the_oldest_and_the_newest_python(online, python):
    old = KEPT.format("") + "def changed(): return sum(range(20_000))\n"
    releases = {"1.0": old, "2.0": old.replace("changed(): return", "changed(): return 0 +")}
    done = compare(online, releases, PLACES, "--python", python, "--threshold", "30%", "--budget", "8s")
    found = doubts(done)
    assert (found["time_kept", "2.0"], found["time_bystander", "2.0"]) == (set(), set())
    assert set(done.report["exercised"]["quiet"]) == set(done.comparisons()) - {"time_bystander"}


def test_the_clock_overrules_a_trace_that_sees_nothing(user):
    """The release changes the standard library's own state, which no trace looks at."""
    new = "import sys; sys.path.extend(['/nowhere'] * 2000)"
    bench = "import quiet, sys\ndef time_it(): 'x' in sys.path; sum(range(8000))"
    done = compare(user, {"1.0": "", "2.0": new}, bench, "--budget", "10s")
    assert doubts(done) == {("time_it", "2.0"): set()}
    assert (done.comparisons()["time_it"]["basis"], cleared(done)) == ("clock", [])


def test_a_package_that_runs_only_in_some_calls_or_leaves_no_trace_is_exercised(user):
    text = """
import dataclasses
class Strict(type):
    def __eq__(cls, other): raise TypeError
    __hash__ = type.__hash__
odd = Strict("Odd", (), {{}})()
def flush(): return {0}, odd
@dataclasses.dataclass(frozen={0})
class Row:
    a: int
    b: int
    c: int
"""
    bench = """
        import itertools, quiet
        count = itertools.count()
        def time_tenth():
            sum(range(2000))
            next(count) % 10 or quiet.flush()
        def time_generated():
            for n in range(100): quiet.Row(n, n, n)
        def time_bystander(): sum(range(2000))
        """
    done = compare(user, {"1.0": text.format(False), "2.0": text.format(True)}, bench, "--threshold", "30%")
    assert done.report["exercised"] == {"quiet": ["time_tenth", "time_generated"]}
