"""The function that gained the time."""

from dataclasses import replace

from bumpbench.study.explanations import Explanation
from bumpbench.study.search.call_trees import NO_SYMBOL
from bumpbench.study.search.cause import behind, by_entry

from .interface import Inquiry
from .packages import time_spent

OTHER_THREADS = "(threads without Python)"


def ask(inquiry: Inquiry, answer: Explanation) -> Explanation:
    if not inquiry.times:
        return answer
    (profiler, trees), difference = inquiry.time_trees, inquiry.slowdown
    used, stacks, cause = [profiler], trees.stored(), inquiry.cause(trees, difference)
    if difference and profiler == "samples" and not (answer.has_other_cause or (cause and cause.changed)):
        # Native code that the user's code calls has no Python frame.
        native = inquiry.sampled("py-spy") or inquiry.estimated()
        if (inner := inquiry.cause(native, difference)) and inner.changed:
            stacks, cause = native.stored(), inner
            # The samples saw only the caller of that code, or the wait for the process that runs it.
            spent = time_spent(native.without_waiting(), inquiry.times, inquiry.collecting, inquiry.changed)
            answer = replace(answer, spent=spent)
            used = ["cProfile" if "py-spy" in inquiry.unavailable else "py-spy"]
    if cause and NO_SYMBOL in cause.site.name:
        cause = by_entry(cause, inquiry.sides, difference)
    # A pool's threads often spin while they have no work. So they count only where Python waits for them.
    is_elsewhere = (not cause or cause.waits) and any(side[-1].native_threads for side in inquiry.counted)
    if difference and is_elsewhere and (pool := inquiry.sampled("perf")):
        used, stacks = [*used, "perf"], stacks | pool.stored([OTHER_THREADS])
        inner = inquiry.cause(pool, difference)
        if inner and (inner.changed or not cause):
            cause = behind(cause, inner) if cause else inner
    return replace(answer, profilers=tuple(used), stacks=stacks, cause=cause)
