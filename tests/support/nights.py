"""Nights of `watch` from seeded timings, through the real statistics and the real watcher."""

import datetime
import math
import random

from bumpbench.study.stats.error_budget import ErrorBudget
from bumpbench.study.stats.method2 import judge
from bumpbench.study.stats.sequential import Evidence
from bumpbench.study.watch.alerts import Outcome, Tonight, Watcher
from bumpbench.study.watch.model import Finding, Night, Point

THRESHOLD, PINNED = 0.02, "1.0"


class Simulation:
    """`cost(benchmark, release)` is the truth. Each night has the noise of another machine."""

    def __init__(self, benchmarks, cost=lambda benchmark, release: 1, spreads=(0.01,), rounds=20, seed=0):
        self.benchmarks, self.cost, self.spreads, self.rounds = benchmarks, cost, spreads, rounds
        self.chance, self.nights, self.suspected = random.Random(seed), [], 0

    def _point(self, name, old, alpha):
        change, gauss = math.log(self.cost(name, self.release) / self.cost(name, old)), self.chance.gauss
        changes = [gauss(change, self.spread * (5 if self.chance.random() < 0.08 else 1)) for _ in range(self.rounds)]
        found = judge([Evidence(each, gauss(each, self.spread)) for each in changes], THRESHOLD, alpha)
        return Point(name, "time", "", found.ratio, found.low, found.high, found.verdict, "same", THRESHOLD)

    def run(self, only=(), blame=False, row=None, pins=None):
        names, old = only or self.benchmarks, pins["toy"].removeprefix("==") if pins else PINNED
        alpha = ErrorBudget(speeds=len(names), method=2).for_speed()
        points = [self._point(name, old, alpha) for name in names]
        slower = (each for each in points if each.verdict == "slower")
        suspects = [
            Finding("slower", "", p.benchmark, "time", {"toy": ""}, False, p.ratio, p.low, p.high) for p in slower
        ]
        self.suspected += len(suspects)
        return Outcome(points, {each.key: each for each in suspects}, rows=[""], benchmarks=names)

    def night(self, release, pinned=PINNED, edition="first"):
        self.release, self.spread = release, self.chance.choice(self.spreads)
        day = str(datetime.date(2026, 1, 1) + datetime.timedelta(len(self.nights)))
        tonight = Tonight(day, {"": {"toy": (pinned, release)}}, {"": {"toy": f"=={release}"}})
        blank = Night(day, f"{day}T03:17:00+00:00", "toy", release, edition, machine="simulated")
        self.nights.append(Watcher(self.nights, tonight, self).night(blank))
        return self.nights[-1]
