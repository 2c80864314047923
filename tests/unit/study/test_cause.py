"""From two call trees to the function that is named."""

import pytest

from bumpbench.study.explanations import Cause, Function, Site
from bumpbench.study.search.call_trees import Trees, short_symbol
from bumpbench.study.search.cause import by_entry, find_cause

PACKAGES = {"bench": "", "sum": "python", "inspect": "python", "thread": "python", "other": "other", "(waiting)": ""}


def cause(old, new, calls=None, edited=(), quantum=0.0, difference=None):
    """A tree maps stacks, written with spaces, to their own time. Any function not in PACKAGES is of `toy`."""
    sides = [{tuple(stack.split()): own for stack, own in side.items()} for side in (old, new)]
    sites = {name: Site(name, PACKAGES.get(name, "toy")) for side in sides for stack in side for name in stack}
    functions = [Function(name, (0, 0), (0, 0), counts) for name, counts in (calls or {}).items()]
    difference = difference or sum(new.values()) - sum(old.values())
    trees = Trees(*sides, sites, (quantum, quantum))
    return find_cause(trees, difference, {"toy"}, functions, lambda sites: dict.fromkeys(edited, "a diff"))


def test_a_new_wrapper_is_named_and_not_charged_for_what_it_wraps():
    found = cause(
        {"bench api work": 2}, {"bench api wrapper work": 2, "bench api wrapper inspect": 8}, {"wrapper": (0, 1)}
    )
    assert (found.site.name, found.how, found.share) == ("wrapper", "new", 1)
    assert [each.name for each in found.callers] == ["api"]


def test_a_function_whose_calls_were_not_counted_is_not_said_to_be_new():
    assert cause({"bench api": 1}, {"bench api": 1, "bench api close": 8}).how == "slower"


def test_the_work_of_another_thread_is_named_in_place_of_the_wait_for_it():
    old, new = ({"bench api (waiting)": own, "thread worker sum": own} for own in (1, 5))
    found = cause(old, new, difference=4)
    assert ([each.name for each in found.callers], found.site.name) == (["api"], "worker")


def test_stripped_code_is_named_by_the_function_that_python_called():
    def profile(seconds):
        natives = [{"place": ["", name, name], "native": True, "callees": []} for name in ("read", "len")]
        return [{"place": ["toy", "api", "api"], "native": False, "callees": [(1, seconds), (2, 9)]}, *natives]

    counted, site = [[profile(1)], [profile(5)]], Site("toy: (no symbol)", "toy", "toy.so", native=True)
    nameless = Cause(site, "slower", 1, callers=(Site("toy: api", "toy"),))
    assert by_entry(nameless, counted, 4).site == Site("toy: read (C)", "toy", "toy.so", native=True)
    assert by_entry(nameless, counted, 40) == nameless


def test_a_function_that_is_called_more_is_named_with_its_edited_caller():
    calls = {"api": (1, 1), "lookup": (10, 100), "leaf": (10, 100)}
    found = cause({"bench api lookup leaf": 1}, {"bench api lookup leaf": 10}, calls, edited=["api"])
    assert (found.site.name, found.how, found.calls, list(found.diffs)) == ("lookup", "called_more", (10, 100), ["api"])


def test_the_users_function_that_now_runs_more_often_is_named_too():
    found = cause({"setup bench": 2}, {"setup bench": 12}, {"setup": (2, 12), "bench": (2, 12)})
    assert (found.site.name, found.repeats) == ("setup", (Site("bench", ""), 2, 12))


def test_the_edited_function_is_named_and_neither_the_users_nor_sum():
    found = cause({"bench api work helper sum": 1}, {"bench api work helper sum": 5}, edited=["work"])
    assert (found.site.name, found.how, found.changed) == ("work", "slower", True)


def test_a_gain_spread_over_many_callees_is_their_callers():
    old, new = ({f"bench api part{n}": own for n in range(5)} for own in (1, 2))
    assert cause(old, new).site.name == "api"


def test_a_package_that_did_not_change_is_only_a_lead():
    found = cause({"bench other": 1, "bench api": 1}, {"bench other": 5, "bench api": 1})
    assert (found.site.name, found.changed) == ("other", False)


def test_nothing_is_named_for_the_users_own_code_or_for_the_noise_of_sampling():
    assert cause({"bench sum": 1, "bench api": 1}, {"bench sum": 5, "bench api": 1.1}) is None
    assert cause({"bench api": 5, "bench": 5}, {"bench api": 6, "bench": 5}, quantum=0.1) is None


@pytest.mark.parametrize(
    ("symbol", "short"),
    [
        ("polars::read_rows::h0123456789abcdef", "polars::read_rows"),
        ("xla::Run<float, Box<int>>(int, char) const", "xla::Run"),
        ("sort.constprop.0", "sort"),
        ("0x7f12ab", "(no symbol)"),
    ],
)
def test_two_builds_of_a_native_function_have_one_name(symbol, short):
    assert short_symbol(symbol) == short
