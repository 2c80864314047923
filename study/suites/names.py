"""What reports call a suite's parts."""

from functools import lru_cache
from pathlib import PurePosixPath

ALL_TESTS, STARTUP = "all tests", "import and collection"


def file_of(test: str) -> str:
    return test.partition("::")[0]


@lru_cache(maxsize=4096)
def _module(file: str, base: str) -> str:
    path = PurePosixPath(file)
    inside = path.relative_to(base) if path.is_relative_to(base) else path
    return ".".join(inside.parts).removesuffix(".py")


def name_of(test: str, base: str) -> str:
    """Its module below `base`, its classes and its own name, with dots between."""
    file, _, name = test.partition("::")
    return ".".join(filter(None, (_module(file, base), name))) or file
