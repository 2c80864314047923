"""Users' text inside Markdown."""

import re

from bumpbench.matrix.printable import printable
from bumpbench.matrix.secrets import masked

PLAIN = re.compile(r"(?![-+] )[a-zA-Z\d.,%×−–µ/+ ]*")


def escaped(value: object) -> str:
    """Text that stays text in GitHub's Markdown: no markup, no HTML, no mention and no issue link."""
    text = printable(" ".join(masked(str(value)).split()))
    if PLAIN.fullmatch(text):  # a shortcut for the many figures of a large report
        return text
    # An underscore inside a word is no emphasis, and most benchmarks have one in their name.
    text = re.sub(r"([\\`*\[\]|<>&~$]|(?<![^\W_])_|_(?![^\W_])|^#(?!\w)|^[-+](?= ))", r"\\\1", text)
    return re.sub(r"([@#])(?=\w)", "\\1\u200b", text)


def fenced(text: str, language: str = "sh") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{printable(masked(text))}\n{fence}"
