"""`explain`: what the profiles of two sides say about their difference."""

import math
from dataclasses import replace
from functools import partial

from bumpbench.study.answers import Allocations, Cause, Explanation
from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.workers import WorkerError
from bumpbench.study.model import TIME, Metric, differing

from .call_trees import NO_SYMBOL, Trees, counted_sites, counted_trees, sampled_trees
from .cause import behind, by_entry, find_cause, more_starts
from .kernels import compare_traces
from .profiles import ranked
from .profiling import Profilers, Unavailable

# The functions that gained and lost most are kept, and as many of those whose calls changed.
KEPT = 50
# Seconds of sampling on each side. A small change needs more samples than a large one.
LEAST_SECONDS, MOST_SECONDS = 2.0, 12.0
PEAK_MEMORY = Metric("peak_memory", "B")
OTHER_THREADS = "(threads without Python)"


class _Inquiry:
    def __init__(self, experiment: Experiment, task: Task, old: str, new: str, deadline: float) -> None:
        self.ledger, self.benchmark, self.cells = experiment.ledger, task.name, (old, new)
        self.judge = experiment.state.judge
        self.profilers = Profilers(experiment.state, task, self.cells, deadline)
        versions = (built.lock.all_versions | {"python": built.lock.python} for built in self.profilers.built)
        self.changed = {name.partition(" ")[0] for name in differing(*versions)}
        self.is_timed = all(trial.timed for trial in self.profilers.trials.values())
        self.answer = Explanation(task.name, baseline=old, candidate=new, profilers=("cProfile",))

    def _levels(self, metric: Metric) -> tuple[float, float] | None:
        """What was measured without a profiler, if that found a change."""
        found = self.judge.judgement(*self.cells, self.benchmark, metric)
        if not found or found.verdict not in ("slower", "faster"):
            return None
        rounds = self.ledger.shared_rounds(*self.cells, self.benchmark, metric)
        old = self.judge.level(self.cells[0], self.benchmark, metric, rounds, found.estimator)
        return old, old * found.ratio

    def run(self) -> Explanation:
        counted = self.profilers.count()
        self.sides = [[each.profile for each in side] for side in counted]
        self.functions = functions = ranked(self.sides)
        recounted = sorted(functions, key=lambda function: -abs(function.calls[1] - function.calls[0]))
        kept = {*functions[:KEPT], *functions[-KEPT:], *recounted[:KEPT]}
        old, new = (side[-1].settings for side in counted)
        self.answer = replace(
            self.answer,
            functions=tuple(function for function in functions if function in kept),
            settings={key: (old.get(key), new.get(key)) for key in old | new},
            gpu_work=compare_traces(*([each.trace for each in side if each.trace] for side in counted)),
            starts=tuple(more_starts(self.sides, functions, counted_sites(self.sides), self.changed)),
        )
        if self.is_timed and (levels := self._levels(TIME)):
            self._follow_time(levels, any(side[-1].native_threads for side in counted))
        else:
            seconds = [trial.seconds for trial in self.profilers.trials.values()]
            self.answer = replace(self.answer, stacks=counted_trees(self.sides, seconds).stored())
        if (levels := self._levels(PEAK_MEMORY)) and levels[1] > levels[0]:
            self.answer = replace(self.answer, allocations=self._allocations(levels[1] - levels[0]))
        if not (self.answer.stacks or self.answer.allocations):
            return replace(
                self.answer, problem="its command runs no Python that could be followed, and perf saw nothing"
            )
        return self.answer

    def _cause(self, trees: Trees, difference: float) -> Cause | None:
        return find_cause(trees, difference, self.changed, self.functions, partial(self.profilers.diffs, self.sides))

    def _sampled(self, profiler: str, levels: tuple[float, float]) -> Trees | None:
        share = abs(levels[1] - levels[0]) / max(levels)
        try:
            sides = self.profilers.record(profiler, min(MOST_SECONDS, max(LEAST_SECONDS, 0.6 / share**2)))
        except Unavailable as error:
            self.answer = replace(self.answer, unavailable={**self.answer.unavailable, profiler: str(error)})
            return None
        scales = [level / side.seconds for level, side in zip(levels, sides, strict=True)]
        trees = sampled_trees([side.recordings for side in sides], scales, [side[0] for side in self.sides])
        return trees if trees.old or trees.new else None

    def _follow_time(self, levels: tuple[float, float], native_threads: bool) -> None:
        sampled, difference = self._sampled("py-spy", levels), levels[1] - levels[0]
        trees = sampled or counted_trees(self.sides, levels)
        used, stacks, cause = ["py-spy" if sampled else "cProfile"], trees.stored(), self._cause(trees, difference)
        if cause and NO_SYMBOL in cause.site.name:
            cause = by_entry(cause, self.sides, difference)
        # A pool's threads often spin while they have no work. So they count only where Python waits for them.
        is_elsewhere = not cause or cause.waits
        if native_threads and difference > 0 and is_elsewhere and (pool := self._sampled("perf", levels)):
            used, stacks = [*used, "perf"], stacks | pool.stored([OTHER_THREADS])
            inner = self._cause(pool, difference)
            if inner and (inner.changed or not cause):
                cause = behind(cause, inner) if cause else inner
        self.answer = replace(self.answer, profilers=tuple(used), stacks=stacks, cause=cause)

    def _allocations(self, difference: float) -> Allocations:
        """A first call shows what a benchmark needs, and later ones what it leaks. So there is no warm-up."""
        try:
            sides = self.profilers.record("memray", 0.5 if self.is_timed else 0, warm=False)
        except Unavailable as error:
            return Allocations(problem=f"memray cannot be used: {error}")
        # Each run of a command has a peak of its own.
        is_command = self.profilers.task.entry.kind == "command"
        scales = [1 / side.calls if is_command else 1.0 for side in sides]
        trees = sampled_trees([side.recordings for side in sides], scales, [side[0] for side in self.sides])
        return Allocations(trees.stored(), self._cause(trees, difference))


def explanation(experiment: Experiment, task: Task, old: str, new: str, deadline: float = math.inf) -> Explanation:
    """Raises OutOfTime."""
    try:
        return _Inquiry(experiment, task, old, new, deadline).run()
    except WorkerError as error:
        problem = f"it failed under the profiler: {error.reason}"
        return Explanation(task.name, problem=problem, baseline=old, candidate=new)


def explain(experiment: Experiment) -> None:
    old, new = (cell.id for cell in experiment.matrix.cells)
    if experiment.matrix.budget:  # profiles take none of it, and the verdict decides which are made
        experiment.measure_matrix(1)
    for task in experiment.tasks:
        if all(experiment.ledger.runs(cell, task.name) for cell in (old, new)):
            experiment.state.record(explanation(experiment, task, old, new))
