"""The trial: a benchmark's first run in some cells. It shows the pace, the output and what is loaded.

Where the sides can be alive together, their processes go on to take turns, so the trial is also the first round.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bumpbench.harness.protocol import Message
from bumpbench.images.errors import CellError
from bumpbench.matrix.units import known_unit
from bumpbench.study.model import Metric
from bumpbench.study.stats.slices import SLICE_FROM_SECONDS
from bumpbench.study.store.fingerprints import entry_name
from bumpbench.study.store.records import Activity, Trial, parse_as

from . import policy, slices
from .estimates import Estimates
from .plan import BLOCKED_SECONDS, peers_of
from .processes import Processes, Start
from .rounds import Clash, Limit, beside_others, finish, take_turns
from .sides import Side, round_of
from .state import RunState
from .tasks import Task
from .verify import Survey, loaded_versions, mismatches, used_names
from .ways import plan_for
from .workers import BuiltCell, Worker, WorkerError, ask_all

# Work with at most this many running threads on average counts as having one.
ONE_THREAD = 1.1
# A traced call may take this many times as long as a plain one.
TRACE_COST = 5
# Some code runs only in every nth call. So a trace has as many calls as take these seconds, up to this many.
TRACE_SECONDS, TRACED_CALLS = 0.01, 100


def _own_metric(name: str, written: str) -> Metric:
    """As in asv, lower is better, unless the unit is a rate."""
    unit = known_unit(written)
    kind = unit.kind if unit and unit.kind in ("s", "B") and unit.size == 1 else written
    return Metric(name, kind, bool(unit and unit.higher_is_better))


def described(cell: str, task: Task, facts: Message) -> Trial:
    """From a worker's replies."""
    metrics = [Metric(name, pattern.unit, pattern.higher_is_better) for name, pattern in task.entry.metrics.items()]
    metrics += [_own_metric(name, unit) for name, unit in facts["units"].items()]
    metrics += task.read(cell, facts["text"])
    trial = replace(parse_as(Trial, facts), cell=cell, benchmark=task.name, entry=entry_name(task.entry))
    if "activity" in facts:  # unlike the worker, the keeper sees all threads and child processes
        seen = parse_as(Activity, facts["activity"])
        threaded = seen.running > ONE_THREAD * seen.looks if task.is_command else trial.threaded
        trial = replace(trial, waits=slices.waits(seen), threaded=threaded)
    return replace(trial, metrics=tuple(metrics))


def warm_up(team: Sequence[Worker], task: Task, seconds: float) -> dict[str, Message]:
    """Make the first call in each cell, and go on until its time has settled. Returns what the workers said."""
    is_command = task.is_command
    facts = ask_all(team, False, lambda worker: worker.send("first", outputs=2, watch=is_command))
    at_once = all(each["one_thread"] and each["cores"] >= len(team) for each in facts.values())
    watch = not is_command and max(each["first_call"] for each in facts.values()) >= SLICE_FROM_SECONDS / 2
    settled = ask_all(team, at_once, lambda worker: worker.send("settle", seconds=task.warmup or seconds, watch=watch))
    return {cell: facts[cell] | settled[cell] for cell in facts}


