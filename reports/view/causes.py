"""The answers of `bisect`, `blame` and `explain`, in words and tables."""

from collections.abc import Iterator, Sequence

from bumpbench.reports.charts import flame_graph, history_chart
from bumpbench.study.answers import Blame, Culprit, Explanation, Function, History, Level, Step
from bumpbench.study.model import Findings
from bumpbench.study.store.folder import safe_name

from .blocks import Block, Entry, Picture, Table, verdict_entry
from .figures import ABSENT, Scale, counted, interval, listed, percent, scale_for, size, times, titled, with_unit
from .kernels import kernel_parts, kernel_sentence

BAR = 24
GAINERS, LOSERS, RECOUNTED = 8, 3, 6


def blocks(findings: Findings) -> list[Block]:
    return [
        *(_history(each, findings.threshold) for each in findings.histories),
        *map(_blame, findings.blames),
        *(_explanation(each, findings) for each in findings.explanations),
    ]


def _title(answer: History | Blame) -> str:
    where = f" ({answer.candidate})" if isinstance(answer, Blame) and answer.candidate != "new" else ""
    return titled(answer.benchmark, answer.metric, " ") + where


def _where(step: Step) -> str:
    if step.between:
        return f"one of {step.package} {step.between[0]} to {step.after}"
    return f"{step.package} {step.after}"


def _step_words(step: Step, on: str) -> str:
    if on == "output":
        return f"the output changes in {_where(step)}"
    words = f"{size(step.cost_ratio)} in {_where(step)}"
    if step.output == "differs":
        words += ", with another output"
    mended = step.fixed_in or step.partly_fixed_in
    return f"{words} ({'fixed' if step.fixed_in else 'partly fixed'} in {mended})" if mended else words


def _history_sentence(history: History, threshold: float) -> str:
    mends = {step.fixed_in or step.partly_fixed_in for step in history.steps}
    found = [_step_words(step, history.on) for step in history.steps if step.after not in mends]
    found += [f"a drift to {size(each.cost_ratio)} from {each.before} to {each.after}" for each in history.drifts]
    if history.problem:
        found.append(history.problem)
    elif not found:
        what = "in the output" if history.on == "output" else f"beyond {100 * threshold:g}%"
        found.append(
            f"no change {what} from {history.package} {history.levels[0].release} to {history.levels[-1].release}"
        )
    advice = f" Pin {history.package}=={history.pin}." if history.pin else ""
    return f"{_title(history)}: {'; '.join(found)}.{advice}"


def _release(level: Level) -> str:
    return f"{level.release} (yanked)" if level.yanked else level.release


def _bar(share: float) -> Entry:
    return Entry("█" * max(1, round(BAR * share)), "bar")


def _history_parts(history: History) -> Iterator[str | Table | Picture]:
    rows = [
        [
            *(step.before, step.after, times(step.cost_ratio), interval(step.low, step.high)),
            verdict_entry(step.verdict, step.output, "drift" if step in history.drifts else ""),
            "; ".join(
                f"{listed(names)} {words}"
                for names, words in ((step.between, "could not be measured"), (step.moved_too, "moved too"))
                if names
            ),
        ]
        for step in (*history.steps, *history.drifts)
    ]
    if rows:
        yield "Each change comes from a fresh comparison of its two releases."
        yield Table(["before", "after", "cost", "interval", "verdict", "note"], rows, (2, 3))
    ratios = [level.cost_ratio for level in history.levels if level.cost_ratio]
    if len(ratios) > 1:
        caption = f"Cost of {_title(history)} by {history.package} release, against the first"
        yield f"{caption}. These figures are from the search's few rounds, and have no interval."
        yield Picture(f"charts/{safe_name(_title(history))}.svg", caption, history_chart(history, caption))
    rows = [
        [
            _release(level),
            times(level.cost_ratio) if level.cost_ratio else ABSENT,
            _bar(level.cost_ratio / max(ratios)) if level.cost_ratio else level.reason or "",
        ]
        for level in history.levels
        if level.cost_ratio or level.reason
    ]
    yield Table([history.package, "cost", ""], rows, (1,))
    unmeasured = [_release(level) for level in history.levels if not (level.cost_ratio or level.reason)]
    if unmeasured:
        hint = "" if history.problem else " A change that comes and goes among them needs --all."
        yield f"Not measured: {', '.join(unmeasured)}.{hint}"


def _history(history: History, threshold: float) -> Block:
    title = f"{_title(history)}: {history.package} by release"
    return Block(title, _history_sentence(history, threshold), list(_history_parts(history)))


def _moves(culprit: Culprit) -> str:
    moves = [
        f"{name} {old} → {new}" if old and new else f"{name} {old or new} {'added' if new else 'removed'}"
        for name, (old, new) in culprit.changes.items()
    ]
    if len(moves) == 1:
        return moves[0]
    return f"{listed(moves)} ({'they can only move together' if culprit.bound else 'slow only together'})"


def _fix_words(blame: Blame) -> Iterator[str]:
    if not (fix := blame.fix):
        return
    pins = listed(fix.pins, len(fix.pins))
    if fix.low is None:
        yield f"With {pins}, NEW is OLD again: nothing else changed."
    else:
        yield (
            f"NEW with {pins} costs {times(fix.cost_ratio)} as much as OLD "
            f"({interval(fix.low, fix.high)}, {fix.verdict}). "
            f"That leaves {blame.unexplained:.0%} of the slowdown unexplained."
        )


