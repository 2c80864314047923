"""The kinds of cause that `explain` looks for, in the order in which it asks them."""

from . import build, collector, functions, growth, memory, waiting
from .interface import Kind

# The cheap ones come first, since the budget may end the inquiry.
KINDS: dict[str, Kind] = {
    "growth": growth.ask,
    "the collector": collector.ask,
    "waiting": waiting.ask,
    "memory": memory.ask,
    "functions": functions.ask,
    "the build": build.ask,
}
