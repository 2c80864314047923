"""Which release to pin, once every benchmark's history is known."""

from collections.abc import Sequence
from dataclasses import replace

from bumpbench.study.answers import History


def _good(history: History, threshold: float) -> set[str]:
    """The releases that are as fast as any. One that was not measured is taken to be like the last that was."""
    ratios, latest = {}, None
    for level in history.levels:
        latest = level.cost_ratio or latest
        if latest and not (level.yanked or level.reason):
            ratios[level.release] = latest
    return {release for release, ratio in ratios.items() if ratio < min(ratios.values()) * (1 + threshold)}


def with_pins(histories: Sequence[History], threshold: float) -> tuple[History, ...]:
    """The newest measured release that is good for every benchmark that slowed down, unless that is the last."""
    slowed = [
        each
        for each in histories
        if each.on == "speed" and not each.repository and "slower" in (s.verdict for s in (*each.steps, *each.drifts))
    ]
    if not slowed:
        return tuple(histories)
    releases = [level.release for level in slowed[0].levels]
    measured = {level.release for each in slowed for level in each.levels if level.cost_ratio}
    good = measured.intersection(*(_good(each, threshold) for each in slowed))
    pin = max(good, key=releases.index, default=releases[-1])
    return tuple(replace(each, pin=pin) if each in slowed and pin != releases[-1] else each for each in histories)
