"""Following any of unittest's runners from test to test, Django's among them."""

import copy
import re
import sys
from typing import Any, Dict, Iterator, List, Optional, Tuple

from ..protocol import error_in
from .steps import Steps


def _cases(suite: Any) -> Iterator[Any]:
    for each in suite:
        if hasattr(each, "__iter__"):
            yield from _cases(each)
        else:
            yield each


def _is_unloaded(case: Any) -> bool:
    """unittest stands a test of its own in for a module that does not load or skips itself."""
    return type(case).__module__ == "unittest.loader"


def _address(case: Any) -> Tuple[str, str]:
    doctest = getattr(case, "_dt_test", None)
    if doctest:
        return doctest.filename or ".", case.id()
    module = type(case).__module__
    file = getattr(sys.modules.get(module), "__file__", None) or module
    return file, re.sub("^" + re.escape(module + "."), "", case.id())


def _why_unloaded(case: Any) -> Tuple[str, str]:
    error = getattr(case, "_exception", None)
    return ("failed", error_in(str(error))) if error else ("skipped", "its module skips itself")


class Run:
    """A test's time runs from the end of the one before, so that it holds the set-up of its class and module."""

    def __init__(self, steps: Steps, suite: Any, result: Any) -> None:
        self.steps, self.result = steps, result
        everything = list(_cases(suite))
        cases = [each for each in everything if not _is_unloaded(each)]
        self.unloaded = {
            each._testMethodName.replace(".", "/") + ".py": _why_unloaded(each)
            for each in everything
            if _is_unloaded(each)
        }
        self.addresses = list(map(_address, cases))
        # The suite drops each test once it has run, and no reference here may keep it alive.
        self.places = {id(each): place for place, each in enumerate(cases)}
        self.next, self.seen = 0, {"errors": 0, "failures": 0, "skipped": 0, "expectedFailures": 0}

    def wants(self, case: Any) -> bool:
        place = self.places.get(id(case))
        if place is None or place < self.next:
            return not _is_unloaded(case)
        if self.steps.repeat_seconds and place in self.steps.wanted:
            self.fresh = copy.copy(case)
        return place in self.steps.wanted

    def _news(self) -> List[Tuple[Any, str, str]]:
        """What the result has gained: the test, class or module, its outcome, and the text."""
        news = []
        for kind, count in self.seen.items():
            entries = getattr(self.result, kind, ())
            news += [
                (of, "failed" if kind in ("errors", "failures") else "skipped", str(text))
                for of, text in entries[count:]
            ]
            self.seen[kind] = len(entries)
        return news

    def after(self, case: Optional[Any]) -> None:
        """None stands for the end of the run."""
        steps, place = self.steps, len(self.addresses) if case is None else self.places.pop(id(case), -1)
        if place < 0:
            return
        news = self._news()
        shared = [each for each in news if type(each[0]).__name__ == "_ErrorHolder"]
        # Tests that the runner passed over: the set-up of their class or module failed, or skipped them.
        for missed in range(self.next, place) if shared else ():
            if missed in steps.wanted:
                steps.did_not_pass(missed, shared[0][1], error_in(shared[0][2]), shared[0][2])
        self.next = max(self.next, place + 1)
        own = [each for each in news if each not in shared]
        if place not in steps.wanted:
            return
        if own:
            steps.did_not_pass(place, own[0][1], error_in(own[0][2]), own[0][2])
            return
        if steps.repeat_seconds:
            steps.repeat(place, self._passes_again)
        steps.passed(place)

    def _passes_again(self) -> bool:
        result = sys.modules["unittest"].TestResult()
        copy.copy(self.fresh)(result)
        return bool(result.wasSuccessful())


def install(module: Any, steps: Steps) -> None:
    run_suite, iterate = module.TestSuite.run, module.BaseTestSuite.__iter__
    active: Dict[str, Run] = {}

    def wanted_cases(suite: Any) -> Iterator[Any]:
        return filter(active["run"].wants, iterate(suite)) if active else iterate(suite)

    def run(suite: Any, result: Any, *arguments: Any, **keywords: Any) -> Any:
        if not steps.claim():
            return run_suite(suite, result, *arguments, **keywords)
        this, stop_test = Run(steps, suite, result), result.stopTest

        def stopped(case: Any) -> None:
            stop_test(case)
            this.after(case)

        result.stopTest, result.failfast = stopped, False
        steps.begin(this.addresses, this.unloaded)
        active["run"] = this
        try:
            outcome = run_suite(suite, result, *arguments, **keywords)
        finally:
            active.clear()
        this.after(None)
        steps.end()
        return outcome

    module.TestSuite.run, module.BaseTestSuite.__iter__ = run, wanted_cases
