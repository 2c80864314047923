"""How far the measuring is, and how long it will take, for the progress bar."""

import math
import time
from dataclasses import dataclass, field

# The forecasts of single passes are rough. So each moves the time left by at most this share of it, or these seconds.
STEP, LEAST_STEP = 0.25, 2.0


@dataclass
class Outlook:
    began: float = field(default_factory=lambda: time.monotonic())
    ends: float = math.inf
    done: float = 0.0

    def revise(self, forecast: float, seconds_left: float) -> None:
        """`forecast` is infinite while there is none. The budget's end then stands in for it."""
        now = time.monotonic()
        if math.isfinite(shown := max(0.0, self.ends - now)):
            step = max(STEP * shown, LEAST_STEP)
            forecast = min(max(forecast, shown - step), shown + step)
        self.ends = now + min(forecast, seconds_left)

    def now(self) -> tuple[float, float]:
        """The share that is done, which never falls, and the seconds left. Both are 0 while nothing is known."""
        if math.isinf(self.ends):
            return 0.0, 0.0
        spent, left = time.monotonic() - self.began, max(0.0, self.ends - time.monotonic())
        self.done = max(self.done, min(0.99, spent / (spent + left + LEAST_STEP)))
        return self.done, left
