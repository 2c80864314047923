"""Keeps the labels of GPU results true: where the work ran, with which libraries, and what a device's time is."""

import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bumpbench.matrix.cuda.stack import agree
from bumpbench.study.model import TIME, CellState, Comparison, Findings, Result, differing
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.store.records import Trial

# The device can idle only while the host is still launching. Up to this share of a call, that is neglected.
NEGLIGIBLE = 0.1
# The sides' mean clocks are mentioned if they differ by more than this share.
NOTABLE_CLOCK = 0.02
# A side has no work on the GPU after its calls return if it waits for less than this share of their time.
NO_WAIT = 0.02
# Matches AXIS=VALUE where a variable's name or a whole value names a device.
NAMES_A_DEVICE = re.compile(r"env\.\w*(device|backend|platform|gpu)|[=+](cpu|gpu|cuda|numpy|cupy)(,|$)", re.IGNORECASE)
FELL_BACK = "it ran on the CPU, and {} on the GPU. If that is meant, vary `param.device`"


def with_gpu_facts(found: Findings, ledger: Ledger) -> Findings:
    if not any(trial.effective for cell in found.cells for trial in _trials(ledger, cell.id)):
        return found
    fallen = dict(_fallen_back(found, ledger))
    gapless = gapless_benchmarks(found.results)

    def metric(each: Result | Comparison) -> str:
        return "device_time" if each.metric == "device_span" and each.benchmark in gapless else each.metric

    results = []
    for result in found.results:
        reason = fallen.get((result.cell, result.benchmark))
        if not reason:
            results.append(replace(result, metric=metric(result)))
        elif result.metric == TIME.name:
            results.append(replace(result, status="mismatch", reason=reason, value=None))
    comparisons = tuple(
        replace(each, metric=metric(each), notes=(*each.notes, *_pair_notes(each, ledger)))
        for each in found.comparisons
        if (each.baseline, each.benchmark) not in fallen and (each.candidate, each.benchmark) not in fallen
    )
    cells = tuple(replace(cell, notes=(*cell.notes, *_cell_notes(cell, ledger))) for cell in found.cells)
    notes = (*found.notes, *_state_note(ledger))
    return replace(found, cells=cells, results=tuple(results), comparisons=comparisons, notes=notes)


def _trials(ledger: Ledger, cell: str) -> list[Trial]:
    return [trial for benchmark in ledger.checks if (trial := ledger.trial(cell, benchmark))]


def _is_meant(found: Findings, ledger: Ledger, cells: Sequence[str], built_in: bool) -> bool:
    """Whether the cells' own labels say that they run on different devices."""
    one, other = (ledger.cells[cell].definition for cell in cells)
    params = differing(one["params"], other["params"])
    if "device" in params or (params and not built_in):  # a user's benchmark may read any parameter as a device
        return True
    axes = [cell.axes for cell in found.cells if cell.id in cells]
    words = [f"{axis}={each.get(axis)}" for axis in differing(*axes) for each in axes]
    builds = [version for cell in cells for version in ledger.cells[cell].definition["pins"].values()]
    return any(map(NAMES_A_DEVICE.search, words)) or any(version.endswith("+cpu") for version in builds)


def _waited_share(ledger: Ledger, cell: str, benchmark: str) -> float | None:
    """How much of its time the GPU still worked after the calls had returned."""
    whole, host = (ledger.samples.get((cell, benchmark, name), {}) for name in (TIME.name, "host_time"))
    # Round by round, since rounds differ by more than the wait.
    shares = [1 - statistics.median(host[n].values) / statistics.median(whole[n].values) for n in host if n in whole]
    return statistics.median(shares) if shares else None


def _shows_no_work(ledger: Ledger, cell: str, trials: Mapping[str, Trial]) -> bool:
    """Whether it left nothing in the GPU's queue, although the other side did. So does a call that waits itself."""
    shares = {name: _waited_share(ledger, name, trial.benchmark) for name, trial in trials.items()}
    own = shares.pop(cell)
    return own is not None and own < NO_WAIT and any((share or 0) > NEGLIGIBLE for share in shares.values())


def _only_holds(ledger: Ledger, cell: str, trials: Mapping[str, Trial]) -> bool:
    """Whether it opened the GPU and ran on the CPU: only the other side's framework ever had an array there."""
    allocates = any(trial.gpu_memory for trial in trials.values())
    return trials[cell].gpu_memory == 0 and allocates and _shows_no_work(ledger, cell, trials)


