"""What a search over commits found, and the text for the package's tracker."""

import math
import shlex
from collections.abc import Iterator

from bumpbench.matrix.pins import CommitPin
from bumpbench.study.answers import History, Lead, Recipe, Step
from bumpbench.study.model import Findings
from bumpbench.study.store.folder import safe_name

from .blocks import Entry, Listing, Part, Table, verdict_entry
from .figures import ABSENT, counted, interval, listed, size, times, titled
from .markup import escaped, fenced

# Of the ends' difference. Where the commits that were found leave this much, the answer says so.
NOTABLE_REST = 0.3


def _span(step: Step) -> str:
    return f"{step.between[0][:10]} to {step.after[:10]}"


def commit_words(step: Step) -> str:
    assert step.commit
    if step.between:
        count = len(step.between) + 1
        return f"one of the {count} commits {_span(step)}, all but the last of which do not run or were skipped"
    return f"commit {step.after[:12]} (“{step.commit.subject}”, {step.commit.date})"


def rest_words(history: History, threshold: float) -> list[str]:
    """Empty unless the commits that were found leave a good part of the ends' difference."""
    whole = history.levels[-1].cost_ratio if history.levels else None
    if not (whole and history.repository and history.steps) or history.problem or history.on_branch:
        return []
    rest = whole / math.prod(step.cost_ratio for step in history.steps)
    least = max(math.log1p(threshold), NOTABLE_REST * abs(math.log(whole)))
    if abs(math.log(rest)) < least or (rest > 1) != (whole > 1):
        return []
    return [f"the whole range is about {size(whole)}, and no single commit was confirmed for the rest"]


def lead_words(lead: Lead) -> str:
    noun, length = ("commit", 10) if lead.repository else ("release", None)
    if lead.suspects == 1:
        return f"likely {lead.package} {noun} {lead.after[:length]}, the only one left, which is not confirmed"
    span = f"after {lead.before[:length]} up to {lead.after[:length]}"
    return f"{counted(lead.suspects, noun)} of {lead.package} left, {span}"


def going_on(lead: Lead) -> str:
    words = ["bumpbench", "bisect", lead.package, lead.before, lead.after]
    command = shlex.join([*words, "--git", lead.repository] if lead.repository else words)
    return f"To search only what is left, give the same benchmark and packages to: {command}"


def _commit_entries(step: Step) -> list[str]:
    assert step.commit
    if step.between:  # the last is no likelier than the others, so it does not stand for them
        return [_span(step), ABSENT, f"one of {len(step.between) + 1} commits"]
    return [Entry(step.commit.link, "link") if step.commit.link else step.after, step.commit.date, step.commit.subject]


def commit_parts(history: History) -> Iterator[Part]:
    rows = [
        [
            *_commit_entries(step),
            *(times(step.cost_ratio), interval(step.low, step.high), verdict_entry(step.verdict, step.output)),
        ]
        for step in history.steps
    ]
    if rows:
        yield "Each change comes from a fresh comparison of the commit with the last one before it that runs."
        yield Table(["commit", "date", "subject", "cost", "interval", "verdict"], rows, (3, 4))
    for step in history.steps:
        if step.between:
            suspects = [commit[:10] for commit in (*step.between, step.after)]
            yield f"Any of these may be at fault: {listed(suspects, 30)}."
        if step.moved_too:
            yield f"With {step.after[:10]}, {listed(step.moved_too)} moved too."
    if history.lead:
        yield going_on(history.lead)
    if len(history.levels) > 2 and history.on == "speed":
        yield "The commits that were tried, against the first. These figures are from few rounds, and have no interval."
        rows = [
            [each.release[:10], times(each.cost_ratio) if each.cost_ratio else ABSENT, each.reason or ""]
            for each in history.levels
        ]
        yield Table([history.package, "cost", ""], rows, (1,))


def _figures(step: Step) -> str:
    return f"{times(step.cost_ratio)} the cost ({interval(step.low, step.high)})"


def tracker_text(
    findings: Findings, recipe: Recipe, step: Step, repository: str | None, release: Step | None = None, cause: str = ""
) -> Listing:
    """`step` is between commits of the `repository`, or else between releases. `release` is the step that holds it."""
    package, name, whole = step.package, titled(step.benchmark, step.metric, " "), release or step
    change = f"is {size(whole.cost_ratio, whole.metric)}" if whole.verdict == "slower" else "gives another output"
    if whole.between:
        span = f"commits {_span(whole)}" if whole.commit else f"{whole.between[0]} to {whole.after}"
        since = f"one of {package} {span}"
    else:
        since = f"{package} commit {whole.after[:10]}" if whole.commit else f"{package} {whole.after}"
    lines = [f"# {escaped(f'{name} {change} since {since}')}", ""]
    if not whole.commit:
        lines.append(f"- {escaped(f'{package} {whole.after} against {whole.before}: {_figures(whole)}')}.")
    sides = [f"{package}=={end}" for end in (step.before, step.after)]
    if step.commit and repository:
        found = f"It comes from {commit_words(step)}: {_figures(step)} against {step.before[:10]}"
        link = None if step.between else step.commit.link
        lines.append(f"- {escaped(found)}. {link or ''}".rstrip())
        sides = [CommitPin(repository, end).requirement(package) for end in (step.before, step.after)]
    if cause:
        lines.append(f"- {escaped(cause)}")
    machine = (
        f"Measured in turns, in fresh processes, on {findings.machine.get('cpu')}, {findings.machine.get('system')}"
    )
    lines += [f"- {escaped(machine)}.", "", "To reproduce:", ""]
    lines.append(fenced(shlex.join(["bumpbench", "compare", *sides, *recipe.options])))
    if recipe.code:
        lines += ["", f"{escaped(recipe.file)}:", "", fenced(recipe.code, "python")]
    stem = f"{package}_{whole.after[:12]}" + ("" if step.metric == "time" else f"_{step.metric}")
    path = f"explain/{safe_name(step.benchmark)}/upstream-{safe_name(stem)}.md"
    return Listing(f"For the tracker of {package}", "\n".join(lines) + "\n", "markdown", path)
