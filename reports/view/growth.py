"""Growth from call to call, in words."""

from bumpbench.study.stats.growth import Growth

from .figures import with_unit


def growth_words(growth: Growth) -> str:
    """To follow a benchmark's name."""
    if growth.metric == "memory":
        return f"leaks about {with_unit(growth.rate, 'B', 2)} a call"
    return f"keeps slowing down: each call is slower than the last, by about {with_unit(growth.rate, 's', 2)}"
