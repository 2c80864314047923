"""aio-libs/multidict 1131: memory that is lost whenever the keys of a CIMultiDict are read."""

import multidict

HEADERS = {f"X-Header-{letter}": letter for letter in "abcdefghijklmnop"}


def peakmem_requests():
    return sum(len(list(multidict.CIMultiDict(HEADERS).items())) for _ in range(40_000))
