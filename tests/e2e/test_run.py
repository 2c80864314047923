"""Whole runs. Where a verdict is asserted the effect is tenfold, so that no test depends on a quiet machine."""

import os
import re
import subprocess
import sys

import pytest

BENCH = "import motor\n\ndef time_work():\n    return motor.work()\n"
# A threshold so wide that like sides are decided in the first rounds.
WIDE = ("--threshold", "100%")


def variables_matrix(user, bench, extra=""):
    user.write("bench.py", bench)
    user.write("m.toml", f'[matrix]\nenv.SIDE = ["a", "b"]\n[[benchmark]]\nfile = "bench.py"\n{extra}')


@pytest.mark.core
def test_a_slowdown_from_end_to_end(anywhere):
    anywhere.write("bench.py", BENCH)
    run = anywhere("compare", "motor==1.0.0", "motor==2.0.0", "-b", "bench.py", "--check")
    assert run.status == 1
    assert (run.report["format"], run.report["backend"]) == (1, anywhere.backend)
    assert [cell["loaded"]["motor"] for cell in run.report["cells"]] == ["1.0.0", "2.0.0"]
    # Only motor 2 needs the older gear, but both get it.
    assert [cell["loaded"]["gear"] for cell in run.report["cells"]] == ["1.5.0", "1.5.0"]
    found = run.comparisons()["time_work"]
    assert (found["baseline"], found["candidate"], found["verdict"], found["output"]) == (
        "old",
        "new",
        "slower",
        "same",
    )
    assert found["rounds"] >= 3
    assert 1 < found["low"] < found["cost_ratio"] < found["high"]
    values = {cell: result["value"] for (_, cell), result in run.results().items()}
    assert values["new"] / values["old"] == pytest.approx(found["cost_ratio"])

    new, old, factor = re.search(
        r"\| ([\d.]+) \| ([\d.]+) \| ([\d.]+)× slower ", run.markdown.replace(",", "")
    ).groups()
    assert float(new) / float(old) == pytest.approx(found["cost_ratio"], rel=0.01)
    assert float(factor) == pytest.approx(found["cost_ratio"], rel=0.05)  # it has two digits
    assert "| motor | 1.0.0 | 2.0.0 |" in run.markdown
    assert "bumpbench compare motor==1.0.0 motor==2.0.0 -b bench.py --check" in run.markdown
    assert "motor==2.0.0 \\\n    --hash=sha256:" in (run.folder / "locks/new.txt").read_text()
    assert not (anywhere.folder / "__pycache__").exists()

    written = run.markdown, run.report
    (run.folder / "report.md").unlink()
    assert anywhere("report", "out").status == 0
    assert (run.markdown, run.report) == written


@pytest.mark.core
def test_faster_but_computing_something_else_is_the_headline(user):
    user.write("bench.py", BENCH)
    run = user("compare", "motor==1.0.0", "motor==3.0.0", "-b", "bench.py", "--check")
    assert run.status == 1
    assert run.markdown.splitlines()[2].startswith("**Faster, but computes something else: time_work.")
    assert "7 became 8" in run.markdown


@pytest.mark.core
def test_cells_that_cannot_run_stay_in_the_table_and_the_others_go_on(user):
    user.write("bench.py", BENCH)
    user.write(
        "m.toml",
        """
        packages = ["gear<2"]
        matrix.motor = ["1.0", "3.0.0", "5.0.0", 3.10, "4.0.0", "6.0.0"]
        benchmark = [{ file = "bench.py" }]
        """,
    )
    run = user("run", "m.toml", *WIDE)
    assert run.status == 3
    # Short versions take their newest release, and a yanked one is measured when it is named.
    loaded = [cell["loaded"].get("motor") for cell in run.report["cells"]]
    assert loaded == ["1.0.1", None, "5.0.0", "3.10.0", "4.0.0.1", "6.0.0"]
    excluded = run.cells["motor-3.0.0"]
    assert excluded["status"] == "excluded"
    assert "motor==3.0.0 depends on gear>=2" in excluded["reason"]
    broken = run.results()["time_work", "motor-5.0.0"]
    assert (broken["status"], broken["reason"]) == ("failed", "ImportError: this release is broken")
    assert "Traceback" in (run.folder / broken["log"]).read_text()
    assert len([each for each in run.report["comparisons"] if each["metric"] == "time"]) == 3
    assert re.search(r"\| 3\.0\.0 \|.*new excluded", run.markdown)


