"""A run's records, kept in order as they come, and the samples and comparisons that follow from them.

The scheduler and the report read the same ledger, so a report rebuilt from the folder says what the run decided.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from bumpbench.matrix.thresholds import rule_for
from bumpbench.study.model import MEMORY, Metric, Record, Sample
from bumpbench.study.stats.sequential import FALSE_ALARMS, Evidence, Judgement, evidence, judge

# The share of the report's error rate that goes to memory and to the parts of a call; speed has the rest.
MEMORY_SHARE = 0.1
TIME = Metric("time", "s")
FIRST_CALL = Metric("first_call", "s")
PARTS = tuple(Metric(name, "s", part=True) for name in ("forward", "backward", "device_time", "host_time"))
# The nth comparison that a search asks for may spend PATIENCE / ((n + PATIENCE - 1)(n + PATIENCE)), which sums to one.
PATIENCE = 5
ANSWERS = ("history", "blame", "explanation")

_judge = lru_cache(maxsize=4096)(judge)


class Ledger:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.session: Record = {}
        self.end: Record | None = None
        self.measuring_seconds = 0.0
        self.cells: dict[str, Record] = {}
        # Benchmark -> cell -> its latest check.
        self.checks: dict[str, dict[str, Record]] = {}
        self.rounds: list[Record] = []
        # (cell, benchmark, metric) -> round -> sample
        self.samples: defaultdict[tuple[str, str, str], dict[int, Sample]] = defaultdict(dict)
        self.outputs: defaultdict[tuple[str, str], list[Record]] = defaultdict(list)
        # (cell, benchmark) -> turns that were taken while the GPU was throttled
        self.throttled: Counter[tuple[str, str]] = Counter()
        self.other_gpu_processes = 0
        # (baseline, candidate, benchmark) -> its place among the comparisons that a search has asked for
        self.asked: dict[tuple[str, str, str], int] = {}
        self.answers: list[Record] = []
        # By a job's name: its latest start, and its latest end.
        self.jobs: dict[str, Record] = {}
        self.done: dict[str, Record] = {}
        self._parts: set[tuple[str, str, str]] = set()
        self._evidence: defaultdict[tuple[str, str, str, str], dict[int, Evidence]] = defaultdict(dict)
        self._counts: tuple[int, int] | None = None
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        kind = record.get("kind")
        self.measuring_seconds += record.get("elapsed", 0.0)
        if kind == "round":
            self._add_round(record)
            return
        self._counts = None
        if kind == "session":
            self.session, self.end, self.asked, self.answers = dict(record), None, {}, []
            if record["fresh"]:
                self.cells, self.checks = {}, {}
        elif kind == "end":
            self.end = record
        elif kind == "more":
            self.session["cells"] = self.session["cells"] | record["cells"]
        elif kind == "jobs":
            self.session["jobs"] = record["jobs"]
        elif kind == "pair":
            self.asked.setdefault((record["old"], record["new"], record["benchmark"]), len(self.asked) + 1)
        elif kind in ("job", "done"):
            (self.jobs if kind == "job" else self.done)[record["job"]] = record
        elif kind in ANSWERS:
            self.answers.append(record)
        elif kind == "cell":
            self.cells[record["id"]] = record
        elif kind == "check":
            self.checks.setdefault(record["benchmark"], {})[record["cell"]] = record
            self.outputs[record["cell"], record["benchmark"]] = list(record.get("outputs", ()))

    def _add_round(self, record: Record) -> None:
        number, benchmark = len(self.rounds), record["benchmark"]
        wall = waited = 0.0
        # The turns that are paired with a throttled one go with it.
        aside = {turn for side in record["cells"].values() for turn in side.get("throttled", ())}
        for cell, side in record["cells"].items():
            turns = zip(side["seconds"], side["waited"], strict=True)
            values = {"time": [max(seconds - wait, 1e-9) / side["calls"] for seconds, wait in turns]}
            values |= {name: [statistics.fmean(turn) for turn in read] for name, read in side["metrics"].items()}
            if aside:
                values = {
                    name: [v for turn, v in enumerate(series) if turn not in aside] for name, series in values.items()
                }
                self.throttled[cell, benchmark] += len(side.get("throttled", ()))
            for name, parts in side.get("parts", {}).items():
                values[name] = [max(seconds, 1e-9) for turn, seconds in parts if turn not in aside]
                if (cell, benchmark, name) not in self._parts:
                    self._parts.add((cell, benchmark, name))
                    self._counts = None
            self.other_gpu_processes = max(self.other_gpu_processes, side.get("other_gpu_processes", 0))
            values |= {name: [side[name]] for name in (FIRST_CALL.name, *MEMORY) if side.get(name)}
            for metric, series in ((metric, series) for metric, series in values.items() if series):
                self.samples[cell, benchmark, metric][number] = Sample(cell, benchmark, metric, number, tuple(series))
            self.outputs[cell, benchmark] += side.get("outputs", ())
            wall, waited = wall + sum(side["seconds"]), waited + sum(side["waited"])
        summary = {key: record[key] for key in ("elapsed", "schedule", "why")}
        self.rounds.append(
            summary
            | {"wall": wall, "waited": waited, "glance": record.get("glance", False), "place": record.get("place")}
        )

    @property
    def groups(self) -> list[list[str]]:
        return list(self.session.get("groups", ()))

    @property
    def finished(self) -> bool:
        """Jobs can finish a run although nobody was there to write its end."""
        if self.end and not self.end["interrupted"] and not self.session.get("executor"):
            return True
        batch, wanted = self.session.get("batch"), self.session.get("jobs")
        return wanted is not None and all(self.done.get(job, {}).get("batch") == batch for job in wanted)

    def regroup(self, groups: list[list[str]]) -> None:
        """Compare the same samples in another way."""
        self.session["groups"], self.asked, self._counts = groups, {}, None

    @property
    def benchmarks(self) -> list[str]:
        """Those that some cell of the latest session has met."""
        return [name for name, checks in self.checks.items() if checks.keys() & self.session["cells"].keys()]

    def check(self, cell: str, benchmark: str) -> Record:
        return self.checks.get(benchmark, {}).get(cell, {})

    def runs(self, cell: str, benchmark: str) -> bool:
        return self.cells.get(cell, {}).get("status") == self.check(cell, benchmark).get("status") == "ok"

    def pairs(self, group: Sequence[str], benchmark: str) -> Iterator[tuple[str, str]]:
        if self.runs(group[0], benchmark):
            yield from ((group[0], cell) for cell in group[1:] if self.runs(cell, benchmark))

    def speeds(self, cell: str, benchmark: str) -> list[Metric]:
        """The metrics that keep a comparison open."""
        check = self.check(cell, benchmark)
        return [*[TIME] * check.get("timed", True), *(Metric(**entry) for entry in check.get("metrics", ()))]

    def memories(self, cell: str, benchmark: str) -> list[Metric]:
        check = self.check(cell, benchmark)
        return [Metric(name, "B") for name in MEMORY if check.get(name) and check.get("timed", True)]

    def parts(self, cell: str, benchmark: str) -> list[Metric]:
        return [metric for metric in PARTS if (cell, benchmark, metric.name) in self._parts]

    def _alpha(self, metric: Metric) -> float:
        if self._counts is None:
            pairs = [(new, name) for group in self.groups for name in self.checks for _, new in self.pairs(group, name)]
            others = sum(max(1, len(self.memories(*pair))) + len(self.parts(*pair)) for pair in pairs)
            self._counts = sum(len(self.speeds(*pair)) for pair in pairs), others
        if metric.part or metric.name in MEMORY:
            return FALSE_ALARMS * MEMORY_SHARE / max(1, self._counts[1])
        return FALSE_ALARMS * (1 - MEMORY_SHARE) / max(1, self._counts[0])

    def costs(self, cell: str, benchmark: str, metric: Metric, number: int) -> Sequence[float]:
        values = self.samples[cell, benchmark, metric.name][number].values
        return [1 / value for value in values] if metric.higher_is_better else values

    def shared_rounds(
        self, old: str, new: str, benchmark: str, metric: Metric = TIME, glances: bool = False
    ) -> list[int]:
        """Only rounds that measured both cells count for their comparison, and not the glances that suggested it."""
        other = self.samples[old, benchmark, metric.name]
        shared = (number for number in self.samples[new, benchmark, metric.name] if number in other)
        return [number for number in shared if glances or not self.rounds[number]["glance"]]

    def evidence(self, old: str, new: str, benchmark: str, metric: Metric) -> tuple[Evidence, ...]:
        known = self._evidence[old, new, benchmark, metric.name]
        for number in self.shared_rounds(old, new, benchmark, metric):
            if number not in known:
                known[number] = evidence(*(self.costs(cell, benchmark, metric, number) for cell in (old, new)))
        return tuple(known.values())

    def threshold(self, cell: str, benchmark: str, metric: Metric) -> float:
        session = self.session
        if metric.name in MEMORY:
            return float(session["memory_threshold"])
        own = session.get("source_thresholds", {}).get(self.check(cell, benchmark).get("source"))
        return float(rule_for(benchmark, session.get("thresholds", {})) or own or session["threshold"])

    def judge(self, old: str, new: str, benchmark: str, metric: Metric) -> Judgement | None:
        known = self.evidence(old, new, benchmark, metric)
        threshold = self.threshold(new, benchmark, metric)
        if place := self.asked.get((old, new, benchmark)):
            share = PATIENCE / ((place + PATIENCE - 1) * (place + PATIENCE))
            alpha = FALSE_ALARMS * share / len(self.speeds(new, benchmark))
        else:
            alpha = self._alpha(metric) * self.session.get("share", 1)  # a job sees only its own group
        # A search's comparisons have one half of the report's error rate, and the matrix's the other.
        return _judge(known, threshold, alpha / 2 if self.session.get("inquiry") else alpha) if known else None
