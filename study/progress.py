"""How a study tells whoever is watching what it is doing."""


class Progress:
    """Says nothing. The command line has one that does."""

    def say(self, text: str) -> None:
        """A line worth keeping."""

    def show(self, stage: str, done: float, total: float, detail: str = "", seconds_left: float | None = None) -> None:
        """Where the work stands. It is never called while a turn is being timed."""
