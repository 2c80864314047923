"""The answer of `explain`, in words and tables."""

from collections.abc import Iterator, Sequence

from bumpbench.study.explanations import Allocations, Cause, Explanation, Function, Starts
from bumpbench.study.model import Findings
from bumpbench.study.results.gate import looks_much_slower
from bumpbench.study.store.folder import safe_name

from .blocks import Block, Listing, Part, Picture, Table
from .charts import flame_graph
from .figures import ABSENT, Scale, listed, scale_for, with_unit
from .kernels import kernel_parts, kernel_sentence, short_name
from .kinds import accumulation_sentence, build_parts, place, slowdown_sentences, subject
from .spent import functions_of, name_of, spent_parts

GAINERS, LOSERS, RECOUNTED = 8, 3, 6
LONGEST_DIFF = 80
MISSING = {
    "py-spy": "Native frames are not seen",
    "perf": "Threads and processes that run no Python are not seen",
}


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


def _what_changed(cause: Cause) -> str:
    if cause.how == "called_more" and cause.calls:
        return "is called {} times in place of {}".format(*map(_count, reversed(cause.calls)))
    if cause.how == "new" and not cause.site.native:
        is_written = "\n@@\n+" in (diff := cause.diffs.get(cause.site.name, "")) and "\n " not in diff
        return "is new" if is_written else "is new in these calls"
    return "waits longer" if cause.waits else "got slower"


def _via(cause: Cause) -> str:
    """The last edited Python function on the way there, or else the last; and the native one that it enters."""
    if cause.site.module:
        return ""
    if cause.path and not cause.site.native:
        names = [short_name(name) for name in cause.path]
        return f", reached through {' → '.join(names if len(names) < 4 else [names[0], '…', *names[-2:]])},"
    python = [each for each in cause.callers if not each.native]
    python = ([each for each in python if each.name in cause.diffs] or python)[-1:]
    native = [each for each in cause.callers if each.native and each.package == cause.site.package][-1:]
    return f", below {listed([short_name(each.name) for each in (*python, *native)])}," if python or native else ""


def _starts_words(starts: Starts) -> str:
    noun = {"thread": "threads", "process": "processes"}[starts.what]
    by = f", in {place(starts.by)} through {starts.through}" if starts.by else ""
    return f"A call now starts {_count(starts.count[1])} {noun} in place of {_count(starts.count[0])}{by}."


def _time_sentences(explanation: Explanation) -> Iterator[str]:
    if (cause := explanation.cause) and cause.changed:
        found = f"{place(cause.site)}{_via(cause)} {_what_changed(cause)}"
        yield f"In {subject(explanation)}, {found}; that is {cause.share:.0%} of the slowdown."
        for top in (each for each in explanation.spent[:1] if each.changed and cause.share < 0.5):
            yield f"In all, {top.owner} takes {with_unit(top.gain, 's', 2)} more."
        if cause.repeats:
            site, old, new = cause.repeats
            yield f"So your {place(site)} runs {_count(new)} times in place of {_count(old)}."
    yield from slowdown_sentences(explanation)
    yield from map(_starts_words, explanation.starts)


def _memory_sentences(name: str, memory: Allocations) -> Iterator[str]:
    where = f"the start of a call of {name}" if memory.is_partial else name
    if site := memory.cause:
        found = f"{site.share:.0%} of the added memory is allocated in {place(site.site)}{_via(site).rstrip(',')}"
        yield f"In {where}, {found}."
    elif memory.holders:
        yield f"In {where}, the added memory is allocated outside the changed packages."
    if memory.holders:
        names = listed([short_name(each) for each in memory.holders], 3)
        yield f"It is likely kept alive by {'one of ' * (len(memory.holders) > 1)}{names}, which the benchmark calls."


def cause_sentence(explanation: Explanation, is_slower: bool = True) -> str:
    """Empty if the profile explains nothing."""
    name, grown = explanation.benchmark, explanation.accumulation
    sentences = [accumulation_sentence(name, grown, explanation.is_suite)] if grown else []
    sentences += _time_sentences(explanation) if is_slower else ()
    sentences += _memory_sentences(name, explanation.allocations) if explanation.allocations else ()
    return " ".join(filter(None, sentences))


def _unasked(explanation: Explanation) -> str:
    kinds = listed(explanation.unasked, 6) if explanation.unasked else ""
    return kinds and f"The budget left no time to look at {kinds} in {explanation.benchmark}."


def _unexplained(explanation: Explanation) -> str:
    lead, top = explanation.cause, next((each for each in explanation.spent[:1] if each.gain > 0), None)
    opening = f"No one function of a changed package explains the slowdown of {subject(explanation)}."
    if top and (top.changed or not lead):
        rise = f"{opening} The largest rise, {with_unit(top.gain, 's', 2)}, is in {name_of(top)}"
        return f"{rise}, from {functions_of(top)}." if top.functions else f"{rise}."
    hint = f" {place(lead.site)} gained {lead.share:.0%} of it, but its package did not change." if lead else ""
    return opening + hint