def _fallen_back(found: Findings, ledger: Ledger) -> Iterator[tuple[tuple[str, str], str]]:
    """Each cell and benchmark that ran on the CPU beside one on the GPU, with the reason to show."""
    pairs = {(each.baseline, each.candidate, each.benchmark) for each in found.comparisons}
    for *cells, benchmark in sorted(pairs):
        trials = ledger.trials(cells, benchmark)
        on_gpu = [cell for cell, trial in trials.items() if trial.gpu and not _only_holds(ledger, cell, trials)]
        built_in = all("device" in trial.settings for trial in trials.values())
        if len(on_gpu) == 1 and not _is_meant(found, ledger, cells, built_in):
            yield (cells[1 - cells.index(on_gpu[0])], benchmark), FELL_BACK.format(on_gpu[0])


def gapless_benchmarks(results: Sequence[Result]) -> set[str]:
    """The benchmarks whose span between two events is, in every cell, time in which the device worked."""
    seconds = {(each.benchmark, each.cell, each.metric): each.value or 0.0 for each in results}
    spanned, gapped = set(), set()
    for (benchmark, cell, metric), span in seconds.items():
        if metric == "device_span":
            whole, host = (seconds.get((benchmark, cell, name), 0.0) for name in (TIME.name, "host_time"))
            spanned.add(benchmark)
            # A span much shorter than the whole has missed work in another stream.
            if host > NEGLIGIBLE * whole or span < (1 - NEGLIGIBLE) * whole:
                gapped.add(benchmark)
    return spanned - gapped


def _cell_notes(cell: CellState, ledger: Ledger) -> Iterator[str]:
    settings = [trial.effective or {} for trial in _trials(ledger, cell.id)]
    cuda = ledger.cells[cell.id].definition["pins"].get("cuda") if settings else None
    for runtime in dict.fromkeys(str(each["static_runtime"]) for each in settings if "static_runtime" in each):
        if cuda and not agree(runtime, cuda):
            yield (
                f"CuPy runs its own statically linked CUDA runtime, {runtime}. "
                f"cuda {cuda} gives it NVRTC, cuBLAS and the other libraries."
            )
    for libraries in dict.fromkeys(each["host_libraries"] for each in settings if "host_libraries" in each):
        yield f"The host's libraries shadow the installed ones: {libraries}."


def _mean(states: Sequence[Mapping[str, float]], name: str) -> float | None:
    values = [state[name] for state in states if name in state]
    return statistics.fmean(values) if values else None


def _pair_notes(comparison: Comparison, ledger: Ledger) -> Iterator[str]:
    cells, benchmark = (comparison.baseline, comparison.candidate), comparison.benchmark
    by_cell = ledger.trials(cells, benchmark)
    trials = list(by_cell.values())
    for side, cell in zip(("old", "new"), cells, strict=True):
        is_idle = _mean(ledger.gpu_states.get((cell, benchmark), ()), "busy_share") == 0
        if cell in by_cell and by_cell[cell].gpu and (is_idle or _shows_no_work(ledger, cell, by_cell)):
            yield f"The {side} side opened the GPU, but no kernel of it was seen. It may have fallen back to the CPU."
    if len({trial.gpu for trial in trials}) > 1 and not any("device" in trial.settings for trial in trials):
        yield f"Only the {'old' if trials[0].gpu else 'new'} side used the GPU."
    old, new = (_mean(ledger.gpu_states.get((cell, benchmark), ()), "sm_clock_mhz") for cell in cells)
    if old and new and abs(new / old - 1) > NOTABLE_CLOCK:
        yield f"The GPU's clock averaged {old:,.0f} MHz on the old side and {new:,.0f} MHz on the new one."


def _state_note(ledger: Ledger) -> Iterator[str]:
    states = [state for rounds in ledger.gpu_states.values() for state in rounds]
    clocks = [state["sm_clock_mhz"] for state in states if "sm_clock_mhz" in state]
    if not clocks:
        return
    facts = [" to ".join(dict.fromkeys(f"{clock:,.0f}" for clock in (min(clocks), max(clocks)))) + " MHz"]
    if power := max(state.get("power_watts", 0.0) for state in states):
        facts.append(f"up to {power:,.0f} W")
    if capped := _mean(states, "power_capped_share"):
        facts.append(f"at its power cap in {capped:.0%} of the readings")
    yield f"Over the rounds the GPU ran at {', '.join(facts)}."
