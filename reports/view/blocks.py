"""The pieces of a report, which Markdown, HTML and the terminal each draw in their own way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self


class Entry(str):
    """A table's text with its meaning, so that no renderer has to parse the text. Templates use it as a string.

    `meaning` is one of:
    - a verdict: slower, faster, same, not slower, inconclusive; more or less, for memory
    - accepted, for a known slowdown; drift, for a change spread over many releases
    - a status, such as failed, skipped or mismatch
    - a kind of content: log (a path in the run folder), bar (drawn with blocks), probe_only (a version that no
      benchmark loaded), link (a commit's page)
    """

    meaning: str
    output_differs: bool

    def __new__(cls, text: str, meaning: str = "", output_differs: bool = False) -> Self:
        entry = super().__new__(cls, text)
        entry.meaning = meaning
        entry.output_differs = output_differs
        return entry

    @classmethod
    def of(cls, text: str) -> Self:
        """Tables hold plain strings too. Those have no meaning."""
        return text if isinstance(text, cls) else cls(text)

    @property
    def commit_page(self) -> bool:
        """report.json may come from a stranger's pull request, so only a plain address becomes a link."""
        return self.meaning == "link" and bool(re.fullmatch(r"https://[\w.:/-]+/commits?/[0-9a-f]+", self, re.ASCII))

    @property
    def changed(self) -> bool:
        return self.meaning in ("slower", "faster", "more", "less", "accepted") or self.output_differs

    @property
    def alarming(self) -> bool:
        return self.meaning in ("slower", "more") or self.output_differs


def verdict_entry(verdict: str, output: str, qualifier: str = "") -> Entry:
    """`qualifier` is "accepted" or "drift", and replaces the verdict as the meaning."""
    text = f"{verdict} ({qualifier})" if qualifier else verdict
    if output == "differs":
        text += ", output differs"
    return Entry(text, qualifier or verdict.removesuffix(" (code)"), output == "differs")


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()  # columns, aligned to the right

    def head(self, count: int) -> "Table":
        return Table(self.columns, self.rows[:count], self.numeric)

    @property
    def is_short(self) -> bool:
        """Whether it takes a few lines, so that folding it would save nothing."""
        return len(self.rows) <= 3 and all(len("".join(row)) <= 100 for row in self.rows)

    def has(self, meaning: str) -> bool:
        return any(Entry.of(entry).meaning == meaning for row in self.rows for entry in row)


@dataclass(frozen=True)
class Picture:
    path: str  # within the run folder
    caption: str
    svg: str


@dataclass(frozen=True)
class Listing:
    """Text that is shown as it is, such as a diff."""

    caption: str
    text: str
    language: str
    path: str | None = None  # within the run folder, if it is a file too


Part = str | Table | Picture | Listing


@dataclass(frozen=True)
class Block:
    """An answer of `bisect`, `blame` or `explain`: paragraphs, tables and pictures, in order."""

    title: str
    # What this answer adds to the report's conclusion.
    sentence: str
    parts: Sequence[Part]
