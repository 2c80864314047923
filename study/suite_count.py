"""What became of a project's tests, besides their comparisons."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SuiteCount:
    collected: int
    # Those that both sides ran before the budget ended, and those of them that passed and ran changed code.
    reached: int
    exposed: int
    # They pass on the old side only.
    broken: tuple[str, ...] = ()
    # They fail on the old side, or only sometimes, and are left out.
    failing: tuple[str, ...] = ()
    # They began and did not end: they hung, crashed, or were still running when the budget ended.
    unfinished: tuple[str, ...] = ()
    # How many tests have a time on both sides. None in a run folder of format 3, which timed a chosen few.
    timed: int | None = None
    # Why the tests could not be measured, and the mend.
    obstacle: str | None = None
    # What would let the failing tests run, where that is known.
    mend: str | None = None
    # Why the sides ran one after the other.
    why_apart: str | None = None

    # The rest is only in a run folder of format 3.
    # How many ran changed code and were not timed, and those of them whose calls rose.
    untimed: int = 0
    untimed_suspects: tuple[str, ...] = ()
    # They look much slower in one run, and could not be timed.
    glaring: tuple[str, ...] = ()
    # Where none ran changed code: those that may, since they fail, do not load, or run it in a shared fixture.
    unseen: tuple[str, ...] = ()

    @property
    def none_timed(self) -> bool:
        return 0 < self.exposed <= self.untimed

    @property
    def leaves_doubt(self) -> bool:
        """Whether a slowdown may hide in what was not timed, whatever the timed tests say."""
        is_incomplete = self.unseen or self.reached < self.collected or len(self.failing) >= self.reached
        return bool(self.none_timed or self.glaring or (is_incomplete and not self.exposed))
