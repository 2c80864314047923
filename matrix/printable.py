"""Text from benchmarks and result files, made safe to show."""

import re

# Control characters but tab and the line ends, those that reverse the text's direction, and half characters.
UNPRINTABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """With each character that a terminal would obey written as Python escapes it."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
