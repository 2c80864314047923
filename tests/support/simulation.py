"""The whole engine on a simulated clock. Only the processes in the cells are made up."""

import json
import math
import random
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Literal
from unittest.mock import patch

from bumpbench.harness.protocol import encode
from bumpbench.matrix.model import Benchmark, Cell, Matrix
from bumpbench.study.measure import trial
from bumpbench.study.measure.scheduler import Scheduler
from bumpbench.study.measure.state import RunState
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.workers import BuiltCell
from bumpbench.study.progress import Progress
from bumpbench.study.results.findings import findings
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.store.records import METHOD, CellRecord, End, Session
from support import TESTS

SWITCH_SECONDS = 0.0004


@dataclass
class Mishap:
    """Befalls a benchmark in one cell, at every such request from its nth process on."""

    what: Literal["stalls", "fails", "dies", "skips"]
    cell: str
    request: str
    from_process: int
    struck: bool = False


@dataclass
class Work:
    """A benchmark. `ratio` is the candidates' cost over the baseline's."""

    ratio: float = 1.0
    seconds: float = 0.004
    start: float = 0.03
    process_noise: float = 0.003
    call_noise: float = 0.003
    # Where it is another when the benchmark runs uninterrupted, in slices, or after another benchmark in its process.
    ratio_alone: float | None = None
    ratio_sliced: float | None = None
    ratio_shared: float | None = None
    waits: bool = False
    gpu: bool = False
    # For a candidate: the share of its processes that are five times slower, and the process from which on it hangs.
    slow_processes: float = 0.0
    hangs_from: float = math.inf
    mishap: Mishap | None = None

    def pace(self, process):
        """A function from the way of measuring and the number of a turn to the seconds of a call."""
        chance, is_new = process.chance, process.cell != "old"
        offset = math.exp(chance.gauss(0, self.process_noise))
        offset *= 5 if is_new and chance.random() < self.slow_processes else 1

        def seconds(way, turn):
            special = {"run": self.ratio_alone, "call": self.ratio_sliced}.get(way)
            ratio = (process.opened > 1 and self.ratio_shared) or special or self.ratio
            noise = 0 if way == "call" else chance.gauss(0, self.call_noise)
            return self.seconds * (ratio if is_new else 1) * offset * math.exp(noise)

        return seconds


class Recorded(Work):
    """Plays back rounds that were measured. Their sides are swapped at random, so that `ratio` is the truth."""

    def __init__(self, recording, ratio=1.0):
        super().__init__(ratio, start=recording["start"])
        self.rounds = [[[recording["unit"] * turn for turn in side] for side in each] for each in recording["rounds"]]

    def pace(self, process):
        both, is_new = random.Random(process.seed), process.cell != "old"
        in_turns = both.sample(both.choice(self.rounds), 2)[is_new]
        alone = process.chance.choice(process.chance.choice(self.rounds))  # at another time than the other side

        def seconds(way, turn):
            turns = alone if way == "run" else in_turns
            return turns[turn % len(turns)] * (self.ratio if is_new else 1)

        return seconds


def recorded_suite(name):
    return json.loads((TESTS / f"replays/{name}.json").read_bytes())