def cause_parts(explanation: Explanation) -> Iterator[Part]:
    allocations = explanation.allocations
    if sentence := cause_sentence(explanation):
        yield sentence
    yield from spent_parts(explanation.spent)
    yield from build_parts(explanation.builds)
    for cause in filter(None, (explanation.cause, allocations.cause if allocations else None)):
        rows = [[short_name(each.name), each.file, str(each.line or "")] for each in (*cause.callers, cause.site)]
        if cause.callers:
            yield Table(["the calls that lead there", "file", "line"], rows, (2,))
        for function, diff in cause.diffs.items():
            lines = diff.splitlines()
            more = [f"… and {len(lines) - LONGEST_DIFF} more lines"] if len(lines) > LONGEST_DIFF else []
            yield Listing(f"How {function} changed", "\n".join([*lines[:LONGEST_DIFF], *more]), "diff")


def _profile_parts(explanation: Explanation, folder: str) -> Iterator[Part]:
    functions, name = explanation.functions, explanation.benchmark
    if functions and not (explanation.is_searched and explanation.spent):
        yield (
            "Each function's own time in one call of the benchmark, under the profiler, which makes short functions "
            "look slower. Operators, NumPy's ufuncs and Cython functions count as their caller's."
        )
        yield function_table(functions)
    recounted = [each for each in functions if abs(each.calls[1] - each.calls[0]) >= max(1, min(each.calls) / 100)]
    if recounted := sorted(recounted, key=lambda each: -abs(each.calls[1] - each.calls[0]))[:RECOUNTED]:
        yield Table(["most changed in calls", "calls"], [[each.name, _calls(each)] for each in recounted], (1,))
    yield from filter(None, [_unasked(explanation)])
    for profiler, why in explanation.unavailable.items():
        yield f"{MISSING.get(profiler, 'Less is seen')}, because {profiler} cannot be used: {why.rstrip('.')}."
    if explanation.stacks:
        source = f", from {listed(explanation.profilers)}" if explanation.profilers else ""
        caption = f"Differential flame graph of {name}{source}: red gained time, and blue lost it"
        yield from (f"{caption}.", Picture(f"{folder}/flame.svg", caption, flame_graph(explanation.stacks, caption)))
    if (memory := explanation.allocations) and memory.stacks:
        caption = f"Where the memory of {name} was allocated, from memray: red gained, and blue lost"
        yield from (f"{caption}.", Picture(f"{folder}/memory.svg", caption, flame_graph(memory.stacks, caption, "B")))


def _sentence(explanation: Explanation, findings: Findings) -> str:
    name, functions, memory = explanation.benchmark, explanation.functions, explanation.allocations
    key = name, "time", explanation.baseline, explanation.candidate
    own = (each for each in findings.comparisons if (each.benchmark, each.metric, each.baseline, each.candidate) == key)
    timed = next(own, None)
    verdict = timed.verdict if timed else ""
    if on_gpu := kernel_sentence(name, explanation.gpu_work, verdict):
        return on_gpu
    if functions and verdict == "faster" and not explanation.accumulation:
        return f"In {name}, {functions[-1].name} lost the most time."
    if not explanation.profilers:
        return f"In {name}, {functions[0].name} gained the most time." if functions and verdict == "slower" else ""
    is_slower = verdict == "slower" or bool(timed and looks_much_slower(timed))
    sentences = [cause_sentence(explanation, is_slower or any(each.verdict == "slower" for each in findings.overall))]
    if explanation.unasked and not sentences[0]:
        sentences.append(_unasked(explanation))
    elif verdict == "slower" and not (explanation.has_other_cause or (explanation.cause and explanation.cause.changed)):
        sentences.append(_unasked(explanation) or _unexplained(explanation))
    more = [each for each in findings.comparisons if (each.benchmark, each.metric) == (name, "peak_memory")]
    grown = explanation.accumulation
    has_grown = grown or any(each.verdict == "slower" for each in more)
    if memory and has_grown and not (memory.cause or memory.holders or (grown and (grown.kept or grown.containers))):
        sentences.append(f"The added memory of {name} has no site: {memory.problem or 'memray does not explain it'}.")
    return " ".join(filter(None, sentences))


def explanation_block(explanation: Explanation, findings: Findings) -> Block:
    name, is_searched = explanation.benchmark, explanation.is_searched or bool(findings.blames)
    if explanation.problem:
        return Block(f"{name}: functions", f"{name} has no profile: {explanation.problem}.", [])
    folder = f"explain/{safe_name(name)}" + (f"/{safe_name(explanation.candidate)}" if is_searched else "")
    parts: list[Part] = [
        *cause_parts(explanation),
        *_device_words(name, findings),
        *kernel_parts(explanation.gpu_work),
        *_profile_parts(explanation, folder),
    ]
    if differing := [
        [key, new or ABSENT, old or ABSENT] for key, (old, new) in explanation.settings.items() if old != new
    ]:
        parts.append(Table(["library or setting", "new", "old"], differing))
    if alike := [f"{key} {old}" for key, (old, new) in explanation.settings.items() if old == new]:
        parts.append(f"The same on both sides: {'; '.join(alike)}.")
    if not is_searched:
        parts.append(f"{folder}/ holds a reproducer, and issue.md for the upstream tracker.")
    return Block(f"{name}: functions", _sentence(explanation, findings), parts)
