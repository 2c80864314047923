"""What `blame` builds and advises, from a script of which packages are slow and which are loaded."""

import math
from types import SimpleNamespace

from packaging.requirements import Requirement

from bumpbench.reports.view.blames import blame_block
from bumpbench.study.explanations import Cause, Explanation, Site
from bumpbench.study.model import TIME
from bumpbench.study.search.blame import Case
from bumpbench.study.search.mixes import Difference, Side
from bumpbench.study.stats.sequential import Judgement


def side(name, versions, requires):
    found = Side.__new__(Side)
    found.cell, found.versions, found.labels, found.urls = SimpleNamespace(id=name), versions, versions, {}
    found.requires = {package: list(map(Requirement, needs)) for package, needs in requires.items()}
    return found


class Named(Difference):
    """A mix is named by what it moves."""

    def mix(self, moved, pins=None, free=()):
        return SimpleNamespace(id="new" if moved >= self.changes.keys() else " ".join(sorted(moved)) or "old")


class Script:
    benchmark, metric = "time_it", TIME

    def __init__(self, slow, loaded):
        self.slow, self.loaded, self.built = slow, loaded, set()

    def _ratio(self, cell):
        return 2.0 if cell == "new" or self.slow in cell.split() else 1.0

    def working(self, cells):
        self.built |= {cell.id for cell in cells} - {"old", "new"}
        return [True]

    def compare(self, old, new):
        ratio = self._ratio(new)
        return Judgement("slower" if ratio > 1 else "same", "mean", 5, ratio, ratio - 0.01, ratio + 0.01)

    judgement = compare

    def quick_changes(self, old, new, cut):
        return [math.log(self._ratio(new))] * 2

    def used(self, cell):
        return self.loaded

    def cut(self, cell):
        return 0.1

    def ran(self, old, new):
        return ()

    def measure_quickly(self, cells, rounds):
        pass


def blamed(old, new, slow, loaded, profiled=True):
    script = Script(slow, loaded)
    profile = Explanation("time_it", cause=Cause(Site("f", slow), "slower", 1)) if profiled else None
    case = Case(script, Named(side("old", *old), side("new", *new)), 2.0, profile, to_releases=False)
    case.solve()
    return blame_block(case.answer, SimpleNamespace(comparisons=())).sentence, script.built


def test_a_package_that_the_culprit_dropped_is_neither_built_nor_pinned():
    old, new = ({"orm": "1", "tree": "1"}, {"orm": ["tree"]}), ({"orm": "2"}, {})
    for loaded in ["orm"], ["orm", "tree"]:
        assert blamed(old, new, "orm", loaded) == ("time_it is 2.0× slower because of orm 1 → 2. Pin orm==1.", set())
    assert blamed(old, new, "orm", ["orm"], profiled=False)[0].endswith("Pin orm==1.")


def test_a_package_that_the_culprit_brings_needs_no_build():
    sentence, built = blamed(({"orm": "1"}, {}), ({"orm": "2", "core": "1"}, {"orm": ["core"]}), "orm", ["orm", "core"])
    assert (sentence.endswith("Pin orm==1."), built) == (True, set())


def test_the_profiles_package_is_tried_first_and_a_loaded_bystander_is_still_measured():
    old, new = ((dict.fromkeys("abcd", version), {}) for version in "12")
    sentence, built = blamed(old, new, "d", list("abcd"))
    assert (sentence.endswith("because of d 1 → 2. Pin d==1."), built) == (True, {"d", "a b c"})


def test_a_bound_package_that_nothing_loaded_is_not_pinned():
    old, new = (({"a": v, "b": v}, {"a": [f"b=={v}"], "b": [f"a=={v}"]}) for v in "12")
    assert blamed(old, new, "b", ["b"])[0].endswith("Pin b==1.")


def test_a_removal_or_an_addition_that_is_the_culprit_is_undone_and_not_pinned():
    with_it, without = ({"app": "1", "fast": "1"}, {}), ({"app": "1"}, {})
    assert blamed(with_it, without, "fast", ["fast"])[0].endswith("because of fast 1 removed. Put back fast==1.")
    assert blamed(without, with_it, "fast", ["fast"])[0].endswith("because of fast 1 added. Leave out fast.")
