"""The last release that is good for every benchmark."""

from bumpbench.study.answers import History, Level, Step
from bumpbench.study.results.good_release import with_pins


def test_a_pin_is_good_for_every_benchmark():
    def history(*ratios):
        levels = tuple(Level(str(place), ratio) for place, ratio in enumerate(ratios))
        return History("b", "time", "p", "speed", levels, (Step("b", "time", "p", "", "", 9, 8, 10, "slower", "same"),))

    mended, late = history(1, 1, 9, None, 9, 1), history(1, None, None, 1, 9, 9)
    assert [each.pin for each in with_pins([mended, late], 0.1)] == ["1", "1"]
    assert [with_pins([each], 0.1)[0].pin for each in (mended, late)] == [None, "3"]
