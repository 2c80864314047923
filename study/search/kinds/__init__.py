"""The kinds of cause that `explain` looks for, in the order in which it asks them."""

from . import build, collector, functions, growth, imports, memory, packages, waiting
from .interface import Kind

# The cheap and the telling ones come first, since the budget may end the inquiry.
KINDS: dict[str, Kind] = {
    "growth": growth.ask,
    "the leak": memory.ask_of_leak,
    "the collector": collector.ask,
    "waiting": waiting.ask,
    "packages": packages.ask,
    "imports": imports.ask,
    "functions": functions.ask,
    "memory": memory.ask,
    "the build": build.ask,
}
