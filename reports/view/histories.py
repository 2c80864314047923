"""The answer of `bisect`, in words and tables."""

from collections.abc import Iterator

from bumpbench.study.answers import Blame, History, Level, Step
from bumpbench.study.model import Findings
from bumpbench.study.store.folder import safe_name

from .blocks import Block, Entry, Part, Picture, Table, verdict_entry
from .charts import history_chart
from .commits import commit_parts, commit_words, lead_words, rest_words, tracker_text
from .figures import ABSENT, interval, listed, size, times, titled

BAR = 24


def title_of(answer: History | Blame) -> str:
    where = f" ({answer.candidate})" if isinstance(answer, Blame) and answer.candidate != "new" else ""
    return titled(answer.benchmark, answer.metric, " ") + where


def where_of(step: Step) -> str:
    if step.commit:
        return commit_words(step) if step.between else f"{step.package} {commit_words(step)}"
    if step.between:
        return f"one of {step.package} {step.between[0]} to {step.after}"
    return f"{step.package} {step.after}"


def _step_words(step: Step, on: str) -> str:
    if on == "output":
        return f"the output changes in {where_of(step)}"
    words = f"{size(step.cost_ratio, step.metric)} in {where_of(step)}"
    if step.output == "differs":
        words += ", with another output"
    mended = step.fixed_in or step.partly_fixed_in
    return f"{words} ({'fixed' if step.fixed_in else 'partly fixed'} in {mended})" if mended else words


def _history_sentence(history: History, threshold: float) -> str:
    mends = {step.fixed_in or step.partly_fixed_in for step in history.steps}
    found = [_step_words(step, history.on) for step in history.steps if step.after not in mends]
    found += [
        f"a drift to {size(each.cost_ratio, each.metric)} from {each.before} to {each.after}" for each in history.drifts
    ]
    found += rest_words(history, threshold)
    if history.on_branch and found:
        found.append("that is on FIRST's own branch, and LAST does not have it")
    if history.problem:
        found += [*([lead_words(history.lead)] if history.lead else []), history.problem]
    elif not found:
        what = "in the output" if history.on == "output" else f"beyond {100 * threshold:g}%"
        first, last = (history.levels[end].release[: 10 if history.repository else None] for end in (0, -1))
        found.append(f"no change {what} from {history.package} {first} to {last}")
    advice = f" Pin {history.package}=={history.pin}." if history.pin else ""
    return f"{title_of(history)}: {'; '.join(found)}.{advice}"


def _release(level: Level) -> str:
    return f"{level.release} (yanked)" if level.yanked else level.release


def _bar(share: float) -> Entry:
    return Entry("█" * max(1, round(BAR * share)), "bar")


def _history_parts(history: History) -> Iterator[Part]:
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
        caption = f"Cost of {title_of(history)} by {history.package} release, against the first"
        yield f"{caption}. These figures are from the search's few rounds, and have no interval."
        yield Picture(f"charts/{safe_name(title_of(history))}.svg", caption, history_chart(history, caption))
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


def history_block(history: History, findings: Findings) -> Block:
    sentence = _history_sentence(history, findings.threshold)
    if not history.repository:
        return Block(f"{title_of(history)}: {history.package} by release", sentence, list(_history_parts(history)))
    parts = list(commit_parts(history))
    if history.recipe:
        slower = (step for step in history.steps if step.verdict == "slower" or step.output == "differs")
        parts += [tracker_text(findings, history.recipe, step, history.repository) for step in slower]
    return Block(f"{title_of(history)}: {history.package} by commit", sentence, parts)
