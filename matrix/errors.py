"""The error for anything that the user can mend."""

import difflib
from collections.abc import Iterable


class BadInput(Exception):
    """The message names the cause and the mend. Commands print it and exit with status 2."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence with the nearest right spelling, or with all of them when none is near."""
    known = list(choices)
    near = difflib.get_close_matches(word.lower(), known, n=1, cutoff=0.5)
    if near:
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(known)}." if known else ""
