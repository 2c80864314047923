"""Labels that differ only in letter case, character width or spaces: one label typed in two ways, or two labels."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

Labels = tuple[str, ...]


def _likeness(label: str, has_case: bool) -> str:
    plain = " ".join(unicodedata.normalize("NFKC", label).split())
    return plain if has_case else plain.casefold()


def unified(rows: Sequence[Labels], with_case: Collection[int] = ()) -> tuple[list[Labels], list[str]]:
    """Each row's labels in the spelling to use, and a note for each choice. In the places `with_case`, case counts.

    Like labels are one, unless that would pool two rows' figures: `%M` and `%m` may be two benchmarks.
    """
    alike: defaultdict[Labels, list[Labels]] = defaultdict(list)
    spellings: defaultdict[tuple[int, str], dict[str, None]] = defaultdict(dict)
    for row in dict.fromkeys(rows):
        likeness = tuple(_likeness(label, place in with_case) for place, label in enumerate(row))
        alike[likeness].append(row)
        for place, label in enumerate(row):
            spellings[place, likeness[place]][label] = None
    apart = {
        (place, likeness[place])
        for likeness, members in alike.items()
        for place, labels in enumerate(zip(*members, strict=True))
        if len(set(labels)) > 1
    }
    chosen, notes = {}, []
    for key, labels in spellings.items():
        first = " ".join(next(iter(labels)).split())
        chosen |= {(key[0], label): label if key in apart else first for label in labels}
        if len(labels) > 1:
            names = " and ".join(f"'{label}'" for label in labels)
            both = "have figures of their own, and are kept apart. If they are one, spell them alike"
            notes.append(f"{names} {both if key in apart else 'are taken for one label'}.")
    return [tuple(chosen[each] for each in enumerate(row)) for row in rows], notes
