"""`explain`: what the profiles of two sides say about their difference. Each kind of cause is asked in turn."""

import time
from dataclasses import replace

from bumpbench.study.explanations import Explanation
from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.measure.workers import OutOfTime, WorkerError
from bumpbench.study.model import NO_TIME, TIME

from .call_trees import counted_sites, counted_trees
from .cause import more_starts
from .kernels import compare_traces
from .kinds import KINDS
from .kinds.interface import Inquiry
from .profiling import BenchmarkProfilers, Profilers
from .suite_profiling import SuiteProfilers
from .suites import suite_samplers

# The functions that gained and lost most are kept, and as many of those whose calls changed.
KEPT = 50


def _counted(inquiry: Inquiry, blank: Explanation) -> Explanation:
    """What cProfile alone tells."""
    functions, sides = inquiry.functions, inquiry.sides
    recounted = sorted(functions, key=lambda function: -abs(function.calls[1] - function.calls[0]))
    kept = {*functions[:KEPT], *functions[-KEPT:], *recounted[:KEPT]}
    old, new = (side[-1].settings for side in inquiry.counted)
    return replace(
        blank,
        profilers=("cProfile",),
        functions=tuple(function for function in functions if function in kept),
        stacks=counted_trees(sides, inquiry.times or [sum(each["own"] for each in side[0]) for side in sides]).stored(),
        settings={key: (old.get(key), new.get(key)) for key in old | new},
        gpu_work=compare_traces(*([each.trace for each in side if each.trace] for side in inquiry.counted)),
        starts=tuple(more_starts(sides, functions, counted_sites(sides), inquiry.changed)),
    )


def without_bystander(answer: Explanation) -> Explanation:
    """Whatever the cause is, its time passes in some function. Beside another cause, that needs evidence of its own."""
    cause = answer.cause
    if cause and answer.has_other_cause and (cause.site.native or cause.site.module or cause.how == "slower"):
        return replace(answer, cause=None)
    return answer


def _inquire(inquiry: Inquiry, answer: Explanation) -> Explanation:
    unasked = []
    for name, ask in KINDS.items():
        try:
            answer = ask(inquiry, answer)
        except OutOfTime:
            unasked.append(name)
    if not (answer.stacks or answer.allocations or answer.accumulation or unasked):
        answer = replace(answer, problem="its command runs no Python that could be followed, and perf saw nothing")
    return replace(without_bystander(answer), unavailable=inquiry.unavailable, unasked=tuple(unasked))


def _profilers(experiment: Experiment, name: str, cells: tuple[str, str], deadline: float) -> Profilers:
    for task in (each for each in experiment.tasks if each.name == name):
        return BenchmarkProfilers(experiment.state, task, cells, deadline)
    for contest in (experiment.contest(suite, *cells) for suite in experiment.suites):
        for each in contest.judged.comparisons:
            if (each.benchmark, each.metric) == (name, TIME.name):
                return SuiteProfilers(contest, each, deadline)
    raise OutOfTime  # before these cells were compared


def explanation(experiment: Experiment, blank: Explanation, deadline: float) -> Explanation:
    """`blank` names the benchmark and the cells."""
    try:
        with experiment.state.measuring():
            profilers = _profilers(experiment, blank.benchmark, (blank.baseline, blank.candidate), deadline)
            inquiry = Inquiry(profilers)
            blank = replace(blank, tests=profilers.tests, is_suite=profilers.is_suite)
            return _inquire(inquiry, _counted(inquiry, blank))
    except WorkerError as error:
        return replace(blank, problem=f"it failed under the profiler: {error.reason}")
    except OutOfTime:
        return replace(blank, problem=NO_TIME)


def explain(experiment: Experiment) -> None:
    """The benchmarks share what is left of the budget."""
    state, (old, new) = experiment.state, (cell.id for cell in experiment.matrix.cells)
    verdicts = (state.judge.judgement(old, new, task.name, TIME) for task in experiment.tasks)
    if any(found and found.low is None for found in verdicts):  # too few rounds so far for a verdict
        experiment.measure_matrix(1 / 3)
    tasks = [task for task in experiment.tasks if all(state.ledger.runs(cell, task.name) for cell in (old, new))]
    blanks = [Explanation(task.name, baseline=old, candidate=new) for task in tasks]
    for suite in experiment.suites if {old, new} <= state.built.keys() else ():
        parts = (each.benchmark for each in suite_samplers(experiment, suite, old, new) if each.metric == TIME)
        blanks += [Explanation(name, baseline=old, candidate=new, is_searched=True) for name in parts]
    for done, blank in enumerate(blanks):
        state.record(explanation(experiment, blank, time.monotonic() + state.seconds_left / (len(blanks) - done)))
