"""The answer of `blame`, in words and tables."""

import re
from collections import defaultdict
from collections.abc import Iterator

from bumpbench.study.answers import Blame, Culprit, Fix, Origin
from bumpbench.study.model import COUNTS, Findings

from .blocks import Block, Part, Table
from .commits import commit_parts, commit_words, going_on, lead_words, rest_words, tracker_text
from .explanations import cause_sentence
from .figures import ABSENT, counted, interval, listed, percent, size, times
from .histories import title_of, where_of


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
    pins += f" (and {listed(fix.followers)} going back too)" if fix.followers else ""
    if fix.verdict == "is OLD":
        yield f"With {pins}, the new side runs the same packages as the old."
        return
    basis = f"{interval(fix.low, fix.high)}, {fix.verdict}" if fix.low else "from a few rounds, with no interval"
    yield (
        f"With {pins}, the new side costs {times(fix.cost_ratio)} as much as the old ({basis}). "
        f"That leaves {blame.unexplained:.0%} of the slowdown unexplained."
    )


def _advice(blame: Blame, fix: Fix) -> str:
    removed = {name for each in blame.culprits for name, (_, new) in each.changes.items() if new is None}
    by_verb = defaultdict(list)
    for pin in fix.pins:
        verb = "leave out" if pin.startswith("no ") else "put back" if re.split("[= ]", pin)[0] in removed else "pin"
        by_verb[verb].append(pin.removeprefix("no "))
    words = ", and ".join(f"{verb} {listed(pins)}" for verb, pins in by_verb.items())
    return words[:1].upper() + words[1:]


def _origin_sentence(origin: Origin, threshold: float) -> str:
    found, history = [], origin.commits
    if history:
        found += [f"{size(step.cost_ratio, step.metric)} in {commit_words(step)}" for step in history.steps]
        found += rest_words(history, threshold)
        found += ["that is on the older release's own branch"] if history.on_branch and found else []
        found += [lead_words(history.lead)] if history.lead else []
    found += filter(None, [history.problem if history else origin.problem])
    return f"Within {origin.step.package} {origin.step.after}: {'; '.join(found)}."


def _origin_parts(origin: Origin, findings: Findings) -> Iterator[Part]:
    history, key = origin.commits, (origin.step.benchmark, origin.profiled)
    cause = next(
        (cause_sentence(each) for each in findings.explanations if (each.benchmark, each.candidate) == key), ""
    )
    if history:
        yield from commit_parts(history)
    if history and history.steps and not history.on_branch:
        step = max(history.steps, key=lambda step: step.cost_ratio)
        yield tracker_text(findings, origin.recipe, step, history.repository, origin.step, cause)
    elif origin.step.package != "python":
        yield tracker_text(findings, origin.recipe, origin.step, None, cause=cause)


def _slowdown(blame: Blame, findings: Findings) -> str:
    key = blame.benchmark, blame.metric, blame.candidate
    for each in findings.comparisons if blame.metric in COUNTS else ():
        if (each.benchmark, each.metric, each.candidate) == key:
            counts = f"{each.candidate_value:,.0f} {each.metric} in place of {each.baseline_value:,.0f}"
            return f"{each.benchmark} makes {counts}"
    return f"{title_of(blame)} is {size(blame.cost_ratio, blame.metric)}"


def blame_block(blame: Blame, findings: Findings) -> Block:
    causes = [
        _moves(each) + (f", first in {listed([where_of(step) for step in each.steps])}" if each.steps else "")
        for each in blame.culprits
    ]
    sentence = _slowdown(blame, findings)
    sentence += f" because of {'; and of '.join(causes)}" if causes else ""
    if blame.problem and blame.suspects and not causes:
        sentence += f"; {listed(blame.suspects)} looked slow without the other changes"
    if blame.problem and blame.lead:
        sentence += f"; {lead_words(blame.lead)}"
    sentence += f"; {blame.problem}." if blame.problem else "."
    sentence += "".join(f" {_origin_sentence(origin, findings.threshold)}" for origin in blame.origins)
    if blame.fix:
        left = f", which leaves {percent(blame.fix.cost_ratio)}" if blame.fix.verdict == "slower" else ""
        sentence += f" {_advice(blame, blame.fix)}{left}."
    rows = [
        [
            _moves(each) + (f", for which {listed(each.brings)} had to move too" if each.brings else ""),
            "; ".join(f"{step.package} {step.before} → {step.after}" for step in each.steps) or ABSENT,
            *(times(each.cost_ratio), interval(each.low, each.high), f"{each.share:.0%}"),
        ]
        for each in blame.culprits
    ]
    opening = f"The sides differ by {counted(len(blame.changed), 'change')}. A culprit alone makes the old side slower."
    table = Table(["culprit", "release", "cost", "interval", "share"], rows, (2, 3, 4))
    if not any(each.steps for each in blame.culprits):
        table = Table([table.columns[0], *table.columns[2:]], [[row[0], *row[2:]] for row in rows], (1, 2, 3))
    parts: list[Part] = [opening, table, *_fix_words(blame)] if rows else [f"No culprit is proved: {blame.problem}."]
    if blame.problem and blame.lead:
        parts.append(going_on(blame.lead))
    parts += [part for origin in blame.origins for part in _origin_parts(origin, findings)]
    return Block(f"{title_of(blame)}: culprits", sentence, parts)
