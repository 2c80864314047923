"""Checking cells against the compatibility data: what cannot exist, what is unsupported, and what needs mending."""

import difflib
import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.matrix.model import DEFAULT_BASE, Cell, Matrix
from bumpbench.matrix.pins import pins_of
from bumpbench.matrix.requirements import exact_version, name_of

from . import rules, stack
from .nearest import nearest
from .rules import UNKNOWN, Row, Versions

# Rules that are not rows of the data, and the word for all rules.
OTHER_IDS = ("wheel-cuda", "driver", "capability", "all")
SOURCE_NAMES = {"wheels": "NVIDIA's wheels", "conda": "conda-forge"}


@cache
def _named(entries: tuple[str, ...]) -> dict[str, str]:
    found = {stack.family(name_of(entry) or "")[0]: exact_version(entry) or UNKNOWN for entry in entries}
    return {name: version for name, version in found.items() if name}


def versions_of(cell: Cell) -> dict[str, str]:
    versions = {**_named((*cell.packages, *cell.force)), "source": stack.source_of(cell)}
    versions["python"] = cell.python.removesuffix("t")
    for name, pin in pins_of(cell).items():
        versions[stack.family(name)[0]] = pin.exact or UNKNOWN
    for name, final in rules.facts().final.items():
        if versions.get(name) == UNKNOWN:
            versions[name] = final
    return versions


def _allowed(cell: Cell) -> int:
    return -1 if "all" in cell.allow else rules.mask_of(cell.allow)


def _subject(row: Row, versions: Versions) -> str:
    named = " with ".join(f"{key} {versions[key]}" for key in row.when if key != "source")
    source = SOURCE_NAMES.get(row.when.get("source", ""))
    return f"{named} from {source}" if named and source else named or f"a stack from {source}"


def _violation(row: Row, versions: Versions) -> str:
    wanted = " and ".join(f"{key} {row.needs[key]}, not {versions[key]}" for key in rules.outside(row.needs, versions))
    return f"{_subject(row, versions)} needs {wanted}{f': {row.because}' if row.because else ''} [{row.id}]"


def _broken(cell: Cell, versions: Versions, found: rules.Masks) -> int:
    """The broken rules. Rules on what wheels or conda-forge offer do not apply to a library from an archive."""
    broken = found.applies & found.breaks
    if broken and cell.archives and (archived := stack.archives_of(cell)):
        rest = rules.combined({key: version for key, version in versions.items() if key not in archived})
        broken &= rest.breaks | ~rules.mask_of(tuple(row.id for row in rules.rows() if "source" in row.when))
    return broken


def _remedied(cell: Cell, rows: Sequence[Row]) -> Cell:
    named = {*cell.pins, *_named((*cell.packages, *cell.force))}
    pinned = {*cell.pins, *(name for name, version in _named((*cell.packages, *cell.force)).items() if version)}

    def added(
        own: tuple[str, ...], pick: Callable[[Row], Sequence[str]], taken: Container[str | None]
    ) -> tuple[str, ...]:
        extra = (entry for row in rows for entry in pick(row) if name_of(entry) not in taken)
        return tuple(dict.fromkeys((*own, *extra)))

    return replace(
        cell,
        packages=added(cell.packages, lambda row: row.packages, named),
        constraints=added(cell.constraints, lambda row: (*row.constraints, *row.packages), pinned),
        force=added(cell.force, lambda row: row.force, cell.pins.keys() | _named(cell.force).keys()),
        build_constraints=added(
            cell.build_constraints, lambda row: row.build_constraints, _named(cell.build_constraints)
        ),
        env={name: value for row in rows for name, value in row.env.items()} | dict(cell.env),
    )


def _misfit(cell: Cell) -> str | None:
    """A wheel whose name says that it is for another CUDA, or that does not exist for so old a one."""
    cuda = cell.pins.get("cuda")
    if cuda is None or {"wheel-cuda", "all"} & set(cell.allow):
        return None
    for name in (*cell.pins, *map(name_of, cell.packages)):
        built_for = stack.family(name or "")[1]
        if built_for and not stack.agree(built_for, cuda):
            return f"{name} is built for cuda {built_for}, not {cuda} [wheel-cuda]"
    if stack.source_of(cell) == "image" and stack.release(cuda) < (11,):
        for name in stack.libraries_from(cell, "wheels"):
            mend = f"Put {{{name}}} in the image's name or steps if they bring it, or add an [[archive]]"
            return f"{name} has no wheels for cuda {cuda} [wheel-cuda]. {mend}"
    return None