@dataclass
class Tryout:
    """One benchmark's trial. It records what comes of it. Its methods raise OutOfTime."""

    state: RunState
    processes: Processes
    task: Task
    start: Start
    limit: Limit
    # The benchmark's part of the budget.
    share: float

    def together(self, cells: Sequence[str]) -> None:
        """After any failure each cell tries alone, which shows whose failure it is."""
        if runnable := [cell for cell in cells if cell not in self.task.errors and self._has(cell)]:
            try:
                with beside_others(len(runnable), overlapping=True):
                    self._run(runnable, replace(self.start, patience=BLOCKED_SECONDS))
            except Clash as clash:
                self._after_clash(cells, None if self.processes.shared else str(clash))
            except WorkerError as error:
                self._failed(error)
        for cell in cells:
            self.alone(cell)

    def _has(self, cell: str) -> bool:
        return self.task.entry.kind != "file" or cell in self.task.addresses

    def _after_clash(self, cells: Sequence[str], why: str | None) -> None:
        self.start = replace(self.start, may_share=False)
        for cell in cells:
            self.alone(cell)
        trials = self.state.ledger.trials(cells, self.task.name).values()
        # If it takes that long alone too, it was not waiting for another side.
        is_slow = "blocked" in (why or "") and any(t.start_seconds + t.first_call > BLOCKED_SECONDS for t in trials)
        if why and len(trials) == len(cells) and not is_slow:
            self.state.keep_apart(self.task, cells, why)

    def _failed(self, error: WorkerError) -> None:
        if self.processes.shared and error.status == "failed" and not error.its_own:
            self.start = replace(self.start, may_share=False)  # an earlier benchmark may be to blame
        else:
            self.state.fail(self.task, error)

    def alone(self, cell: str) -> None:
        while self.state.untried(self.task, [cell]):
            self.processes.shared = False
            try:
                self._run([cell], self.start)
            except WorkerError as error:
                self._failed(error)

    def _run(self, cells: Sequence[str], start: Start) -> None:
        state, task, processes, began = self.state, self.task, self.processes, time.monotonic()
        imported, built = processes.import_seconds, [state.built[cell] for cell in cells]
        with processes.team(built, task, replace(start, for_trial=True), self.limit.deadline, self.limit.last) as team:
            opened, imports = time.monotonic() - began, processes.import_seconds - imported
            facts = warm_up(team, task, policy.settle_seconds(self.share))
            for known in facts.values():
                known |= {"start_seconds": opened, "shared_process": processes.shared}
            trials = {cell: described(cell, task, facts[cell]) for cell in cells}
            how = plan_for(task, trials, state.matrix.schedule, state.ledger.session.method >= 3)
            # A round starts like this one, but its warm-up is shorter.
            cost = opened - imports + max(trial.first_call for trial in trials.values()) * how.warm
            how = replace(how, turns=policy.turns(Estimates(cost), how, state.matrix.threshold, self.share))
            sides = {cell: Side(cell, how.calls[cell], shared_process=processes.shared) for cell in cells}
            is_round = how.resident and (len(cells) > 1 or len(state.built) == 1)
            is_round = is_round and time.monotonic() + 2 * how.seconds < team[0].deadline
            if is_round:
                _even_out(team, facts, how.paces)
            in_turns = take_turns(team, sides, task, how) if is_round else 0.0
            for cell, reply in _traces(team, list(trials.values())).items() if start.traced else ():
                facts[cell]["trace"] = reply.get("trace")
            ends = finish(team, sides, start.at_once, loaded=True)
        elapsed = (time.monotonic() - began - in_turns) / len(cells)
        for each in built:
            if state.untried(task, [each.cell.id]):
                self._record(each, facts[each.cell.id] | ends[each.cell.id] | {"elapsed": elapsed})
        if is_round and all(cell in state.built for cell in cells):
            for cell, side in sides.items():
                side.elapsed, side.start_seconds = in_turns / len(cells), cost / len(cells)
                side.facts |= {"first_call": facts[cell]["first_call"]} if how.warm else {}
            state.record(round_of(task, how, sides))

    def _record(self, built: BuiltCell, facts: Message) -> None:
        state, seen, record = self.state, parse_as(Survey, facts), described(built.cell.id, self.task, facts)
        if not self.task.is_command:  # what a command loads is in processes of its own
            used, versions = used_names(seen), loaded_versions(seen, built.lock)
            record = replace(record, used=tuple(used), loaded={name: versions[name] for name in used})
        if wrong := mismatches(built.cell, built.lock, seen, built.existing):
            # The trial is marked too, so that a continued run repeats it.
            reason = f"in {self.task.name}, {'; '.join(wrong)}"
            record = replace(record, status="mismatch", reason=reason)
            state.set_aside(state.ledger.cells[record.cell], CellError("mismatch", reason))
        state.record(record)


def _traces(team: Sequence[Worker], trials: Sequence[Trial]) -> dict[str, Message]:
    """Of equally many further calls in each cell, where there is time for that."""
    seconds = TRACE_COST * sum(trial.seconds + trial.setup_seconds for trial in trials)
    if any(trial.gpu for trial in trials) or time.monotonic() + seconds > team[0].deadline:
        return {}
    at_once = not any(trial.waits or trial.threaded for trial in trials)
    slowest = max(TRACE_SECONDS / TRACED_CALLS, *(max(trial.seconds, trial.cost) for trial in trials))
    calls = 1 if any(trial.single or trial.calls for trial in trials) else max(1, int(TRACE_SECONDS / slowest))
    return ask_all(team, at_once, lambda worker: worker.send("trace", calls=calls, timeout=TRACE_COST * worker.timeout))


def _even_out(team: Sequence[Worker], facts: Mapping[str, Message], paces: Mapping[str, float]) -> None:
    """A benchmark may drift from call to call, so sides of like speed are timed after the same number of calls."""
    for worker in team:
        wanted = max(facts[peer]["calls_made"] for peer in peers_of(paces)[worker.cell])
        if missing := wanted - facts[worker.cell]["calls_made"]:
            worker.ask("turn", calls=missing)
