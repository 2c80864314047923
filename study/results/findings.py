"""From a ledger to the results and comparisons of a report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bumpbench.study.answers import Blame, History
from bumpbench.study.explanations import Explanation
from bumpbench.study.judge.verdicts import Judge
from bumpbench.study.model import FIRST_CALL, MEMORY, NO_TIME, TIME, CellState, Comparison, Findings, Metric, Result
from bumpbench.study.stats.error_budget import SURE_ROUNDS
from bumpbench.study.stats.growth import Growth, find_growth
from bumpbench.study.store.ledger import Ledger

from .accepted import accepting
from .caveats import caveats, mapped_files
from .compared import compared_outputs, rounds_to_settle, ruled, seconds_for
from .effects import measured_effects
from .exercised import exercised
from .good_release import with_pins
from .gpu import with_gpu_facts
from .overall import pooled
from .suites import with_tests

# The report mentions the time that other processes took if it is above this share.
NOTABLE_WAIT = 0.05


def findings(ledger: Ledger) -> Findings:
    session, judge = ledger.session, Judge(ledger)
    cells = tuple(_cell(ledger, cell, axes) for cell, axes in session.cells.items())
    comparisons = [
        comparison
        for benchmark in ledger.benchmarks
        for group in ledger.session.groups
        for old, new in ledger.pairs(group, benchmark)
        for comparison in _comparisons(judge, old, new, benchmark)
    ]
    comparisons += [
        comparison
        for old, new, benchmark in ledger.asked
        if ledger.runs(old, benchmark) and ledger.runs(new, benchmark)
        for comparison in _comparisons(judge, old, new, benchmark)
        if comparison.decisive
    ]
    comparisons.sort(key=lambda comparison: (comparison.metric in MEMORY, comparison.part))
    figures: dict[tuple[str, str, str], float] = {}
    for each in comparisons:
        figures.setdefault((each.baseline, each.benchmark, each.metric), each.baseline_value)
        figures.setdefault((each.candidate, each.benchmark, each.metric), each.candidate_value)
    results = [result for name in ledger.benchmarks for cell in cells for result in _results(judge, cell, name)]
    results.sort(key=lambda result: (result.metric in (FIRST_CALL.name, *MEMORY), result.part))
    ran = exercised(judge)
    found = Findings(
        title=session.title,
        command=session.command,
        backend=session.backend,
        machine=ledger.machine,
        started=session.started,
        axes=session.axes,
        compare_axis=session.compare_axis,
        groups=session.groups,
        threshold=session.threshold,
        memory_threshold=session.memory_threshold,
        cells=cells,
        results=tuple(replace(r, value=figures.get((r.cell, r.benchmark, r.metric), r.value)) for r in results),
        comparisons=tuple(comparisons),
        measuring_seconds=ledger.measuring_seconds,
        notes=(
            *session.notes,
            *(ledger.end.notes if ledger.end else ()),
            *_job_notes(ledger),
            *_load_note(ledger),
            *_few_processes(comparisons if session.method >= 3 else [], ran),
        ),
        interrupted=not ledger.finished,
        histories=with_pins([each for each in ledger.answers if isinstance(each, History)], session.threshold),
        blames=tuple(each for each in ledger.answers if isinstance(each, Blame)),
        explanations=tuple(each for each in ledger.answers if isinstance(each, Explanation)),
        exercised=ran,
        overall=tuple(pooled(judge)),
        budget=session.budget,
        skip=session.skip,
    )
    found = with_tests(with_gpu_facts(found, ledger), ledger)
    return accepting(replace(found, effects=measured_effects(found, ledger)), session.accept, session.thresholds)


def _job_notes(ledger: Ledger) -> Iterator[str]:
    yield from dict.fromkeys(note for done in ledger.done.values() for note in done.notes)
    kinds = {", ".join([job.machine["cpu"], *job.machine["gpus"][:1]]) for job in ledger.jobs.values()}
    if len(kinds) > 1:
        yield f"The nodes differ ({'; '.join(sorted(kinds))}), so compare figures only within a row."


def _few_processes(comparisons: Sequence[Comparison], ran: Mapping[str, Sequence[str]] | None) -> Iterator[str]:
    exposed = {name for names in (ran or {}).values() for name in names}
    cleared = [each for each in comparisons if each.decisive and each.not_slower and each.verdict != "faster"]
    cleared = [each for each in cleared if each.basis == "clock" or each.benchmark in exposed]
    if few := [each for each in cleared if each.rounds < SURE_ROUNDS]:
        yield (
            f"A slowdown of only some processes is easy to miss in fewer than {SURE_ROUNDS} rounds, "
            f"which is what {len(few)} of the {len(cleared)} cleared comparisons had."
        )


def _load_note(ledger: Ledger) -> Iterator[str]:
    wall, waited = sum(each.wall for each in ledger.rounds), sum(each.waited for each in ledger.rounds)
    if waited > NOTABLE_WAIT * wall:
        yield f"Other processes held the core for {waited / wall:.0%} of the timed spans. That time is not counted."
    if throttled := ledger.throttled.total():
        yield f"The GPU was throttled in {throttled} turns. They are set aside, with those paired with them."
    if ledger.other_gpu_processes:
        yield f"Other processes were on the GPU while it measured (up to {ledger.other_gpu_processes})."


def _cell(ledger: Ledger, cell: str, axes: dict[str, str]) -> CellState:
    record = ledger.cells.get(cell)
    if record is None:
        return CellState(cell, axes, "skipped", "the run ended before this cell was built")
    trials = [trial for benchmark in ledger.checks if (trial := ledger.trial(cell, benchmark))]
    return CellState(
        id=cell,
        axes=axes,
        status=record.status,
        reason=record.reason,
        loaded=record.loaded | {name: version for trial in trials for name, version in trial.loaded.items()},
        used=tuple(sorted({name for trial in trials for name in trial.used or ()})),
        packages=record.packages,
        notes=record.notes,
        environment=record.environment,
        log=record.log,
        changelogs=record.changelogs,
    )


def _figure(cost: float, metric: Metric) -> float:
    return 1 / cost if metric.higher_is_better else cost


def _results(judge: Judge, cell: CellState, benchmark: str) -> Iterator[Result]:
    ledger = judge.ledger
    check = ledger.check(cell.id, benchmark)
    blank = Result(cell.id, benchmark, TIME.name, "ok", throttled=ledger.throttled[cell.id, benchmark])
    if trial := ledger.trial(cell.id, benchmark):
        blank = replace(blank, items=trial.items, settings=trial.settings, rate_unit=trial.rate_unit)
    if cell.status != "ok":
        yield replace(blank, status=cell.status, reason=cell.reason, log=cell.log)
    elif check and check.status != "ok":
        yield replace(blank, status=check.status, reason=check.reason, log=check.log, unreached=check.reason == NO_TIME)
    elif not check and ledger.session.has_search and not any(cell.id in group for group in ledger.session.groups):
        return  # a search built this cell for another benchmark
    elif not ledger.samples[cell.id, benchmark, TIME.name]:
        throttled = any(name == benchmark for _, name in +ledger.throttled)
        reason = (
            "the GPU was throttled in every turn" if throttled else "the run ended before a round of it was measured"
        )
        yield replace(blank, status="skipped", reason=reason, unreached=True)
    else:
        key = cell.id, benchmark
        for metric in (*ledger.speeds(*key), *ledger.parts(*key), FIRST_CALL, *ledger.memories(*key)):
            numbers = ledger.samples[cell.id, benchmark, metric.name]
            if numbers:
                cost = judge.level(cell.id, benchmark, metric, numbers)
                yield replace(
                    blank,
                    metric=metric.name,
                    value=_figure(cost, metric),
                    unit=metric.unit,
                    higher_is_better=metric.higher_is_better,
                    items=blank.items if metric == TIME else None,
                    part=metric.part,
                )


def _growth(ledger: Ledger, old: str, new: str, benchmark: str) -> Growth | None:
    return find_growth(ledger.courses[old, benchmark], ledger.courses[new, benchmark])


def _comparisons(judge: Judge, old: str, new: str, benchmark: str) -> Iterator[Comparison]:
    ledger = judge.ledger
    output, detail = compared_outputs(ledger, old, new, benchmark)
    shared_notes: list[str] | None = None
    for metric in (*ledger.speeds(new, benchmark), *ledger.parts(new, benchmark), *ledger.memories(new, benchmark)):
        ruling = judge.ruling(old, new, benchmark, metric)
        if ruling is None:
            continue
        judgement, numbers = ruling.judgement, ruling.numbers
        cost = judge.level(old, benchmark, metric, numbers, judgement.estimator)
        latest = ledger.rounds[numbers[-1]]
        if shared_notes is None:
            shared_notes = list(caveats(judge, old, new, benchmark))
        notes = [*filter(None, [ruling.note]), *shared_notes]
        if metric.name == MEMORY[0]:
            notes += mapped_files(ledger, old, new, benchmark)
        if latest.why_processes:
            notes.append(f"The sides were timed one after the other, so the interval is wider: {latest.why_processes}.")
        pairing = judge.pairing(old, new, benchmark, metric)
        found = ruled(pairing, ruling)
        more = rounds_to_settle(found, judgement)
        yield replace(
            found,
            output="unchecked" if metric.part else output,
            baseline_value=_figure(cost, metric),
            candidate_value=_figure(cost * judgement.ratio, metric),
            output_detail=None if metric.part else detail,
            seconds_to_settle=more and seconds_for(more, pairing, ruling),
            notes=tuple(notes),
            nodes=tuple(dict.fromkeys(filter(None, (ledger.rounds[number].place for number in numbers)))),
            growth=_growth(ledger, old, new, benchmark) if metric == TIME else None,
        )
