"""Labels that differ only in letter case, character width or spaces: one label typed in two ways, or two labels."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

Labels = tuple[str, ...]


def _likeness(label: str, has_case: bool) -> str:
    plain = " ".join(unicodedata.normalize("NFKC", label).split())
    return plain if has_case else plain.casefold()


def unified(rows: Mapping[Labels, int], with_case: Collection[int] = ()) -> tuple[dict[Labels, Labels], list[str]]:
    """The spelling to use for each set of labels, and a note for each choice. `rows` counts the lines that have it.

    Like labels are one, unless that would pool two series: `%M` and `%m` may be two benchmarks. A spelling on a single
    line, among repeats that have another, is a slip. In the places `with_case`, letter case always counts.
    """
    alike: defaultdict[Labels, list[Labels]] = defaultdict(list)
    spellings: defaultdict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for row, lines in rows.items():
        likeness = tuple(_likeness(label, place in with_case) for place, label in enumerate(row))
        alike[likeness].append(row)
        for place, label in enumerate(row):
            spellings[place, likeness[place]][label] += lines
    apart = set()
    for likeness, members in alike.items():
        has_repeats = any(rows[row] > 1 for row in members)
        for place, key in enumerate(enumerate(likeness)):
            if len({row[place] for row in members if spellings[key][row[place]] > 1 or not has_repeats}) > 1:
                apart.add(key)
    chosen: dict[tuple[int, str], str] = {}
    notes = []
    for key, labels in spellings.items():
        usual = " ".join(labels.most_common(1)[0][0].split())
        chosen |= {(key[0], label): label if key in apart else usual for label in labels}
        if len(labels) > 1:
            names = " and ".join(f"'{label}'" for label in labels)
            both = "have figures of their own, and are kept apart. If they are one, spell them alike"
            notes.append(f"{names} {both if key in apart else 'are taken for one label'}.")
    return {row: tuple(chosen[each] for each in enumerate(row)) for row in rows}, notes
