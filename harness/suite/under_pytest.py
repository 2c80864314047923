"""Following pytest from test to test, with the project's own plugins and options."""

import os
from typing import Any, Callable, Dict, Generator, List, Tuple

import pytest
from _pytest import config as configuration
from _pytest.runner import runtestprotocol

from ..user.pytest_reports import file_of, why_failed, why_skipped
from .steps import Steps

Wrapper = Generator[None, Any, None]
# Options that would end the run early, choose tests by an earlier run, move them to other processes or trace them.
OVERRULED: Dict[str, Any] = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "usepdb": False,
    "showlocals": False,
    "lf": False,
    "failedfirst": False,
    "newfirst": False,
    "stepwise": False,
    "testmon": False,
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "cov_source": [],
    "reuse_db": False,
    "benchmark_disable": True,
}
SEEDS = ("randomly_seed", "random_order_seed")


def install(steps: Steps) -> None:
    original = configuration.get_config

    def get_config(*arguments: Any, **keywords: Any) -> Any:
        config = original(*arguments, **keywords)
        if steps.claim():
            config.pluginmanager.register(Plugin(steps))
        return config

    configuration.get_config = get_config  # type: ignore[assignment,unused-ignore]


def _name(item: Any) -> str:
    return ".".join([*(node.name for node in item.listchain() if isinstance(node, pytest.Class)), item.name])


def _outcome(report: Any) -> Tuple[str, str]:
    return ("failed", why_failed(report)) if report.failed else ("skipped", why_skipped(report))


class Plugin:
    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.unloaded: Dict[str, Tuple[str, str]] = {}
        self.places: Dict[int, int] = {}
        self.reports: List[Any] = []
        # How many of the session's items have begun, and how many tests were wanted when those were last filtered.
        self.begun = self.wanted = 0

    def _overrule(self, options: Any) -> None:
        values = dict(OVERRULED, **dict.fromkeys(SEEDS, self.steps.settings["seed"]))
        for name, value in values.items():
            if hasattr(options, name):
                setattr(options, name, str(value) if name == "random_order_seed" else value)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, parser: Any, args: List[str]) -> Wrapper:
        self._overrule(early_config.known_args_namespace)
        guard = self.steps.guard
        if guard:
            guard.install()  # again, to come before pytest's own finder
            if guard.lies_in_installed_package:  # the mode `importlib` would load the package by its path
                args.append("--import-mode=prepend")
        yield
        # The settings may name a plugin that is not installed, such as pytest-cov. Its options are left out.
        unknown = set(parser.parse_known_and_unknown_args(args)[1])
        before = ["", *args]
        is_value = [last in unknown and "=" not in last and word[:1] != "-" for last, word in zip(before, args)]
        args[:] = [
            word
            for word, maybe in zip(args, is_value)
            if word not in unknown and not (maybe and not os.path.exists(word.partition("::")[0]))
        ]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Wrapper:
        self._overrule(config.option)
        if getattr(config.option, "random_order_bucket", "").startswith("default:"):
            config.option.random_order_seed = "default:{}".format(self.steps.settings["seed"])  # a plain one shuffles
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        report = (yield).get_result()
        if not report.passed:
            self.unloaded[file_of(collector)] = _outcome(report)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> Wrapper:
        self.places = {id(item): place for place, item in enumerate(session.items)}
        self.steps.begin([(file_of(item), _name(item)) for item in session.items], self.unloaded)
        self._leave_out(session.items, 0)
        close = _keeping_fixtures(session)
        outcome = yield
        del session._setupstate.teardown_exact
        self.steps.end(bool(outcome.excinfo) and outcome.excinfo[0] is KeyboardInterrupt, close)

    def _leave_out(self, items: List[Any], first: int) -> None:
        wanted = self.steps.wanted
        if len(wanted) != self.wanted:
            items[first:] = [item for item in items[first:] if self.places[id(item)] in wanted]
            self.wanted = len(wanted)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.append(report)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> Wrapper:
        steps, place = self.steps, self.places.get(id(item), -1)
        if place in steps.wanted and hasattr(pytest, "version_tuple"):  # pytest 7
            if steps.repeat_seconds:
                steps.repeat(place, lambda: _passes_again(item))
            elif place == steps.warmed:
                _passes_again(item)
                steps.start_test()
        self.reports = []
        if (yield).excinfo:
            return
        self.begun, self.wanted = self.begun + 1, self.wanted - 1
        # A test that a plugin ran again has passed if its last run did.
        reports = self.reports[max([0, *(n for n, each in enumerate(self.reports) if each.when == "setup")]) :]
        problem = min((each for each in reports if each.failed or each.skipped), key=lambda r: r.skipped, default=None)
        if place not in steps.wanted:
            pass
        elif problem:
            fixtures = sum(each.duration for each in reports if each.passed and each.when != "call")
            steps.did_not_pass(place, *_outcome(problem), str(problem.longrepr), fixtures)
        else:
            steps.passed(place)
        # The shared fixtures were kept for the next item, so that one must run.
        self._leave_out(item.session.items, self.begun + (nextitem is not None))


def _keeping_fixtures(session: Any) -> Callable[[], None]:
    """After the last test, only what is below the session is torn down. Returns what tears down the rest."""
    state = session._setupstate
    tear_down = state.teardown_exact
    state.teardown_exact = lambda *items: tear_down(*items[:-1], items[-1] or session)
    return getattr(state, "teardown_all", None) or (lambda: tear_down(None))  # before pytest 7, and since


def _passes_again(item: Any) -> bool:
    """With its parent as the next item, only the test's own fixtures are torn down."""
    reports = runtestprotocol(item, log=False, nextitem=item.parent)
    del item._report_sections[:]
    item._initrequest()
    return all(report.passed for report in reports)
