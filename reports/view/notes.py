"""The notes under a table, and the caveats that stand once for several tables."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bumpbench.study.model import MEMORY, Comparison

from .figures import counted, listed, size
from .growth import growth_words
from .rows import is_count

SINGLE = "Single figures have no interval, so no verdict."
SMALL_MODEL = "This is the small model, shrunk for a CPU: the framework's overhead weighs more than at full size."
HOST_IS_BOTTLENECK = (
    "The host is the bottleneck, unless the call itself waits for the device: "
    "its queue was already empty when the call returned."
)
OUTPUTS = {
    "differs": "The output differs",
    "same": "The outputs match within the tolerance",
    "unchecked": "The output is unchecked",
}


@dataclass(frozen=True)
class Note:
    text: str
    # The rows that it is about. None of them is named if it is about all.
    places: tuple[str, ...] = ()


def comparison_notes(comparison: Comparison) -> Iterator[str]:
    if is_count(comparison):  # its statement stands right under the diff table
        return
    if comparison.output_detail:
        yield f"{OUTPUTS[comparison.output]}: {comparison.output_detail}."
    can_be_settled = comparison.scope == "benchmark" and comparison.metric not in MEMORY
    if comparison.word == "inconclusive" and can_be_settled and comparison.schedule != "apart":
        opening = f"Open after {counted(comparison.rounds, 'round')}"
        if not comparison.seconds_to_settle:
            yield f"{opening}, and too near the threshold for more time to help. Try another --threshold."
        else:
            yield f"{opening}."
    elif comparison.estimator == "mean":
        yield "The figures are means, which decided this verdict: they count the occasional slow call in full."
    high, ceiling = comparison.high or math.inf, comparison.ceiling or 0
    if comparison.word == "inconclusive" and can_be_settled and high <= 1 + (comparison.threshold or 0) < ceiling:
        # The first line gives this bound, which the table's interval would seem to contradict.
        yield f"By the other estimator or the control, it may still be up to {size(ceiling)}."
    if comparison.growth:
        yield f"On the new side, it {growth_words(comparison.growth)}."
    if comparison.nodes:
        yield f"Measured on {', then '.join(comparison.nodes)}."
    yield from comparison.notes


def table_notes(rows: Sequence[tuple[str, Comparison]]) -> list[Note]:
    """From each compared row's place and comparison."""
    places: dict[str, list[str]] = {}
    for place, comparison in rows:
        for text in comparison_notes(comparison):
            places.setdefault(text, []).append(place)
    return [Note(text, () if len(some) == len(rows) else tuple(some)) for text, some in places.items()]


def sorted_notes(tables: Sequence[tuple[str, Sequence[Note]]]) -> tuple[list[list[str]], list[str]]:
    """From each table's title and notes: the notes that are a table's own, and those that several share."""
    holders: dict[str, list[tuple[str, Note]]] = {}
    for title, notes in tables:
        for note in notes:
            holders.setdefault(note.text, []).append((title, note))
    own = [
        [
            f"{'; '.join(note.places)}: {note.text}" if note.places else note.text
            for note in notes
            if len(holders[note.text]) == 1
        ]
        for _, notes in tables
    ]
    shared = []
    for text, some in holders.items():
        if len(some) == len(tables) > 1 and not any(note.places for _, note in some):
            shared.append(text)
        elif len(some) > 1:
            names = [f"{title} ({'; '.join(note.places)})" if note.places else title for title, note in some]
            shared.append(f"{listed(names, 8)}: {text}")
    return own, shared
