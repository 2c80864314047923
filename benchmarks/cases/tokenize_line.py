"""python/cpython 119118: tokenizing a very long line that is not all ASCII."""

import tokenize

LINE = repr([(f"café {number}", number) for number in range(600)]) + "\n"


def time_long_line():
    return sum(1 for _ in tokenize.generate_tokens(iter([LINE]).__next__))
