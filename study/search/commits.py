"""`bisect --git`: the commits at which a benchmark's cost, or its output, changed."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

from bumpbench.matrix.model import Cell
from bumpbench.study.answers import Commit, History, Lead, Level, Step
from bumpbench.study.measure.experiment import Experiment
from bumpbench.study.measure.workers import OutOfTime
from bumpbench.study.model import NO_TIME

from .bisect import confirmed_change, observed_change, step_between
from .commit_steps import CommitSearch, Span
from .live import LiveSampler
from .sampler import OUT_OF_TIME, UNFINISHED, Lost, Sampler
from .suites import samplers


class Log(Protocol):
    """A repository, as far as the search reads it."""

    def parents(self, first: str, last: str) -> Mapping[str, Sequence[str]]: ...

    def edits(self, first: str, last: str) -> Mapping[str, Sequence[str]]: ...

    def fork_point(self, first: str, last: str) -> str: ...

    def subject_and_date(self, commit: str) -> tuple[str, str]: ...

    def link(self, commit: str) -> str | None: ...


@dataclass
class CommitRange:
    """A package's commits between two hashes, each of which becomes a cell when it is tried."""

    sampler: Sampler
    package: str
    repository: str
    log: Log
    ends: tuple[str, str]
    cell_of: Callable[[str], Cell]
    cut: float
    on: str = "speed"
    tried: dict[str, str] = field(default_factory=dict)  # commit -> its cell's id

    def works(self, commit: str) -> bool:
        cell = self.cell_of(commit)
        works = self.sampler.working([cell])[0]
        self.tried[commit] = cell.id
        if NO_TIME in (self.sampler.trouble(cell.id) or ""):
            raise OutOfTime
        return works

    def measure_together(self, commits: Sequence[str]) -> None:
        self.sampler.measure_quickly([self.tried[commit] for commit in commits])

    def change(self, old: str, new: str, cut: float) -> float:
        return observed_change(self.sampler, self.tried[old], self.tried[new], cut, self.on)

    def confirm(self, old: str, new: str) -> float | None:
        return confirmed_change(self.sampler, self.tried[old], self.tried[new], self.on)

    def likely(self, first: str, last: str) -> set[str]:
        """The commits that edit code which the benchmark runs."""
        traces = self.sampler.traces(self.package)
        edits = self.log.edits(first, last) if traces else {}
        return {commit for commit, files in edits.items() if any(t.may_run(file) for t in traces for file in files)}

    def step(self, span: Span) -> Step:
        cells = self.tried[span.before], self.tried[span.after]
        step = step_between(self.sampler, self.package, (span.before, span.after), cells)
        commit = Commit(span.after, *self.log.subject_and_date(span.after), self.log.link(span.after))
        return replace(step, between=span.suspects[:-1], commit=commit)

    def lead(self, span: Span) -> Lead:
        return Lead(self.package, span.before, span.after, len(span.suspects), self.repository)


class _Attempt:
    def __init__(self, commits: CommitRange) -> None:
        self.commits = commits
        self.search: CommitSearch | None = None

    def run(self) -> str | None:
        """Returns why there is no answer, if there is none for another reason than that nothing changed."""
        commits, (first, last) = self.commits, self.commits.ends
        for end in (first, last):
            if not commits.works(end):
                why = commits.sampler.trouble(commits.tried[end])
                return f"commit {end[:10]}, an end of the range, does not run it ({why}). Choose another end"
        whole = commits.confirm(first, last)
        if whole is None:
            found = commits.sampler.judgement(commits.tried[first], commits.tried[last])
            is_same = commits.on == "output" or (found and found.verdict == "same")
            return None if is_same else "the two ends could not be told apart, so no commit was searched for"
        fork = commits.log.fork_point(first, last)
        # FIRST may be on a maintenance branch, and then the difference may come from that branch.
        if fork not in (first, last) and commits.works(fork):
            on_first, on_last = commits.change(first, fork, commits.cut), commits.change(fork, last, commits.cut)
            first, last = (fork, first) if abs(on_first) > abs(on_last) else (fork, last)
        parents, likely = commits.log.parents(first, last), commits.likely(first, last)
        self.search = CommitSearch(commits, first, parents, commits.cut, likely)
        self.search.run()
        if self.search.steps:
            return None
        return "no single commit was confirmed, so the change may build up over many of them"

    def history(self, problem: str | None) -> History:
        commits, search, sampler = self.commits, self.search, self.commits.sampler
        levels = search.levels if search and commits.on == "speed" else {}
        places = {commit: place for place, commit in enumerate(search.order if search else commits.ends, 1)}
        shown = [
            Level(commit, math.exp(levels[commit]) if commit in levels else None, reason=sampler.trouble(cell))
            for commit, cell in sorted(commits.tried.items(), key=lambda item: places.get(item[0], 0))
        ]
        left = search and (search.in_hand or (None if search.steps else next(iter(search.unconfirmed), None)))
        return History(
            *(sampler.benchmark, sampler.metric.name, commits.package, commits.on, tuple(shown)),
            steps=tuple(map(commits.step, search.steps if search else ())),
            problem=problem,
            lead=commits.lead(left) if left and problem else None,
            repository=commits.repository,
            on_branch=bool(search and search.order[-1] == commits.ends[0]),
        )


def follow_commits(commits: CommitRange, keep: Callable[[History], None]) -> None:
    """`keep` gets as much of the answer as there is, however the search ends."""
    attempt = _Attempt(commits)
    problem: str | None = UNFINISHED
    try:
        while True:
            try:
                problem = attempt.run()
                break
            except Lost:  # start again without that commit; nothing is measured twice
                attempt = _Attempt(commits)
    except OutOfTime:
        problem = OUT_OF_TIME
    finally:
        keep(attempt.history(problem))


def bisect_commits(
    experiment: Experiment,
    package: str,
    repository: str,
    log: Log,
    ends: tuple[str, str],
    cell_of: Callable[[str], Cell],
    on: str,
) -> None:
    """The experiment has compared the two ends."""
    first, last = (cell_of(end).id for end in ends)

    def keep(sampler: LiveSampler, history: History) -> None:
        recipe = sampler.recipe(last, package) if history.steps and last in experiment.state.built else None
        experiment.state.record(replace(history, recipe=recipe))

    for sampler in samplers(experiment, first, last):
        if on == "speed" or sampler.metric.name == "time":
            commits = CommitRange(sampler, package, repository, log, ends, cell_of, sampler.cut(first), on)
            follow_commits(commits, partial(keep, sampler))
