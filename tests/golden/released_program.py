"""A program written for bumpbench 0.1.0. It must print released_program.txt, so never update its imports or calls."""

import json
import math
import tempfile
from pathlib import Path

import nox.registry

from bumpbench import api
from bumpbench.images.choice import choose_backend
from bumpbench.images.lock import Lock
from bumpbench.inputs import chosen_cells, read_matrix
from bumpbench.matrix import loader, stack
from bumpbench.matrix.errors import BadInput
from bumpbench.reports.figures import percent
from bumpbench.sessions import add_sessions
from bumpbench.study.findings import findings
from bumpbench.study.folder import RunFolder
from bumpbench.study.ledger import TIME, Ledger
from bumpbench.study.statistics import Evidence, evidence, judge, judge_apart

HERE = Path(__file__).parent
MATRIX = """
title = "Upgrade"
python = "3.11"
packages = ["six==1.16.0"]
matrix.cuda = ["11.8", "12.4"]
matrix.cupy = ["12.3.0", "13.6.0"]
exclude = [{ cuda = "11.8", cupy = "13.6.0" }]
compare = { axis = "cupy", threshold = "3%" }
benchmark = [{ use = "matmul", params.device = "gpu" }]
"""


def shown(value):
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def show(*values):
    print(*map(shown, values))


def show_rows(frame, *columns):
    for row in frame[list(columns)].itertuples(index=False):
        show(*row)


def reports(scratch):
    report = api.load(HERE / "format-1-mixed")
    show_rows(report.results, "benchmark", "metric", "env.SIDE", "status", "value", "unit")
    show_rows(report.comparisons, "benchmark", "metric", "verdict", "cost_ratio", "low", "high")
    show(len(report.samples), float(report.samples["value"].sum()), type(report.conclusion).__name__)
    turned = api.load(HERE / "imported/repeats.csv", axis="libs", baseline="new", threshold=0.1)
    show_rows(turned.comparisons, "benchmark", "verdict", "cost_ratio", "low", "high")
    turned.write(scratch / "out")
    show([each["verdict"] for each in json.loads((scratch / "out/report.json").read_bytes())["comparisons"]])
    try:
        api.load(scratch / "absent")
    except api.BadInput as error:
        show("refused", isinstance(error, BadInput))


def matrices(path):
    matrix = read_matrix(str(path), None, None, None)
    show(matrix.title, matrix.compare_axis, [(each.kind, each.target) for each in matrix.benchmarks])
    for cell in matrix.cells:
        show(cell.id, cell.status, dict(cell.axes), dict(cell.pins), cell.python, list(cell.packages))
        show(stack.source_of(cell), stack.package_name("cupy", cell), stack.filled("py{python}-cu{cuda}", cell))
    show([cell.id for cell in chosen_cells(matrix, ["1", "4"])])
    other = loader.load(path, python="3.12", packages=["idna"]).cells[0]
    show(other.python, list(other.packages), loader.locate("cpu-upgrade") == loader.examples()["cpu-upgrade"])
    show(stack.cupy_wheel("13.6.0", "12.4"), stack.agree("12", "12.4"), stack.release("12.4"))
    backend, _ = choose_backend("current", loader.load(HERE / "started/m.toml"))
    show(backend.name)
    backend.close()


def sessions(path):
    add_sessions(str(path))
    added = nox.registry.get()
    show("matrix" in added, [each.id for each in added["build"].parametrize])


def statistics():
    for change in (0.2, 0.0, -0.2, 0.05):
        rounds = [Evidence(change + 0.01 * math.sin(n), change + 0.01 * math.cos(n)) for n in range(12)]
        found = judge(rounds, 0.05, 0.05)
        show(found.verdict, found.estimator, found.rounds, found.ratio, found.low, found.high)
    found = judge_apart([10, 11, 10.5, 10.2, 10.8, 10.4], [13, 14, 13.5, 13.2, 13.8, 13.4], False, 0.05, 0.05)
    show(found.verdict, found.ratio, found.low, found.high, percent(found.ratio))


def run_folders():
    folder = RunFolder(HERE / "format-1-pr")
    folder.check_readable()
    show(folder.exists, sorted({record["kind"] for record in folder.records()}))
    lock = folder.read_lock("new")
    show(isinstance(lock, Lock), lock.key, [(package.name, package.version) for package in lock.packages])
    ledger = Ledger(folder.records())
    show(ledger.session["backend"], ledger.cells["new"]["status"], len(ledger.rounds))
    numbers = ledger.shared_rounds("old", "new", "time_work")
    first = evidence(*(ledger.costs(cell, "time_work", TIME, numbers[0]) for cell in ("old", "new")))
    show(ledger.benchmarks, ledger.groups, len(numbers), first.paired, first.mean)
    for each in findings(ledger).comparisons:
        show(each.benchmark, each.metric, each.baseline, each.candidate, each.verdict, each.cost_ratio)


with tempfile.TemporaryDirectory() as temporary:
    file = Path(temporary, "m.toml")
    file.write_text(MATRIX, encoding="utf-8")
    reports(Path(temporary))
    matrices(file)
    sessions(file)
    statistics()
    run_folders()