class Process:
    """Answers the harness's protocol."""

    def __init__(self, run, cell):
        self.run, self.cell, self.chance = run, cell, random.Random(run.chance.random())
        self.imported, self.opened, self.forked, self.mishap = False, 0, False, None

    def send(self, line):
        if line.strip():
            request, self.cost = json.loads(line), SWITCH_SECONDS
            self.reply = {"status": "ok", **getattr(self, "do_" + request["do"], lambda _: {})(request)}
            self._suffer(request["do"])
            limit = min(request["time_left"], request["timeout"])
            if self.cost > limit:
                self.reply = {"status": "failed", "reason": "no answer", "log": "", "timed_out": True}
            self.done_at = self.run.now + min(self.cost, limit + 1e-6)

    def _suffer(self, request):
        if self.mishap and self.mishap.request == request:
            self.mishap.struck, what = True, self.mishap.what
            self.cost += math.inf if what == "stalls" else 0
            status = "skipped" if what == "skips" else "failed"
            self.reply = None if what == "dies" else {"status": status, "reason": f"it {what}", "log": ""}

    def receive(self):
        self.run.now = max(self.run.now, self.done_at)
        return encode(self.reply) if self.reply else b""

    def close(self):
        return ""

    def do_preload(self, request):
        self.cost += 0 if self.imported else self.run.import_seconds
        self.run.imports += not self.imported
        self.imported = True
        return {"forkable": request["for_children"] and self.run.forkable}

    def do_end(self, request):
        self.opened = 0
        return {}

    def do_open(self, request):
        name = request["benchmark"]["address"][0]
        self.work, self.seed, self.turns, self.opened = self.run.suite[name], request["seed"], 0, self.opened + 1
        self.pace = self.work.pace(self)
        self.cost += self.work.start
        mishap, earlier = self.work.mishap, self.run.processes[name, self.cell]
        self.mishap = mishap if mishap and mishap.cell == self.cell and earlier >= mishap.from_process else None
        self.run.processes[name, self.cell] += 1
        if self.cell != "old":
            self.hangs = self.run.order.count(name) >= self.work.hangs_from
            self.run.order.append(name)
        return {}

    def calls(self, way, count=1):
        seconds = count * self.pace(way, self.turns)
        self.cost += math.inf if getattr(self, "hangs", False) else seconds
        return seconds

    def do_first(self, request):
        known = {"first_call": self.calls("turn"), "outputs": [], "text": None, "single": False, "gpu": self.work.gpu}
        return known | {"peak_memory": 10**6, "available_memory": 10**9, "one_thread": True, "cores": 2}

    def do_settle(self, request):
        seconds = self.calls("turn")
        self.cost += request["seconds"]
        flags = {"threaded": False, "waits": self.work.waits, "sliceable": True, "units": {}}
        return {"seconds": seconds, "warm_calls": 0, "calls_made": 1, **flags}

    def do_warm(self, request):
        self.calls("turn", request["calls"])
        return self.do_first(request) | {"warm_calls": 0}

    def do_turn(self, request, way="turn"):
        seconds, self.turns = self.calls(way, request["calls"]), self.turns + 1
        return {"seconds": seconds, "off_core": 0, "queued": 0, "slept": False, "one_thread": True, "resident": 1}

    def do_run(self, request):
        turns = [self.do_turn(request, "run") for _ in range(request["lead"] + request["turns"])]
        return {"turns": turns[request["lead"] :], "calls_before": 0}

    def do_call(self, request):
        seconds = self.do_turn({"calls": 1}, "call")["seconds"]
        self.cost *= 1.15
        return {"ran": seconds, "cpu": seconds, "activity": {}}

    def do_split(self, request):
        return {"parts": {}}

    def do_finish(self, request):
        survey = {"python": "3.11", "packages": {}, "imported": [], "shadowed": {}, "libraries": []}
        return {"peak_memory": 10**6, **survey}


class Shown(Progress):
    def __init__(self):
        self.lines = []

    def show(self, stage, done, total, detail="", seconds_left=None):
        self.lines.append((stage, done, total, seconds_left))


class Simulation:
    def __init__(
        self,
        suite,
        budget=None,
        *,
        cells=2,
        import_seconds=0.05,
        forkable=True,
        seed=0,
        suites=(),
        until_red=False,
        **rules,
    ):
        self.suite, self.import_seconds, self.forkable = suite, import_seconds, forkable
        self.now, self.imports, self.order, self.chance = 0.0, 0, [], random.Random(seed)
        self.processes = Counter()
        names = ("old", "new", *(f"new{number}" for number in range(2, cells)))
        matrix = Matrix("", "", {"side": names}, tuple(Cell(n, {"side": n}) for n in names), (), "side", **rules)
        matrix = Matrix(**vars(matrix) | {"budget": budget})
        folder = SimpleNamespace(append=lambda record: None, write_log=lambda *_: None)
        self.state = state = RunState(matrix, folder, Ledger(), Shown())
        blank = dict.fromkeys(("title", "command", "started", "backend"), "") | {"machine": {}, "notes": ()}
        layout = {"axes": ("side",), "compare_axis": "side", "groups": (names,)}
        layout["cells"] = {name: {"side": name} for name in names}
        limits = {"threshold": matrix.threshold, "memory_threshold": 0.1, "tolerances": {}, "accept": matrix.accept}
        limits |= {"budget": budget and float(budget), "thresholds": matrix.thresholds}
        state.record(Session(fresh=True, method=METHOD, fingerprints={}, **blank, **layout, **limits))
        for cell in matrix.cells:
            definition = {"pins": {}, "packages": [], "params": {}}
            state.record(CellRecord(id=cell.id, status="ok", definition=definition, packages={}, notes=()))
            environment = SimpleNamespace(start=lambda _, cell=cell.id: Process(self, cell), path=str)
            state.built[cell.id] = BuiltCell(cell, None, environment)
        entry = Benchmark("file", "bench.py", "")
        state.tasks = [Task(name, entry, addresses={cell: [name] for cell in names}) for name in suite]
        with self._simulated(seed):
            self.cut_short = Scheduler(state, state.deadline, suites=[make(self) for make in suites]).run(
                [names], state.tasks, until_red
            )
        state.record(End(False, ()))
        self.ledger, self.findings = state.ledger, findings(state.ledger)
        self.found = {each.benchmark: each for each in self.findings.comparisons if each.metric == "time"}
        self.words = {name: each.word for name, each in self.found.items()}

    @contextmanager
    def _simulated(self, seed):
        random.seed(seed)
        unlabelled = patch.multiple(
            trial, mismatches=lambda *_: [], loaded_versions=lambda *_: {}, used_names=lambda _: []
        )
        with patch.object(time, "monotonic", lambda: self.now), unlabelled:
            yield
