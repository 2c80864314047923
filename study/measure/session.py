"""The record that opens each start of a run."""

import datetime
from collections.abc import Sequence

from bumpbench.images.backends.interface import Backend
from bumpbench.images.cache import digest
from bumpbench.study.store.fingerprints import entry_name
from bumpbench.study.store.own_code import own_code
from bumpbench.study.store.records import METHOD, ExecutorName, Session

from .machine import describe_machine
from .state import RunState


def describe_session(
    state: RunState,
    backend: Backend,
    *,
    command: str,
    only: Sequence[str],
    suites: Sequence[str],
    executor: ExecutorName | None,
    has_search: bool,
) -> Session:
    matrix, ledger, fingerprints = state.matrix, state.ledger, state.watch.fingerprints
    rules = matrix.threshold, matrix.thresholds, list(only), *filter(None, [matrix.basis, matrix.skip])
    work = digest([cell.id for cell in matrix.cells], matrix.groups(), fingerprints, rules)
    batch = 0
    if ledger.has_session:
        # A job that is done runs again only once the whole run has finished, or when there is other work for it.
        again = bool(ledger.finished and ledger.end) or ledger.session.work not in (None, work)
        batch = ledger.session.batch + again
    return Session(
        method=ledger.session.method if ledger.has_session else METHOD,
        fresh=not ledger.has_session,
        executor=executor,
        work=work,
        batch=batch,
        title=matrix.title,
        command=command,
        started=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        backend=backend.name,
        machine=describe_machine(backend.gpus()),
        axes=tuple(matrix.axes),
        compare_axis=matrix.compare_axis,
        cells={cell.id: dict(cell.axes) for cell in matrix.cells},
        groups=tuple(matrix.groups()),
        threshold=matrix.threshold,
        memory_threshold=matrix.memory_threshold,
        tolerances={
            entry_name(each): matrix.tolerance if each.tolerance is None else each.tolerance
            for each in matrix.benchmarks
        },
        thresholds=dict(matrix.thresholds),
        entry_thresholds={entry_name(each): each.threshold for each in matrix.benchmarks if each.threshold},
        accept=dict(matrix.accept),
        basis=matrix.basis,
        budget=matrix.budget and float(matrix.budget),
        skip=matrix.skip,
        fingerprints=fingerprints,
        code=own_code(matrix),
        suites=tuple(suites),
        has_default_threshold=bool(suites) and not matrix.has_threshold,
        notes=matrix.notes,
        has_search=has_search,
    )
