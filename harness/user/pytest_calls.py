"""Running an ordinary test as pytest would, and stepping in at the moment when pytest calls it."""

import functools
import gc
import inspect
import random
import sys
from typing import Any, Callable, Generator, List, Optional

import pytest
from _pytest.runner import runtestprotocol

from .pytest_session import KEEPS_FIXTURES

# It is given the test's call, with its fixtures ready, and must make that call once.
Action = Callable[[Callable[[], None]], Any]


def _is_plain(function: Any) -> bool:
    """Not async, which only its plugin can run."""
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return False
    inner = inspect.unwrap(function)
    return not any(inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each) for each in (function, inner))


def _seed(number: int) -> None:
    """Both sides then draw the same inputs."""
    random.seed(number)
    if hasattr(sys.modules.get("numpy.random"), "seed"):
        sys.modules["numpy.random"].seed(number)


def _forget_warnings(config: Any) -> None:
    """pytest keeps each one until the session ends, so a new deprecation would look like a leak."""
    del getattr(getattr(config.hook, "pytest_warning_recorded", None), "_call_history", [])[:]
    getattr(config.pluginmanager.get_plugin("terminalreporter"), "stats", {}).pop("warnings", None)


class Run:
    """A plugin for one run of one test, with fixtures of its own."""

    def __init__(self, item: Any, action: Action) -> None:
        self.item, self.action = item, action
        self.reports: List[Any] = []
        self.is_called = False
        # What the action returned.
        self.result: Any = None

    def start(self, seed: int) -> None:
        item = self.item
        if getattr(item, "cls", None) and inspect.ismethod(getattr(item, "_obj", None)):  # a new instance of its class
            item._obj = None
            vars(item).pop("_instance", None)
        del item._report_sections[:]
        _seed(seed)
        # With its parent as the next item, only the test's own fixtures are torn down.
        item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent if KEEPS_FIXTURES else None)
        _forget_warnings(item.config)

    def _stepping_in(self, function: Any) -> Any:
        @functools.wraps(function)
        def step_in(*args: Any, **kwargs: Any) -> Any:
            results = []

            def call() -> None:
                results.append(function(*args, **kwargs))

            # Otherwise pytest's own garbage decides whether the collector runs during the call.
            gc.collect(1)
            self.is_called, self.result = True, self.action(call)
            return results[0]

        if inspect.ismethod(function):  # pytest finds the instance here
            vars(step_in)["__self__"] = function.__self__
        return step_in

    def calling(self) -> Generator[None, Any, None]:
        """Step in as near to the test as can be: unittest's `setUp` and a plugin's event loop stay outside."""
        owner, name = self.item, "runtest"
        if isinstance(owner, pytest.Function) and _is_plain(owner.obj):
            name = "_obj"
        elif hasattr(getattr(owner, "instance", None), "_asyncioTestContext"):
            owner, name = owner.instance, "_callTestMethod"
        before = vars(owner).get(name)
        setattr(owner, name, self._stepping_in(getattr(owner, name)))
        yield
        delattr(owner, name)
        if before:
            setattr(owner, name, before)


class Runner:
    """The plugin that hands pytest's hooks to the current run."""

    def __init__(self) -> None:
        self.run: Optional[Run] = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> bool:
        """Without logging, since other plugins would keep the reports of thousands of runs."""
        assert self.run
        self.run.reports += runtestprotocol(item, log=False, nextitem=nextitem)
        return True

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Subtests log their own reports."""
        if self.run and report.failed:
            self.run.reports.append(report)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        assert self.run
        yield from self.run.calling()
