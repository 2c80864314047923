"""What every profiler does. Its program or library is brought by the host, and is no part of the harness."""

from typing import Any, Callable, Dict, Optional

# `functions` for a profiler that counts calls. Otherwise `frames`, and `stacks`: the numbers of a stack's frames,
# outermost first, with its seconds or bytes. A profiler that has neither describes its own keys.
Recording = Dict[str, Any]


class Unavailable(Exception):
    """The profiler cannot be used here. The message says why."""


class Profiler:
    # Whether it follows a command's processes by itself. If not, it is started inside each Python process of theirs.
    follows_commands = False
    # Whether a command's Python processes pass the profiler on to the ones that they start.
    passed_on = False

    def __init__(self, tool: Optional[str], folder: str) -> None:
        """`tool` is what the host gives it, such as the path of its program. `folder` is for temporary files."""
        self.tool, self.folder = tool, folder

    def start(self) -> None:
        """Raises Unavailable."""

    def resume(self) -> None:
        """What runs from now until `pause` counts. The rest is left out where the profiler can do that."""

    def pause(self) -> None:
        pass

    def call(self, work: Callable[[], Any]) -> Any:
        """One call of the benchmark."""
        self.resume()
        try:
            return work()
        finally:
            self.pause()

    def after_call(self, seconds: float) -> None:
        """A call has ended, with its device's work, and took that long."""

    def stop(self, seconds: float) -> Recording:
        """`seconds` is how long the calls took. Raises Unavailable."""
        raise NotImplementedError
