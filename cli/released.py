"""Thin adapters for released names whose code is gone. `aliases.toml` points to them; nothing else uses them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from bumpbench.study.judge.verdicts import Judge
from bumpbench.study.measure import policy
from bumpbench.study.measure.estimates import Estimates
from bumpbench.study.measure.plan import Plan
from bumpbench.study.measure.processes import Processes, Start
from bumpbench.study.measure.rounds import Limit, measure_sides
from bumpbench.study.measure.sides import Side, round_of
from bumpbench.study.measure.tasks import Task
from bumpbench.study.measure.trial import described, warm_up
from bumpbench.study.measure.verify import Survey
from bumpbench.study.measure.ways import plan_for
from bumpbench.study.measure.workers import BuiltCell
from bumpbench.study.model import Metric
from bumpbench.study.stats.sequential import Evidence, Judgement
from bumpbench.study.store import ledger
from bumpbench.study.store.records import Round, Trial, parse_as

# These no longer steer anything.
LONGEST_ROUND_SECONDS, MAX_CHEAP_ROUNDS, USUAL_ROUNDS, SPIKE = 1.2, 320, 10, 5


class Ledger(ledger.Ledger):
    def judge(self, old: str, new: str, benchmark: str, metric: Metric) -> Judgement | None:
        return Judge(self).judgement(old, new, benchmark, metric)

    def evidence(self, old: str, new: str, benchmark: str, metric: Metric) -> tuple[Evidence, ...]:
        pairing = Judge(self).pairing(old, new, benchmark, metric)
        return pairing.evidence(pairing.rounds())

    def level(
        self, cell: str, benchmark: str, metric: Metric, numbers: Iterable[int], estimator: str = "paired"
    ) -> float:
        return Judge(self).level(cell, benchmark, metric, numbers, estimator)


def plan(task: Task, checks: Mapping[str, object], schedule: str, allowance: float, brief: bool) -> Plan:
    how = plan_for(task, {cell: parse_as(Trial, check) for cell, check in checks.items()}, schedule)
    turns = policy.turns(Estimates(0.0, uneven=not brief), how, threshold=1.0, share=math.inf)
    return replace(how, turns=max(1, int(min(turns, allowance / how.turn_seconds))))


def measure_round(cells: Sequence[BuiltCell], task: Task, how: Plan, outputs: bool, deadline: float) -> Round:
    sides: dict[str, Side] = {}
    with closing(Processes()) as processes:
        for some in [cells] if how.resident else [[built] for built in cells]:
            sides |= measure_sides(processes, some, task, how, Start(), Limit(deadline, deadline), outputs)
    return round_of(task, how, sides)


def trial(built: BuiltCell, task: Task, deadline: float) -> tuple[Trial, Survey]:
    with closing(Processes()) as processes, processes.team([built], task, Start(), deadline, deadline) as team:
        facts = warm_up(team, task, policy.TRIAL_WARM_SECONDS)[built.cell.id] | team[0].ask("finish", loaded=True)
    return described(built.cell.id, task, facts | {"start_seconds": processes.import_seconds}), parse_as(Survey, facts)