def with_torch_stack(cell: Cell) -> Cell:
    """PyTorch requires the one cuDNN and NCCL that it was released with, and runs on later ones.

    So a cell that names either overrules that requirement, and needs no `cuda` beside a known PyTorch.
    """
    named = [name for name in ("cudnn", "nccl") if name in cell.pins]
    if not named or cell.is_existing or (torch := versions_of(cell).get("torch")) is None:
        return cell
    pins = dict(cell.pins)
    if cuda := rules.facts().torch_cuda.get(".".join(torch.split(".")[:2])):
        local = re.search(r"\+cu(\d+)(\d)$", torch)
        pins.setdefault("cuda", ".".join(local.groups()) if local else cuda)
    forced = _named(cell.force)
    return replace(cell, pins=pins, force=(*cell.force, *(name for name in named if name not in forced)))


def _is_newer_than_data(key: str, version: str) -> bool:
    """A later CUDA of a known major version is still held to that major version's rules."""
    if key == "cuda":
        return stack.release(version)[:2] > stack.release(list(rules.facts().toolkits)[-1])
    return rules.is_beyond(key, version)


def _checked(cell: Cell) -> Cell:
    if cell.status != "ok" or cell.is_existing:
        return cell
    versions, allowed = versions_of(cell), _allowed(cell)
    found = rules.combined(versions)
    broken = _broken(cell, versions, found)
    if broken & ~allowed:
        reason = "; ".join(_violation(row, versions) for row in rules.selected(broken & ~allowed))
        movable = (
            {key: version for key, version in versions.items() if key not in stack.archives_of(cell)}
            if cell.archives
            else versions
        )
        follows_cuda = cell.source == "auto" and versions["source"] != "image"
        if changes := nearest(movable, None if follows_cuda else versions["source"], allowed):
            reason += f". Nearest that works: {', '.join(f'{key} {version}' for key, version in changes)}"
        return replace(cell, status="excluded", reason=reason)
    if misfit := _misfit(cell):
        return replace(cell, status="excluded", reason=misfit)
    notes = [f"Allowed against a rule: {_violation(row, versions)}." for row in rules.selected(broken)]
    for row in rules.selected(found.applies & found.strays & ~allowed):
        ranges = " and ".join(f"{key} {row.supports[key]}" for key in rules.outside(row.supports, versions))
        notes.append(f"Not officially supported: {_subject(row, versions)} lists {ranges}.")
    notes += [
        f"{key} {version} is newer than the compatibility data, so it is simply tried."
        for key, version in versions.items()
        if version and _is_newer_than_data(key, version)
    ]
    remedies = [row for row in rules.selected(found.applies & ~allowed) if row.id and not (row.needs or row.supports)]
    ranged = {name_of(entry) for entry in cell.packages if re.search("[<>~]", entry)}
    notes += [
        f"The rule {row.id} adds {entry} to your own range."
        for row in remedies
        for entry in (*row.constraints, *row.packages)
        if name_of(entry) in ranged
    ]
    cell = _remedied(cell, remedies) if remedies else cell
    return replace(cell, notes=(*cell.notes, *notes)) if notes else cell


def _check_words(cells: Sequence[Cell]) -> None:
    ids = list(dict.fromkeys([*(row.id for row in rules.rows() if row.id), *OTHER_IDS]))
    if unknown := {name for cell in cells for name in cell.allow} - set(ids):
        name = min(unknown)
        raise BadInput(f"allow: there is no rule '{name}'. {suggest(name, ids)}")
    if any(cell.source == "image" and cell.base == DEFAULT_BASE and not (cell.apt or cell.steps) for cell in cells):
        raise BadInput('source: "image" needs an [image] base that has CUDA, or steps that install it.')
    toolkits = list(rules.facts().toolkits)
    for version in {cell.pins["cuda"] for cell in cells if "cuda" in cell.pins}:
        within_data = stack.release(toolkits[0]) < stack.release(version)[:2] < stack.release(toolkits[-1])
        if within_data and not any(stack.agree(version, known) for known in toolkits):
            near = " and ".join(
                sorted((each for _, each in rules.alternatives("cuda", version)[:2]), key=stack.release)
            )
            raise BadInput(f"matrix.cuda: cuda has no release {version}. The nearest are {near}.")


