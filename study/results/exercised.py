"""For each package that changed, the benchmarks that ran its code."""

from bumpbench.study.judge.code import changed_packages
from bumpbench.study.judge.verdicts import Judge
from bumpbench.study.store.records import Trial


def _perhaps(trials: list[Trial], changed: frozenset[str]) -> frozenset[str]:
    """Without a trace, whatever a benchmark loaded may have run. What a command loads is not known."""
    if any(trial.used is None or trial.single or trial.gpu for trial in trials):
        return changed
    return changed & {name for trial in trials for name in trial.used or ()}


def exercised(judge: Judge) -> dict[str, tuple[str, ...]] | None:
    """None where traces cannot tell: there are none, or something besides the Python packages changed too."""
    ledger, found, has_traces = judge.ledger, dict[str, dict[str, None]](), False
    built = {cell for cell, record in ledger.cells.items() if record.status == "ok"}
    for old, new in ((group[0], cell) for group in ledger.session.groups for cell in group[1:]):
        if not {old, new} <= built:
            continue
        if (changed := changed_packages(ledger, old, new)) is None:
            return None
        found |= {package: found.get(package, {}) for package in sorted(changed)}
        for benchmark in ledger.benchmarks:
            if len(trials := ledger.trials((old, new), benchmark)) == 2:
                exposure = judge.exposure(old, new, benchmark)
                has_traces |= exposure is not None
                # Where the speed moved although no changed code was seen to run, the trace has missed something.
                speed = judge.judgement(old, new, benchmark)
                can_tell = exposure and (exposure.packages or not (speed and speed.is_change))
                for package in exposure.packages if exposure and can_tell else _perhaps([*trials.values()], changed):
                    found[package][benchmark] = None
    return {package: tuple(names) for package, names in found.items()} if found and has_traces else None
