"""Ranking the functions of two profiles."""

from bumpbench.study.search.profiles import ranked


def test_functions_of_one_name_in_two_modules_stay_apart():
    def entry(module, own):
        return {"place": [module, "load", "load"], "own": own, "total": own, "calls": 1, "callees": []}

    found = ranked([[[entry("a.x", 1), entry("a.y", 5)]], [[entry("a._x", 4), entry("a.y", 5)]]])
    assert [(each.name, each.gain) for each in found] == [("a.x: load", 3), ("a.y: load", 0)]


def test_the_methods_of_a_renamed_class_are_the_same_functions():
    def entry(owner, own):
        return {"place": ["a", f"{owner}.load", "load"], "own": own, "total": own, "calls": 1, "callees": []}

    found = ranked([[[entry("Old", 1), entry("Kept", 5)]], [[entry("New", 4), entry("Kept", 5)]]])
    assert [(each.name, each.gain) for each in found] == [("a: New.load", 3), ("a: Kept.load", 0)]