@pytest.mark.parametrize(
    ("axis", "words"),
    [
        (
            'motor = ["1.0.0", "2.5.0"]',
            "m.toml: matrix.motor: motor has no release 2.5.0. The nearest are 2.0.0 and 3.0.0.",
        ),
        ('cdunn = ["8.9.7"]', "m.toml: matrix.cdunn: no package 'cdunn' is on the index. Did you mean 'cudnn'?"),
    ],
)
def test_what_is_not_on_the_index_is_bad_input_and_nothing_starts(user, axis, words):
    user.write("m.toml", f'[matrix]\n{axis}\n[[benchmark]]\nuse = "mlp"')
    run = user("run", "m.toml")
    assert run.status == 2
    assert words in run.stderr
    assert not run.folder.exists()


def test_a_package_imported_from_elsewhere_is_a_mismatch(anywhere):
    anywhere.write("bench.py", BENCH)
    anywhere.write("motor.py", "__version__ = '9.9'\ndef work(): pass")
    run = anywhere("compare", "motor==1.0.0", "motor==2.0.0", "-b", "bench.py")
    assert run.status == 3
    assert (run.cells["old"]["status"], run.cells["old"]["loaded"]["motor"]) == ("mismatch", "9.9")
    assert run.report["comparisons"] == []


@pytest.mark.core
def test_a_mismatch_is_still_one_when_the_run_continues(user):
    user.write("other/motor.py", "__version__ = '9.9'\ndef work(): pass")
    variables_matrix(user, "import os, sys\nif os.environ['SIDE'] == 'b': sys.path.insert(0, 'other')\n" + BENCH)
    for _ in range(2):
        run = user("run", "m.toml", "--with", "motor==1.0.0")
        assert [cell["status"] for cell in run.report["cells"]] == ["ok", "mismatch"]


def test_a_side_that_names_a_package_without_a_version_gets_its_newest(user):
    user.write("bench.py", "def time_nothing(): pass")
    run = user("compare", "gear<2", "gear", "-b", "bench.py", *WIDE)
    assert [cell["loaded"]["gear"] for cell in run.report["cells"]] == ["1.5.0", "2.0.0"]


def test_the_current_backend_checks_its_labels(user):
    user.write("bench.py", "def time_nothing(): pass")
    run = user("compare", "pytest", "pytest==1.0.0", "-b", "bench.py", "--backend", "current")
    assert run.cells["old"]["status"] == "ok"
    assert run.cells["new"]["reason"] == f"pytest is {pytest.__version__}, not 1.0.0"


def test_classes_parameters_and_folders_as_asv_spells_them(user):
    user.write("suite/helper.py", "SIZE = 3")
    user.write(
        "suite/lists.py",
        """
        from time import time_ns
        from .helper import SIZE

        class Pop:
            params = [1, "skip"]
            number = 1
            def setup(self, n):
                if n == "skip":
                    raise NotImplementedError
                self.items = [SIZE]
            def time_pop(self, n):
                return self.items.pop()

        def time_scaled(scale=1):
            return SIZE * scale
        """,
    )
    user.write("m.toml", '[matrix]\nparam.scale = [1, 2]\n[[benchmark]]\nfile = "suite"')
    run = user("run", "m.toml", "--backend", "current", *WIDE)
    assert run.status == 0
    outputs = {name: each["output"] for name, each in run.comparisons().items()}
    assert outputs == {"lists.Pop.time_pop(1)": "same", "lists.time_scaled": "differs"}
    assert run.results()["lists.Pop.time_pop('skip')", "param.scale-1"]["status"] == "skipped"
    assert user("run", "m.toml", "--backend", "current", "--only", "time_scald", out="other").status == 2


