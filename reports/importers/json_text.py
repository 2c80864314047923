"""Finding JSON in a file, or in what a command printed."""

import json
from typing import Any


def find_json(text: str) -> Any:
    """The JSON that starts the text or one of its lines, or None. A command may print other lines around it."""
    starts = [text.find(mark) + 1 for mark in ("\n{", "\n[\n") if mark in text]
    for start in (len(text) - len(text.lstrip()), *starts):
        try:
            found = json.JSONDecoder().raw_decode(text, start)[0]
        except (ValueError, RecursionError):
            continue
        if isinstance(found, dict | list) and any(isinstance(each, dict | str) for each in found):
            return found
    return None


def benchmarks_with(document: Any, key: str) -> list[Any]:
    """The document's list `benchmarks` if its first entry has `key`, or else an empty list."""
    entries = document.get("benchmarks") if isinstance(document, dict) else None
    if isinstance(entries, list) and entries and isinstance(entries[0], dict) and key in entries[0]:
        return entries
    return []
