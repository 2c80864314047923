"""A history, in words and tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bumpbench.matrix.development_tools import is_development_tool
from bumpbench.study.watch.model import Event, Finding, Night, open_findings
from bumpbench.study.watch.trends import Advice, Trend, advice

from .blocks import Entry, Table, verdict_entry
from .figures import ABSENT, counted, interval, listed, size, times, titled

SHOWN = 4
LONGEST_DETAIL = 200
RECENT_EVENTS, RECENT_NIGHTS = 50, 10
TROUBLES = {"slower": "slowdown", "output": "changed output", "broken": "failure", "leak": "leak", "memory": "rise"}


def name_of(subject: Finding | Trend) -> str:
    name = titled(subject.benchmark, subject.metric or "time", " ")
    return f"{name} ({subject.row})" if subject.row else name


def _releases(releases: Mapping[str, str], certain: bool = True) -> str:
    names = listed([f"{name} {version}" for name, version in releases.items()]) or "the newest versions"
    return names if certain or len(releases) < 2 else f"one of {names}"


def _in_row(finding: Finding) -> str:
    return f" for {finding.row}" if finding.row else ""


def finding_words(finding: Finding) -> str:
    releases, detail = _releases(finding.releases, finding.certain), (finding.detail or "").rstrip(".")
    why = f" ({detail[:LONGEST_DETAIL]}{'…' if len(detail) > LONGEST_DETAIL else ''})" if detail else ""
    if finding.kind in ("slower", "memory"):
        return f"{name_of(finding)} is {size(finding.ratio or 1, finding.metric)} since {releases}"
    if finding.kind == "overall":
        return f"the benchmarks together are {size(finding.ratio or 1)}{_in_row(finding)} since {releases}"
    if finding.kind == "leak":
        return f"{name_of(finding)} leaks memory since {releases}"
    if finding.kind == "output":
        return f"{name_of(finding)} gives another output with {releases}{why}"
    if finding.benchmark:
        return f"{name_of(finding)} fails with {releases}{why}"
    return f"{releases} cannot be installed{_in_row(finding)}{why}"


def event_words(event: Event) -> str:
    finding = event.finding
    if event.what == "grew":
        added = f"{size(event.ratio or 1)} again with {_releases(event.releases, finding.certain)}"
        return f"{name_of(finding)} is {added}, and now {size(finding.ratio or 1)} than the pinned versions"
    if event.what == "new":
        return finding_words(finding)
    releases = _releases(finding.releases, finding.certain)
    if finding.kind == "overall":
        subject = f"the slowdown of the benchmarks together{_in_row(finding)} from {releases}"
    elif finding.benchmark:
        subject = f"the {TROUBLES[finding.kind]} of {name_of(finding)} from {releases}"
    else:
        subject = f"the failure to install {releases}"
    if event.what == "closed":
        return f"{subject}, because {event.detail}"
    return f"{subject} is gone with {_releases(event.releases)}"


def _some(opening: str, sentences: Sequence[str]) -> Iterator[str]:
    if sentences:
        more = [f"and {len(sentences) - SHOWN} more"] if len(sentences) > SHOWN else []
        yield f"{opening}: {'; '.join([*sentences[:SHOWN], *more])}."


def _calm(night: Night) -> str:
    if night.repeats:
        return "Nothing has changed since the last night, so nothing was measured."
    if not (night.points or night.problems or night.unexercised):
        return "The newest versions are the pinned ones, so nothing was measured."
    undecided = sum(point.verdict == "inconclusive" for point in night.points)
    counts = counted(len(night.points), "comparison") + (f", {undecided} inconclusive" if undecided else "")
    return f"Nothing new in {counts}." if night.points else ""


def news(night: Night) -> Iterator[str]:
    events = sorted(night.events, key=lambda event: -(event.finding.ratio or 1))
    for what, opening in (("new", "New"), ("grew", "Worse"), ("fixed", "Fixed"), ("closed", "No longer listed")):
        yield from _some(opening, [event_words(event) for event in events if event.what == what])


def _open_now(nights: Sequence[Night]) -> Iterator[Finding]:
    """A slowdown has the figures of the last night that showed it, since it may have been partly mended."""
    for finding in open_findings(nights).values():
        slower = (point for night in reversed(nights) for point in night.points if point.verdict == "slower")
        own = (p for p in slower if ("slower", p.row, p.benchmark, p.metric) == finding.key)
        last = next(own, None) if finding.kind == "slower" else None
        yield replace(finding, ratio=last.ratio, low=last.low, high=last.high) if last else finding


def _unexercised(nights: Sequence[Night]) -> tuple[str, ...]:
    return next((night.unexercised for night in reversed(nights) if not night.repeats), ())


def conclusion(nights: Sequence[Night]) -> str:
    night = nights[-1]
    raised = {event.finding.key for event in night.events}
    known = [each for each in _open_now(nights) if each.key not in raised]
    sentences = [*news(night), "" if any(event.is_alert for event in night.events) else _calm(night)]
    if names := _unexercised(nights):
        sentences.append(f"Not exercised: {listed(sorted(names, key=is_development_tool), SHOWN)}.")
    sentences += _some("Not judged", night.problems)
    sentences += _some("Cannot tell", night.unbounded)
    sentences += _some("Known", [f"{finding_words(each)} (raised on {each.since})" for each in known])
    return " ".join(filter(None, sentences))


def findings_table(nights: Sequence[Night]) -> Table:
    rows = [
        [each.since, Entry(finding_words(each), "slower"), interval(each.low, each.high)] for each in _open_now(nights)
    ]
    return Table(["raised", "finding", "interval"], rows, (2,))


def events_table(nights: Sequence[Night]) -> Table:
    rows = [[night.day, event.what, event_words(event)] for night in nights for event in night.events]
    return Table(["night", "event", ""], rows[::-1][:RECENT_EVENTS])


def _evidence(each: Advice, unexercised: Sequence[str]) -> str:
    if each.package in unexercised and each.safe != each.newest:
        return "not exercised: no benchmark runs the newest release"
    if each.night is None:
        return "no newer release has been cleared" if each.pinned else "it is not among the pinned packages"
    points = [point for point in each.night.points if point.row == each.row]
    clear = sum(point.rules_out_slowdown for point in points)
    count = sum(point.accepted for point in points)
    rest = f", and accepted in {count}" if count else ""
    if highs := [p.high for p in points if p.high and p.verdict == "inconclusive" and not p.rules_out_slowdown]:
        rest += f"; the inconclusive cost at most {times(max(highs))}"
    return f"{each.night.day}: a slowdown was ruled out in {clear} of {counted(len(points), 'comparison')}{rest}"


def advice_table(nights: Sequence[Night]) -> Table:
    rows = [
        [
            f"{each.package} ({each.row})" if each.row else each.package,
            *(version or ABSENT for version in (each.pinned, each.newest, each.safe)),
            _evidence(each, _unexercised(nights)),
        ]
        for each in sorted(advice(nights), key=lambda each: each.safe == each.newest)
    ]
    return Table(["package", "pinned", "newest", "newest safe", "evidence"], rows)


def creep_words(trend: Trend) -> str:
    creep = trend.creep
    return f"creep: {size(creep.ratio)} from {creep.first} to {creep.last}, in small steps" if creep else ""


def nights_table(trend: Trend) -> Table:
    """The last nights, and every earlier one on which the verdict changed."""
    rows, verdict = [], None
    for place, (night, point, mark) in enumerate(trend.entries):
        is_turn = point.verdict not in (verdict, "inconclusive")
        verdict = point.verdict if is_turn else verdict
        if is_turn or place >= len(trend.entries) - RECENT_NIGHTS:
            changes = "; ".join(filter(None, (listed(mark.releases), mark.restart)))
            figures = times(point.ratio), interval(point.low, point.high), verdict_entry(point.verdict, point.output)
            rows.append([night.day, *figures, changes, night.machine])
    return Table(
        ["night", "cost", "interval", "verdict", "new that night", "machine"], rows[::-1][:RECENT_EVENTS], (1, 2)
    )