def _inert_notes(cells: Sequence[Cell]) -> Iterator[str]:
    varied: dict[tuple[str, str], set[str]] = {}
    counts: dict[tuple[str, str], int] = {}
    for cell in cells:
        for row in rules.selected(rules.combined(versions_of(cell)).applies):
            for key in row.keys:
                if key not in cell.pins:
                    continue
                varied.setdefault((key, row.because), set()).add(cell.pins[key])
                counts[key, row.because] = counts.get((key, row.because), 0) + 1
    for (key, because), values in varied.items():
        if len(values) > 1:
            where = "" if counts[key, because] == len(cells) else f" in {counts[key, because]} of {len(cells)} cells"
            yield f"The {key} axis cannot have an effect{where}: {because}."


def _spelling_notes(cells: Sequence[Cell]) -> Iterator[str]:
    """Warn of axes that look misspelt. This is a guess, because `plan` does not ask the index."""
    for name in dict.fromkeys(name for cell in cells for name in cell.pins if name not in rules.all_keys()):
        for near in difflib.get_close_matches(name, rules.all_keys(), n=1, cutoff=0.8):
            yield f"The axis '{name}' is taken for a PyPI package. Did you mean '{near}'?"


def check_matrix(matrix: Matrix) -> Matrix:
    """Exclude, annotate and mend the cells by the data. Nothing here uses the network."""
    _check_words(matrix.cells)
    cells = tuple(_checked(cell) for cell in matrix.cells)
    return replace(
        matrix,
        cells=cells,
        notes=(*matrix.notes, *_spelling_notes(cells), *_inert_notes([c for c in cells if c.status == "ok"])),
    )


def _dropped_cards(cell: Cell, gpus: Mapping[str, str | None]) -> Iterator[str]:
    versions = versions_of(cell)
    for key, (first, lowest) in rules.facts().lowest_capability.items():
        if not versions.get(key) or "+" in versions[key] or rules.padded(versions[key]) < stack.release(first):
            continue
        for name, capability in gpus.items():
            if capability and stack.release(capability) < stack.release(lowest):
                needs = f"{key} {versions[key]} needs compute capability {lowest} or later"
                yield f"{needs}, and the {name} has {capability} [capability]"


def on_machine(cell: Cell, gpus: Mapping[str, str | None], driver: str) -> Cell:
    """Skip a cell whose CUDA this driver, or one of these GPUs (name -> compute capability), cannot run."""
    if cell.status != "ok" or "cuda" not in cell.pins or "all" in cell.allow:
        return cell
    cuda = "{}.{}".format(*stack.release(cell.pins["cuda"]))
    series = {name: row for name, row in rules.facts().toolkits.items() if stack.agree(name.split(".")[0], cuda)}
    if not series:
        return cell
    toolkit = series.get(cuda) or list(series.values())[-1]  # a newer release needs at least what the last does
    reasons, notes = [], []
    if driver and "driver" not in cell.allow:
        oldest = toolkit.oldest_driver
        if stack.release(driver) < stack.release(oldest):
            reasons.append(f"cuda {cuda} needs driver {oldest} or later, and this machine has {driver} [driver]")
        elif stack.release(driver) < stack.release(toolkit.driver):
            notes.append(f"Driver {driver} runs cuda {cuda} by minor-version compatibility, without its newer PTX.")
    lowest, highest = map(stack.release, toolkit.capability)
    for name, capability in gpus.items():
        # Code for a capability runs on later ones of the same major version.
        if (
            capability
            and "capability" not in cell.allow
            and not lowest <= stack.release(capability) < (highest[0] + 1,)
        ):
            span = " to ".join(toolkit.capability)
            reasons.append(
                f"cuda {cuda} is for compute capability {span}, and the {name} has {capability} [capability]"
            )
    if "capability" not in cell.allow and not reasons:
        reasons += _dropped_cards(cell, gpus)
    if reasons:
        return replace(cell, status="skipped", reason="; ".join(reasons))
    return replace(cell, notes=(*cell.notes, *notes)) if notes else cell