def _blame(blame: Blame) -> Block:
    causes = [
        _moves(each) + (f", first in {listed([_where(step) for step in each.steps])}" if each.steps else "")
        for each in blame.culprits
    ]
    sentence = f"{_title(blame)} is {size(blame.cost_ratio)}"
    sentence += f" because of {'; and of '.join(causes)}" if causes else ""
    sentence += f"; {blame.problem}." if blame.problem else "."
    if blame.fix:
        left = f", which leaves {percent(blame.fix.cost_ratio)}" if blame.fix.verdict == "slower" else ""
        sentence += f" Pin {listed(blame.fix.pins)}{left}."
    rows = [
        [
            _moves(each) + (f", for which {listed(each.brings)} had to move too" if each.brings else ""),
            "; ".join(f"{step.package} {step.before} → {step.after}" for step in each.steps) or ABSENT,
            *(times(each.cost_ratio), interval(each.low, each.high), f"{each.share:.0%}"),
        ]
        for each in blame.culprits
    ]
    opening = (
        f"The sides differ by {counted(len(blame.changed), 'change')}. A culprit is slower when OLD is given it alone."
    )
    table = Table(["culprit", "release", "cost", "interval", "share"], rows, (2, 3, 4))
    parts: list[str | Table] = [opening, table, *_fix_words(blame)] if rows else [f"No culprit: {blame.problem}."]
    return Block(f"{_title(blame)}: culprits", sentence, parts)


def _count(calls: float) -> str:
    return f"{calls:,.0f}" if calls >= 10 or calls == int(calls) else f"{calls:.2g}"


def _calls(function: Function) -> str:
    return " → ".join(dict.fromkeys(map(_count, function.calls)))


def function_table(functions: Sequence[Function]) -> Table:
    """The functions that gained the most time, and a few that lost time."""
    most = max((abs(each.gain) for each in functions), default=0) or 1
    notable = [each for each in functions if abs(each.gain) > most / 200]
    gainers = [each for each in notable if each.gain > 0]
    losers = [each for each in notable if each.gain < 0]
    shown = gainers[:GAINERS] + losers[-LOSERS:]
    scale: Scale = scale_for("s", [most])

    def figure(seconds: float, sign: str = "") -> str:
        return f"{seconds / scale.size:{sign},.{2 if most / scale.size < 100 else 0}f}".replace("-", "−")

    rows = [
        [
            each.name,
            figure(each.gain, "+"),
            *map(figure, each.own[::-1]),
            figure(each.total[1] - each.total[0], "+"),
            _calls(each),
        ]
        for each in shown
    ]
    return Table(["function", f"gained ({scale.unit})", "new", "old", "with callees", "calls"], rows, range(1, 6))


def _device_words(benchmark: str, findings: Findings) -> Iterator[str]:
    ends = {each.metric: each for each in findings.comparisons if each.benchmark == benchmark}
    if {"time", "host_time"} <= ends.keys():
        whole, host = (ends[metric].candidate_value - ends[metric].baseline_value for metric in ("time", "host_time"))
        shown = [f"{'−' if each < 0 else '+'}{with_unit(abs(each) or 1e-12, 's')}" for each in (host, whole - host)]
        yield "In the timed rounds, the host's time changed by {}, and the wait for the device by {}.".format(*shown)


def _explanation(explanation: Explanation, findings: Findings) -> Block:
    name = explanation.benchmark
    if explanation.problem:
        return Block(f"{name}: functions", f"{name} has no profile: {explanation.problem}.", [])
    functions, caption = explanation.functions, f"Differential flame graph of {name}: red gained time, and blue lost it"
    parts: list[str | Table | Picture] = [
        *_device_words(name, findings),
        *kernel_parts(explanation.gpu_work),
        "Each function's own time in one call of the benchmark, under the profiler, which makes short functions look "
        "slower. Operators, NumPy's ufuncs and Cython functions count as their caller's.",
        function_table(functions),
    ]
    recounted = [each for each in functions if abs(each.calls[1] - each.calls[0]) >= max(1, min(each.calls) / 100)]
    if recounted := sorted(recounted, key=lambda each: -abs(each.calls[1] - each.calls[0]))[:RECOUNTED]:
        parts.append(Table(["most changed in calls", "calls"], [[each.name, _calls(each)] for each in recounted], (1,)))
    parts.append(f"{caption}.")
    parts.append(Picture(f"explain/{safe_name(name)}/flame.svg", caption, flame_graph(explanation.stacks, caption)))
    if differing := [
        [key, new or ABSENT, old or ABSENT] for key, (old, new) in explanation.settings.items() if old != new
    ]:
        parts.append(Table(["library or setting", "new", "old"], differing))
    if alike := [f"{key} {old}" for key, (old, new) in explanation.settings.items() if old == new]:
        parts.append(f"The same on both sides: {'; '.join(alike)}.")
    parts.append(f"explain/{safe_name(name)}/ holds a reproducer, and issue.md for the upstream tracker.")
    verdict = next(
        (each.verdict for each in findings.comparisons if (each.benchmark, each.metric) == (name, "time")), ""
    )
    sentence = ""
    if functions and verdict == "slower":
        sentence = f"In {name}, {functions[0].name} gained the most time."
    elif functions and verdict == "faster":
        sentence = f"In {name}, {functions[-1].name} lost the most time."
    return Block(f"{name}: functions", kernel_sentence(name, explanation.gpu_work, verdict) or sentence, parts)
