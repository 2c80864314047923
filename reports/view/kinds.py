"""The causes that are no function, in words: growth, the collector, waiting, imports and the build."""

from collections.abc import Iterator

from bumpbench.study.explanations import Accumulation, Build, Builds, Collector, Explanation, Imports, Site, Wait

from .blocks import Part, Table
from .figures import ABSENT, counted, listed, with_unit
from .growth import growth_words
from .kernels import short_name

KINDS_NAMED = 3


def subject(explanation: Explanation) -> str:
    return f"a profile of {counted(explanation.tests, 'test')}" if explanation.tests else explanation.benchmark


def place(site: Site) -> str:
    where = f"{site.file}:{site.line}" if site.line else site.file
    name = short_name(site.name)
    if site.module:
        return f"the import of {site.module} ({site.file})"
    if name.endswith(" (generated)"):
        return f"the {name.rpartition(': ')[2].removesuffix(' (generated)')} that {site.package} generates"
    return name if where in ("", "<unknown>") else f"{name} ({where})"


def accumulation_sentence(name: str, found: Accumulation, is_suite: bool) -> str:
    sentences = [f"On the new side, {name} {growth_words(found.growth, 'suite' if is_suite else 'benchmark')}."]
    if found.containers:
        sentences.append(f"It keeps adding {listed([f'{of} to {name}' for name, of in found.containers], 3)}.")
    if found.kept:
        kinds = [f"{count:,.0f} {name}" for name, count in found.kept[:KINDS_NAMED]]
        sentences.append(f"Among the objects that it leaves behind each time are {listed(kinds)}.")
    if found.site:
        sentences.append(f"What stays behind is made in {place(found.site)}.")
    return " ".join(sentences)


def _collector_sentence(name: str, found: Collector) -> str:
    old, new = (with_unit(seconds, "s", 2) if seconds else "no time" for seconds in found.seconds)
    changes = [f"{key} {new} in place of {old}" for key, (old, new) in found.settings.items()]
    return (
        f"In {name}, garbage collection is {found.share:.0%} of the slowdown: it takes {new} in place of {old}"
        + (f", because {place(found.caller)} now calls gc.collect." if found.caller else ".")
        + (f" The collector's settings changed: {listed(changes)}." if changes else "")
    )


def _import_sentence(name: str, found: Imports) -> str:
    by = f"{found.by.module} ({found.by.file})" if found.by.module else place(found.by)
    return (
        f"In {name}, {by} now imports {listed(found.modules, 3)}, which takes {with_unit(found.seconds, 's', 2)}; "
        f"that is {found.share:.0%} of the slowdown."
    )


def _wait_sentence(name: str, found: Wait) -> str:
    holder = f", while its likely holder waits in {short_name(found.meanwhile)}" if found.meanwhile else ""
    return (
        f"In {name}, {found.share:.0%} of the slowdown is waiting and not CPU time. "
        f"The wait that grew most is for {found.what} in {place(found.site)}{holder}."
    )


def _seen(builds: Builds) -> Iterator[str]:
    """The differences that can slow a library down."""
    old, new = builds.old, builds.new
    if old.levels and new.levels and old.levels != new.levels:
        yield f"records {' '.join(new.levels)} in place of {' '.join(old.levels)}"
    elif builds.unoptimised:
        yield f"has {new.code_bytes / old.code_bytes:.1f} times as much code, dense with loads from the stack"
    if new.assertions and not old.assertions:
        yield "has assertions"
    if lost := [each for each in old.vectors if each not in new.vectors]:
        yield f"seems to lack the old one's {listed(lost)} instructions"


def _build_sentence(name: str, builds: Builds) -> str:
    seen, library = listed(list(_seen(builds))), f"{builds.package}'s {builds.new.file}"
    if builds.unoptimised:
        return f"In {name}, the time is in {library}, which was likely built without optimisation: it {seen}."
    return f"The build may matter too: the new {builds.new.file} {seen}." if seen else ""


def slowdown_sentences(explanation: Explanation) -> Iterator[str]:
    name = subject(explanation)
    if explanation.imports:
        yield _import_sentence(name, explanation.imports)
    if explanation.collector:
        yield _collector_sentence(name, explanation.collector)
    if explanation.wait:
        yield _wait_sentence(name, explanation.wait)
    if explanation.builds:
        yield _build_sentence(name, explanation.builds)


def _column(build: Build, own_libraries: tuple[str, ...]) -> dict[str, str]:
    return {
        "file": build.file,
        "compiler": ", ".join(build.compilers),
        "recorded optimisation": " ".join(build.levels),
        "assertions": "yes" if build.assertions else "no",
        "machine code": with_unit(build.code_bytes or 1, "B"),
        "loads from the stack in 1,000 bytes (estimate)": f"{1000 * build.reloads:.1f}" if build.reloads else "",
        "wide vector instructions (estimate)": ", ".join(build.vectors),
        "libraries of the package that only this side loads": ", ".join(own_libraries),
    }


def build_parts(builds: Builds | None) -> Iterator[Part]:
    if builds:
        old, new = _column(builds.old, builds.gone), _column(builds.new, builds.added)
        rows = [[key, new[key] or ABSENT, old[key] or ABSENT] for key in new if new[key] or old[key]]
        yield Table([f"the builds of {builds.package}", "new", "old"], rows)
