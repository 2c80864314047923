"""Following any of unittest's runners from test to test, Django's among them."""

import copy
import os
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


def _is_shared(subject: Any) -> bool:
    """Whether an entry of the result is about the set-up or teardown of a class or module."""
    return type(subject).__name__ == "_ErrorHolder"


def _address(case: Any) -> Tuple[str, str]:
    doctest = getattr(case, "_dt_test", None)
    if doctest:
        return doctest.filename or ".", case.id()
    module = type(case).__module__
    file = getattr(sys.modules.get(module), "__file__", None) or module
    return file, re.sub("^" + re.escape(module + "."), "", case.id())


def _file_of(module: str) -> str:
    """Of a module that did not load."""
    stem = module.replace(".", "/")
    paths = (os.path.join(folder, stem + end) for folder in sys.path for end in (".py", "/__init__.py"))
    return next(filter(os.path.isfile, paths), stem + ".py")


def _why_unloaded(case: Any) -> Tuple[str, str]:
    error = getattr(case, "_exception", None)
    return ("failed", error_in(str(error))) if error else ("skipped", "its module skips itself")


class Run:
    """A test's time runs from the end of the one before, so that it holds the set-up of its class and module."""

    def __init__(self, steps: Steps, suite: Any, result: Any) -> None:
        self.steps, self.result = steps, result
        everything = list(_cases(suite))
        cases = [each for each in everything if not _is_unloaded(each)]
        self.unloaded = {_file_of(e._testMethodName): _why_unloaded(e) for e in everything if _is_unloaded(e)}
        self.addresses = list(map(_address, cases))
        # The suite drops each test once it has run, and no reference here may keep it alive.
        self.places = {id(each): place for place, each in enumerate(cases)}
        self.next, self.seen = 0, {"errors": 0, "failures": 0, "skipped": 0, "expectedFailures": 0}
        # The outcome and the text of the set-up of a class or module that failed or skipped since the latest test.
        self.shared: Optional[Tuple[str, str]] = None

    def wants(self, case: Any) -> bool:
        place = self.places.get(id(case))
        if place is None or place < self.next:
            return not _is_unloaded(case)
        self.passed_over(place)
        if (self.steps.repeat_seconds or place == self.steps.warmed) and place in self.steps.wanted:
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

    def passed_over(self, place: int) -> None:
        """Report the tests before this one that their set-up kept from running. That starts the next test's clock."""
        if self.next < place:
            self.shared = next((each[1:] for each in reversed(self._news()) if _is_shared(each[0])), self.shared)
        while self.shared and self.next < place:
            if self.next in self.steps.wanted:
                self.steps.did_not_pass(self.next, self.shared[0], error_in(self.shared[1]), self.shared[1])
            self.next += 1

    def after(self, case: Any) -> None:
        steps, place = self.steps, self.places.pop(id(case), -1)
        if place < 0:
            return
        self.next, self.shared = max(self.next, place + 1), None
        own = [each for each in self._news() if not _is_shared(each[0])]
        if place not in steps.wanted:
            return
        if own:
            steps.did_not_pass(place, own[0][1], error_in(own[0][2]), own[0][2])
            return
        if steps.repeat_seconds:
            steps.repeat(place, self._passes_again)
        elif place == steps.warmed:
            steps.start_test()
            if not self._passes_again():
                steps.did_not_pass(place, "failed", "it does not pass twice in one process")
                return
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
        this.passed_over(len(this.addresses))
        steps.end()
        return outcome

    module.TestSuite.run, module.BaseTestSuite.__iter__ = run, wanted_cases
