"""`explain`: profile both sides, apart from the timed rounds."""

import random

from bumpbench.study.answers import Explanation
from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.verify import Survey, loaded_versions
from bumpbench.study.measure.workers import BuiltCell, WorkerError, workers
from bumpbench.study.store.records import Trial, parse_as

from .kernels import Trace, compare_traces
from .profiles import Profile, paired_stacks, ranked

REPEATS, SECONDS = 3, 0.3
# The functions that gained and lost most are kept, and as many of those whose calls changed.
KEPT = 50


def _profile(built: BuiltCell, task: Task, trial: Trial) -> tuple[Profile, dict[str, str], Trace | None]:
    with workers([built], task.timeout) as (worker,):
        worker.ask("open", benchmark=task.request(built), seed=random.getrandbits(32))
        worker.ask("warm", calls=trial.warm_calls, seconds=task.warmup or 0, outputs=0)
        profiled = worker.ask("profile", calls=max(1, min(100_000, round(SECONDS / max(trial.seconds, 1e-9)))))
        finish = worker.ask("finish", loaded=True)
    seen = parse_as(Survey, finish)
    versions = loaded_versions(seen, built.lock)
    settings = {name: versions[name] for name in ("python", *(library.name for library in seen.libraries))}
    settings |= finish["effective"] | profiled["dispatch"]
    texts = {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in settings.items()}
    return profiled["functions"], texts, parse_as(Trace, profiled["gpu_work"]) if "gpu_work" in profiled else None


def _explained(experiment: Experiment, task: Task, cells: list[str]) -> Explanation:
    trials = experiment.ledger.trials(cells, task.name)
    if task.entry.kind == "command" or any(trial.cost for trial in trials.values()):
        return Explanation(task.name, problem="it runs in a process of its own, which cannot be profiled from here")
    sides: list[list[Profile]] = [[], []]
    traces: list[list[Trace]] = [[], []]
    settings: list[dict[str, str]] = [{}, {}]
    for done, side in enumerate([0, 1] * REPEATS):
        experiment.progress.show("Profiling", done, 2 * REPEATS, task.name)
        try:
            profile, settings[side], trace = _profile(experiment.state.built[cells[side]], task, trials[cells[side]])
        except WorkerError as error:
            return Explanation(task.name, problem=f"it failed under the profiler: {error.reason}")
        sides[side].append(profile)
        if trace:
            traces[side].append(trace)
    functions = ranked(sides)
    recounted = sorted(functions, key=lambda function: -abs(function.calls[1] - function.calls[0]))
    kept = {*functions[:KEPT], *functions[-KEPT:], *recounted[:KEPT]}
    return Explanation(
        task.name,
        tuple(function for function in functions if function in kept),
        paired_stacks(sides),
        {key: (settings[0].get(key), settings[1].get(key)) for key in settings[0] | settings[1]},
        gpu_work=compare_traces(*traces),
    )


def explain(experiment: Experiment) -> None:
    cells = [cell.id for cell in experiment.matrix.cells]
    for task in experiment.tasks:
        if all(experiment.ledger.runs(cell, task.name) for cell in cells):
            experiment.state.record(_explained(experiment, task, cells))
