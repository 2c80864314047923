"""The engine on rounds that were recorded from a real suite, on a busy machine."""

from support.simulation import Recorded, Simulation, recorded_suite

RECORDED = dict(list(recorded_suite("pydantic").items())[6:18])


def test_identical_sides_are_mostly_cleared_and_seldom_raise_an_alarm():
    reports = [
        Simulation({n: Recorded(each) for n, each in RECORDED.items()}, 40, seed=seed).words for seed in range(4)
    ]
    words = [word for report in reports for word in report.values()]
    assert sum(not {"slower", "faster"}.isdisjoint(report.values()) for report in reports) <= 1
    assert words.count("inconclusive") < len(words) / 4


def test_a_planted_slowdown_is_found_among_them():
    for seed, slowed in enumerate(list(RECORDED)[:4]):
        suite = {name: Recorded(each, 1.08 if name == slowed else 1) for name, each in RECORDED.items()}
        found = Simulation(suite, 30, seed=seed).found[slowed]
        assert (found.verdict, found.low < 1.08 < found.high) == ("slower", True)
