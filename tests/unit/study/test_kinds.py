"""The causes that are no function, from made-up recordings."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from bumpbench.reports.view.commits import lead_words
from bumpbench.reports.view.explanations import cause_sentence
from bumpbench.reports.view.spent import spent_parts
from bumpbench.study.answers import Lead
from bumpbench.study.explanations import COLLECTOR, WAITING, Build, Cause, Explanation, Function, Site, Wait
from bumpbench.study.measure.workers import OutOfTime
from bumpbench.study.search import explain
from bumpbench.study.search.call_trees import Trees
from bumpbench.study.search.kinds import collector
from bumpbench.study.search.kinds.build import side_by_side
from bumpbench.study.search.kinds.imports import new_imports
from bumpbench.study.search.kinds.packages import time_spent
from bumpbench.study.search.kinds.waiting import find_wait
from bumpbench.study.search.profiling import Recorded

OPTIMISED = Build("_c.cpython-311.so", ("GCC 10.2",), (), False, 1000, 0.003, ("AVX",))
BLANK = Explanation("time_it")


def wait(old, new, slowdown):
    sides = [{tuple(stack.split(";")): own for stack, own in side.items()} for side in (old, new)]
    sites = {name: Site(name, "" if name[0] in "aIb" else "toy") for side in sides for key in side for name in key}
    return find_wait(Trees(*sides, sites), slowdown, 0.9, {"toy"})


def test_a_lock_is_named_with_what_its_holder_waits_for():
    found = wait({"bench;get;connect;I/O": 4}, {"bench;get;connect;I/O": 2, "bench;get;a lock": 10}, 8)
    assert (found.what, found.site.name, found.meanwhile) == ("a lock", "get", "connect")


def test_a_wait_that_moved_or_is_the_users_own_is_no_cause():
    assert wait({"bench;get;I/O": 4}, {"bench;fetch;I/O": 4}, 2) is None
    assert wait({"bench;a sleep": 1}, {"bench;a sleep": 5}, 4) is None


def test_the_users_own_wait_is_named_where_a_changed_package_causes_it():
    assert wait({"setup;a_fixture;a sleep": 1}, {"setup;a_fixture;a sleep": 6}, 5).site.name == "a_fixture"


def trees_of(old, new):
    """A function belongs to the package that its name starts with."""
    sides = [{tuple(stack.split(";")): own for stack, own in side.items()} for side in (old, new)]
    owners = {"app": "", WAITING: "", "json": "python"}
    tops = {name: name.partition(":")[0] for side in sides for stack in side for name in stack}
    sites = {
        name: Site(name, owners.get(top, top.split(".")[0]), top.replace(".", "/") + ".py")
        for name, top in tops.items()
    }
    return Trees(*sides, sites)


def test_the_time_is_divided_by_package_and_adds_up():
    trees = trees_of(
        {"app: view": 2, "app: view;toy: dump": 1, "app: view;orm: get": 1},
        {"app: view": 2, "app: view;toy: dump;json: dumps": 4, "app: view;orm: get": 1, f"orm: get;{WAITING}": 2},
    )
    spent = time_spent(trees, (4, 10), (0, 1), {"toy"})
    assert [(each.owner, *each.seconds) for each in spent[:3]] == [("toy", 1, 4), (WAITING, 0, 2), (COLLECTOR, 0, 1)]
    table, sentence = spent_parts(spent)
    assert (table.rows[0], table.rows[-1]) == (
        ["toy (changed)", "1.0", "4.0", "+3.0"],
        ["in all", "4.0", "10.0", "+6.0"],
    )
    assert ["your own code", "2.0", "2.0", "+0.0"] in table.rows
    assert sentence == "The largest rise is in toy, from toy: dump (toy.py) +3.0 s."
    assert time_spent(trees, (4, 10), (0, 1), {"python"})[0].owner == "python"


@pytest.mark.parametrize(("old_calls", "is_new"), [(0, True), (1, False)])
def test_an_import_is_new_only_if_the_counts_say_so(old_calls, is_new):
    trees = trees_of({"toy: <module>": 1}, {"toy: <module>": 1, "toy: <module>;big: <module>;big.core: <module>": 4})
    functions = [
        Function("toy: <module>", (0, 0), (0, 0), (1, 1)),
        Function("big: <module>", (0, 0), (0, 0), (old_calls, 1)),
    ]
    words = cause_sentence(replace(BLANK, imports=new_imports(trees, functions, 4, {"toy"})))
    assert (
        words == "In time_it, toy (toy.py) now imports big, which takes 4.0 s; that is 100% of the slowdown." * is_new
    )


def test_the_collector_has_its_share_and_changed_settings():
    def asked(*collecting):
        clocks = [
            Recorded([{"collecting": each, "collections": 9, "collector": {"state": "on", "thresholds": at}}], 1, 1)
            for each, at in zip(collecting, ("700", "7"), strict=True)
        ]
        inquiry = SimpleNamespace(slowdown=1, clocks=clocks, collecting=collecting, functions=[], sides=[[], []])
        return collector.ask(inquiry, BLANK)

    words = cause_sentence(asked(0.1, 0.9))
    assert "garbage collection is 80% of the slowdown" in words and words.endswith("thresholds 7 in place of 700.")
    assert asked(0.1, 0.2) == BLANK


def test_a_build_is_only_likely_the_cause_and_only_if_it_differs():
    def words(old=OPTIMISED, **changes):
        builds = side_by_side("toy", [old], [replace(old, file="_c.abi3.so", **changes)], ["c.c"])
        return cause_sentence(replace(BLANK, builds=builds))

    assert "likely built without optimisation" in words(reloads=0.03)
    assert "records -O0 in place of -O3" in words(replace(OPTIMISED, levels=("-O3",)), levels=("-O0",))
    assert words(assertions=True, vectors=()).startswith("The build may matter too: the new _c.abi3.so has assertions")
    assert words(compilers=("GCC 14.1",), reloads=0.01) == words(replace(OPTIMISED, reloads=0.03)) == ""


def test_beside_another_cause_a_function_needs_evidence_of_its_own():
    site = Site("toy: f", "toy")
    slower, new = (replace(BLANK, cause=Cause(site, how, 1), wait=Wait("I/O", site, 1)) for how in ("slower", "new"))
    assert (explain.without_bystander(slower).cause, explain.without_bystander(new)) == (None, new)


def test_what_was_found_is_kept_when_the_budget_ends(monkeypatch):
    def late(inquiry, answer):
        raise OutOfTime

    monkeypatch.setattr(explain, "KINDS", {"one": lambda _, answer: replace(answer, stacks={"f": (1, 2)}), "two": late})
    found = explain._inquire(SimpleNamespace(unavailable={}), BLANK)
    assert (found.stacks, found.unasked) == ({"f": (1, 2)}, ("two",))


def test_a_new_function_is_given_with_the_path_to_it():
    diffs = {"toy: hook": "--- old\n+++ new\n@@\n+def hook():\n+    pass"}
    cause = Cause(Site("toy: hook", "toy"), "new", 1, diffs=diffs, path=("b: time_it", "json: loads"))
    assert "toy: hook, reached through b: time_it → json: loads, is new;" in cause_sentence(replace(BLANK, cause=cause))


def test_the_one_commit_that_is_left_is_named_as_likely():
    assert lead_words(Lead("toy", "a" * 40, "b" * 40, 1, "url")).startswith("likely toy commit bbbbbbbbbb,")
