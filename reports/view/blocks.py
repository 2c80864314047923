"""The pieces of a report, which Markdown, HTML and the terminal each draw in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()  # columns, aligned to the right


@dataclass(frozen=True)
class Picture:
    path: str  # within the run folder
    caption: str
    svg: str


@dataclass(frozen=True)
class Block:
    """An answer of `bisect`, `blame` or `explain`: paragraphs, tables and pictures, in order."""

    title: str
    # Its part of the report's conclusion.
    sentence: str
    parts: Sequence[str | Table | Picture]