def test_a_command_with_metrics(anywhere):
    anywhere.write(
        "m.toml",
        r"""
        packages = ["tool"]
        matrix.param.speed = [500, 400]

        [[benchmark]]
        name = "train"
        command = "echo Speed: 1; echo Speed: {speed} >&2"
        metrics.speed = { regex = 'Speed: ([\d.]+)', unit = "samples/s", skip = 1 }

        [[benchmark]]
        name = "script"
        command = "tool"
        metrics.loss = { regex = 'Loss: ([\d.]+)', unit = "s" }
        """,
    )
    run = anywhere("run", "m.toml", "--threshold", "20%")
    speed = run.comparisons("speed")["train"]
    assert (speed["verdict"], speed["cost_ratio"], speed["schedule"]) == ("slower", pytest.approx(1.25), "processes")
    assert "| 400 samples/s | 500 samples/s | −20.0% |" in run.markdown
    silent = run.results()["script", "param.speed-500"]
    assert "matches nothing" in silent["reason"]
    assert "Speed: 125.0" in (run.folder / silent["log"]).read_text()


def test_the_harness_runs_on_python_36(online):
    variables_matrix(online, "def time_sum():\n    return {'total': sum(range(1000)), 'parts': [0.5]}")
    run = online("run", "m.toml", "--python", "3.6", *WIDE)
    assert run.status == 0
    assert run.report["cells"][0]["loaded"]["python"].startswith("3.6.")
    assert run.comparisons()["time_sum"]["output"] == "same"


def test_a_rise_in_memory_of_less_than_half_gates_only_on_request(user):
    bench = (
        "import os\nheld = b'x' * ((130 if os.environ['SIDE'] == 'b' else 100) << 20)\ndef time_sum(): sum(range(99))"
    )
    variables_matrix(user, bench)
    run = user("run", "m.toml", "--backend", "current", "--check", *WIDE)
    assert run.status == 0
    memory = run.comparisons("peak_memory")["time_sum"]
    assert memory["verdict"] == "slower"
    assert memory["candidate_value"] - memory["baseline_value"] == pytest.approx(30 << 20, rel=0.05)
    assert user("report", "out", "--check-memory").status == 1


def test_rounds_use_fresh_processes_and_a_waiting_worker_is_stopped(user):
    bench = """
        import hashlib, os, threading
        def spin():
            while True: hashlib.pbkdf2_hmac("sha256", b"", b"", 10**7)  # without the GIL, as BLAS does
        threading.Thread(target=spin, daemon=True).start()
        os.chdir(".shared")
        side = os.environ["SIDE"]
        open(side + ".pid", "w").write(str(os.getpid()))
        def time_look():
            try:
                other = open({"a": "b.pid", "b": "a.pid"}[side]).read()
                state = open("/proc/%s/stat" % other).read().split()[2]
            except OSError:
                return
            with open("seen", "a") as seen:
                seen.write("%s %d %d\\n" % (state, os.getpid(), len(os.sched_getaffinity(0))))
        """
    user.share()
    variables_matrix(user, bench)
    run = user("run", "m.toml", "--backend", "current", "--threshold", "1000%")
    seen = (user.folder / ".shared/seen").read_text().splitlines()
    states, pids, cores = map(set, zip(*map(str.split, seen), strict=True))
    assert states == {"T"}
    # A control may follow a round in a process that cannot be forked.
    assert 2 * run.measurements >= len(pids) >= 2 * len(run.records("round")) >= 12
    assert cores == {str(len(os.sched_getaffinity(0)))}  # it has a second thread, so it is not pinned


