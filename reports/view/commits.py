"""What a search over commits found, and the text for the package's tracker."""

import shlex
from collections.abc import Iterator

from bumpbench.matrix.pins import CommitPin
from bumpbench.study.answers import History, Lead, Recipe, Step
from bumpbench.study.model import Findings
from bumpbench.study.store.folder import safe_name

from .blocks import Entry, Listing, Part, Table, verdict_entry
from .figures import ABSENT, counted, interval, listed, size, times, titled
from .markup import escaped, fenced


def commit_words(step: Step) -> str:
    assert step.commit
    if step.between:
        span = f"{step.between[0][:10]} to {step.after[:10]}"
        return (
            f"one of the {len(step.between) + 1} commits {span}, all but the last of which do not run or were skipped"
        )
    return f"commit {step.after[:12]} (“{step.commit.subject}”, {step.commit.date})"


def lead_words(lead: Lead) -> str:
    noun, length = ("commit", 10) if lead.repository else ("release", None)
    span = f"after {lead.before[:length]} up to {lead.after[:length]}"
    return f"{counted(lead.suspects, noun)} of {lead.package} left, {span}"


def going_on(lead: Lead) -> str:
    words = ["bumpbench", "bisect", lead.package, lead.before, lead.after]
    command = shlex.join([*words, "--git", lead.repository] if lead.repository else words)
    return f"To search only what is left, give the same benchmark and packages to: {command}"


def commit_parts(history: History) -> Iterator[Part]:
    rows = [
        [
            Entry(step.commit.link, "link") if step.commit.link else step.after,
            *(step.commit.date, step.commit.subject, times(step.cost_ratio), interval(step.low, step.high)),
            verdict_entry(step.verdict, step.output),
        ]
        for step in history.steps
        if step.commit
    ]
    if rows:
        yield "Each change comes from a fresh comparison of the commit with the last one before it that runs."
        yield Table(["commit", "date", "subject", "cost", "interval", "verdict"], rows, (3, 4))
    for step in history.steps:
        if step.between:
            yield f"Any of these may be at fault too: {listed([commit[:10] for commit in step.between], 30)}."
        if step.moved_too:
            yield f"With {step.after[:10]}, {listed(step.moved_too)} moved too."
    if history.lead:
        yield going_on(history.lead)
    if len(history.levels) > 2:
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
    change = f"is {size(whole.cost_ratio)}" if whole.verdict == "slower" else "gives another output"
    since = f"commit {whole.after[:10]}" if whole.commit else whole.after
    lines = [f"# {escaped(f'{name} {change} since {package} {since}')}", ""]
    if not whole.commit:
        lines.append(f"- {escaped(f'{package} {whole.after} against {whole.before}: {_figures(whole)}')}.")
    sides = [f"{package}=={end}" for end in (step.before, step.after)]
    if step.commit and repository:
        found = f"It comes from {commit_words(step)}: {_figures(step)} against {step.before[:10]}"
        lines.append(f"- {escaped(found)}. {step.commit.link or ''}".rstrip())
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
    path = f"explain/{safe_name(step.benchmark)}/upstream-{safe_name(f'{package}_{whole.after[:12]}')}.md"
    return Listing(f"For the tracker of {package}", "\n".join(lines) + "\n", "markdown", path)
