"""Measuring from Python, and `doctor`."""

import json
import re
import subprocess
import sys

BENCH = "import motor\n\ndef time_work():\n    return motor.work()\n"


def python(user, program):
    """Run a program that leaves its answer in `result`. The API must print nothing and leave signals alone."""
    frame = (
        "import json, pathlib, signal, sys\nfrom bumpbench import api\n"
        "handlers = lambda: [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]\n"
        f"before = handlers()\ndel sys.argv\n{program}\n"
        "assert handlers() == before\npathlib.Path('result.json').write_text(json.dumps(result))"
    )
    done = subprocess.run(
        [sys.executable, "-P", "-c", frame], cwd=user.folder, env=user.variables, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    return json.loads((user.folder / "result.json").read_text())


def test_compare_finds_a_slowdown_and_its_folder_loads_again(user):
    user.write("bench.py", BENCH)
    status, folder, verdicts, conclusions, command = python(
        user,
        "report = api.compare('motor==1.0.0', ['motor==2.0.0'], benchmarks=[pathlib.Path('bench.py')],\n"
        "    backend='venv', out=pathlib.Path('out'), threshold=0.5, budget=120, check=True)\n"
        "verdicts = list(report.comparisons.query('metric == \"time\"').verdict)\n"
        "conclusions = [report.conclusion, api.load(report.folder).conclusion]\n"
        "result = report.exit_status, str(report.folder), verdicts, conclusions, report.findings.command",
    )
    assert (status, folder, verdicts) == (1, "out", ["slower"])
    assert conclusions[0] == conclusions[1] == json.loads((user.folder / "out/report.json").read_text())["conclusion"]
    assert command == (
        "bumpbench compare motor==1.0.0 motor==2.0.0 -b bench.py --threshold 0.5 --check --backend venv --budget 120"
    )


def test_run_returns_a_failed_cell_in_the_report(user):
    user.write("bench.py", BENCH)
    user.write("m.toml", '[matrix]\nmotor = ["1.0.0", "5.0.0"]\n\n[[benchmark]]\nfile = "bench.py"\n')
    status, folder, statuses = python(
        user,
        "report = api.run(pathlib.Path('m.toml'), backend='venv', budget='1m', only='time_work')\n"
        "statuses = [each.status for each in (*report.findings.cells, *report.findings.results)]\n"
        "result = report.exit_status, str(report.folder), statuses",
    )
    assert status == 3
    assert {"ok", "failed"} <= set(statuses)
    assert folder.startswith("bumpbench-runs/")
    assert (user.folder / folder / "report.md").is_file()


def test_planning_imports_no_heavy_library(user):
    program = (
        "from bumpbench.main import app\nimport contextlib, io\n"
        "with contextlib.redirect_stdout(io.StringIO()):\n"
        "    app(['plan', 'cpu-upgrade'], prog_name='bumpbench', standalone_mode=False)\n"
        "result = sorted({'pandas', 'scipy', 'docker'} & set(sys.modules))"
    )
    assert python(user, program) == []


def test_doctor_describes_the_machine_and_measures_its_noise(user):
    done = user("doctor", "--budget", "3s", DOCKER_HOST=f"unix://{user.folder}/absent.sock")
    lines = {line[:12].strip(): line[13:] for line in done.stdout.splitlines()}
    assert done.status == 0
    assert list(lines) == ["CPU", "GPU", "Driver", "Engine", "Disk", "conda-forge", "Resolves"]
    assert lines["Engine"].endswith("runs will use virtualenvs")
    # How many rounds fit into the budget depends on the machine.
    assert re.match(r"a change of \d+\.\d% in a minute|unknown: only \d rounds", lines["Resolves"])


def test_doctor_refuses_a_bad_budget_before_it_looks_at_anything(user):
    done = user("doctor", "--budget", "soon")
    assert (done.status, done.stdout) == (2, "")
    assert "--budget: 'soon' is not a duration" in done.stderr