def test_whole_processes_alternate_on_request_and_the_report_says_so(user):
    bench = """
        import fcntl
        fcntl.flock(lock := open(".shared/lock", "w"), fcntl.LOCK_EX | fcntl.LOCK_NB)  # fails beside another worker
        def time_sum(): sum(range(999))
        """
    user.share()
    user.write("bench.py", bench)
    user.write(
        "m.toml", 'matrix.env.A = ["1", "2"]\ncompare.schedule = "processes"\nbenchmark = [{ file = "bench.py" }]'
    )
    run = user("run", "m.toml", "--backend", "current", "--threshold", "1000%")
    assert run.status == 0
    assert "timed one after the other" in run.markdown


def test_the_budget_cuts_a_long_call_short(user):
    variables_matrix(user, "import time\ndef time_long(): time.sleep(600)")
    run = user("run", "m.toml", "--backend", "current", "--budget", "1s")
    assert run.status == 3
    assert {result["reason"] for result in run.results().values()} == {"the budget ran out first"}


def test_credentials_in_the_hosts_environment_stay_out_of_cells(anywhere):
    anywhere.write("bench.py", "import os\ndef time_token(): assert 'GITHUB_TOKEN' not in os.environ")
    anywhere.write("m.toml", '[[benchmark]]\nfile = "bench.py"')
    assert anywhere("run", "m.toml", GITHUB_TOKEN="hunter2").status == 0


@pytest.mark.core
def test_a_users_noxfile_gets_the_sessions(user):
    user.write("noxfile.py", 'from bumpbench.sessions import add_sessions\n\nadd_sessions("m.toml")')
    user.write("m.toml", '[matrix]\nmotor = ["1.0.0", 3.10]\nlibs = [{ gear = "1.5.0" }]')

    def nox(*words):
        command = [sys.executable, "-m", "nox", *words]
        return subprocess.run(command, cwd=user.folder, env=user.variables, capture_output=True, text=True, check=True)

    listed = nox("-l").stdout
    assert "* matrix" in listed
    assert "build(motor=1.0.0, gear=1.5.0)" in listed
    assert "motor-3.10_gear-1.5.0" in nox("-s", "build(motor=3.10, gear=1.5.0)", "--", "--backend", "venv").stdout


def test_generators_and_coroutines_are_run_to_their_end(user):
    bench = """
        import os
        params = ["x"]
        def time_generator(letter): yield os.environ["SIDE"]
        async def time_coroutine(): return os.environ["SIDE"]
        """
    variables_matrix(user, bench)
    run = user("run", "m.toml", "--backend", "current", *WIDE)
    details = {name: each["output_detail"] for name, each in run.comparisons().items()}
    assert details == {"time_generator('x')": "a became b at [0]", "time_coroutine": "a became b"}


def test_a_new_tolerance_applies_to_a_continued_run(user):
    variables_matrix(user, "import os\ndef time_value(): return {'a': 1.0, 'b': 1.0001}[os.environ['SIDE']]")
    arguments = ("run", "m.toml", "--backend", "current", "--check", *WIDE)
    assert user(*arguments).status == 1
    assert user(*arguments, "--tolerance", "0.01").status == 0


def test_a_slow_benchmark_does_not_take_the_others_budget(user):
    variables_matrix(user, "import time\ndef time_long(): time.sleep(600)\ndef time_short(): pass")
    run = user("run", "m.toml", "--backend", "current", "--budget", "12s", *WIDE)
    assert list(run.comparisons()) == ["time_short"]


def test_a_change_that_cannot_reach_the_benchmark_is_pointed_out(user):
    user.write("bench.py", "def time_sum(n=1): pass")
    assert "never loaded gear" in user("compare", "gear==1.0.0", "gear==2.0.0", "-b", "bench.py", *WIDE).markdown
    user.write("m.toml", 'matrix.param.nn = [1, 2]\nbenchmark = [{ file = "bench.py" }]')
    assert "has no parameter nn" in user("run", "m.toml", *WIDE, out="other").markdown
