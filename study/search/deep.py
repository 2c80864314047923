"""`--deep`: from each release that `blame` names to its function and its commit."""

import copy
from dataclasses import replace

from bumpbench.images.resolve.repositories import SUBDIRECTORY, Repository, repository_in
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import STACK, Cell
from bumpbench.matrix.pins import CommitPin
from bumpbench.matrix.selection import with_commit
from bumpbench.matrix.sides import AXIS
from bumpbench.study.answers import History, Origin, Step
from bumpbench.study.explanations import Explanation
from bumpbench.study.measure.workers import OutOfTime, workers

from .blame import Case
from .commits import CommitRange, follow_commits
from .explain import explanation
from .live import LiveSampler
from .sampler import OUT_OF_TIME


class _Descent:
    def __init__(self, sampler: LiveSampler, case: Case) -> None:
        self.sampler, self.case, self.state = sampler, case, sampler.experiment.state
        self.origins: dict[Step, Origin] = {}
        self.explanations: dict[str, Explanation] = {}  # by their candidate

    def run(self) -> None:
        """A step is profiled only if the profile of the two ends does not speak for it."""
        case, ends = self.case, self.case.explanation
        for culprit in case.answer.culprits:
            is_explained = ends and len(culprit.steps) < 2 and not ends.suspects.isdisjoint(culprit.packages)
            for step in culprit.steps:
                new = case.step_cells[step][1].id
                profiled = case.answer.candidate if is_explained else new
                self.origins[step] = Origin(step, self.sampler.recipe(new, step.package), None, OUT_OF_TIME, profiled)
            pairs = [[cell.id for cell in case.step_cells[step]] for step in culprit.steps]
            for pair in () if is_explained else pairs or [[case.old, case.slow_mixes[culprit.packages]]]:
                self._profile(*pair)
        for step in self.origins:
            self._search_commits(step, case.step_cells[step][1])

    def _profile(self, old: str, new: str) -> None:
        ends = self.case.explanation
        if self.state.seconds_left > 0 and not (ends and (old, new) == (ends.baseline, ends.candidate)):
            blank = Explanation(self.sampler.benchmark, baseline=old, candidate=new, is_searched=True)
            self.explanations[new] = explanation(self.sampler.experiment, blank, self.state.deadline)

    def _repository(self, package: str, cell: Cell) -> Repository:
        if package in ("python", *STACK):
            raise BadInput(f"the commits of {package} cannot be built here")
        with workers([self.state.built[cell.id]]) as (worker,):
            url = repository_in(worker.ask("requirements")["addresses"].get(package, {}))
        if url is None:
            raise BadInput(f"the metadata of {package} names no repository")
        return Repository.open(url)

    def _search_commits(self, step: Step, base: Cell) -> None:
        package, sampler = step.package, self.sampler
        try:
            repository = self._repository(package, base)
            first, last = (repository.commit(release, package) for release in (step.before, step.after))
            repository.fork_point(first, last)
        except BadInput as error:
            self.origins[step] = replace(self.origins[step], problem=f"no commit is named: {str(error).rstrip('.')}")
            return
        inside = repository.subdirectory(package, last)
        address = repository.url + (SUBDIRECTORY + inside if inside else "")

        def cell_of(commit: str) -> Cell:
            name = f"{base.id}_at-{commit[:10]}"
            axes = {**base.axes, AXIS: name}
            return replace(with_commit(base, package, CommitPin(address, commit)), id=name, axes=axes)

        def keep(history: History) -> None:
            if not (history.steps or history.problem):
                history = replace(history, problem="built from their tags, the two releases are as fast as each other")
            self.origins[step] = replace(self.origins[step], commits=history, problem=None)

        paying = copy.copy(sampler)
        paying.pays_for_builds = True  # a commit can take minutes to build
        commits = CommitRange(paying, package, address, repository, (first, last), cell_of, self.case.cut)
        follow_commits(commits, keep)
        history, earlier = self.origins[step].commits, self.explanations.get(base.id)
        if history and history.steps and earlier and not (earlier.cause or earlier.allocations):
            # Two commits differ in less than two releases do, so their profiles may tell more.
            old, new = (commits.tried[end] for end in (history.steps[0].before, history.steps[0].after))
            self._profile(old, new)
            if new in self.explanations:
                del self.explanations[base.id]
                self.origins[step] = replace(self.origins[step], profiled=new)


def go_deep(sampler: LiveSampler, case: Case) -> None:
    descent = _Descent(sampler, case)
    try:
        descent.run()
    except OutOfTime:
        if not descent.origins:  # each of which says how far it got
            raise
    finally:
        case.answer = replace(case.answer, origins=tuple(descent.origins.values()))
        for each in descent.explanations.values():
            descent.state.record(each)
