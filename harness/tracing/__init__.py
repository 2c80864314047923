"""Which code a benchmark runs, as digests that can be compared between cells. docs/method.md says what they prove."""

from .recording import Recording
from .setup import Setup

__all__ = ["Recording", "Setup"]
