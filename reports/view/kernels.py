"""What `explain` says about the GPU's kernels, copies and gaps."""

from collections.abc import Iterator

from bumpbench.study.explanations import GpuWork, Kernel

from .blocks import Table
from .figures import scale_for

GAINERS, LOSERS = 12, 8
LONGEST_NAME = 100
# A kernel counts as changed if its time moved by this share of itself, and by this share of all the GPU's work.
OWN_SHARE, WHOLE_SHARE = 0.02, 0.002


def short_name(name: str) -> str:
    """C++ templates make names of thousands of characters. report.json has them whole."""
    name = name.removeprefix("void ").replace("(anonymous namespace)::", "").replace("at::native::", "")
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"


def change_of(kernel: Kernel) -> str:
    old, new = kernel.count
    if not old:
        return "appeared"
    if not new:
        return "vanished"
    if abs(new / old - 1) > OWN_SHARE:
        return "runs more often" if new > old else "runs less often"
    return "slowed" if kernel.gain > 0 else "sped up"


def changed_kernels(work: GpuWork) -> list[Kernel]:
    least = WHOLE_SHARE * max(work.busy)
    return [
        each for each in work.kernels if not all(each.count) or abs(each.gain) > max(least, OWN_SHARE * each.seconds[0])
    ]


def kernel_parts(work: GpuWork | None) -> Iterator[str | Table]:
    if work is None:
        return
    if work.problem:
        yield f"The GPU's kernels are not shown: {work.problem}."
        return
    scale = scale_for("s", [max(*work.busy, *work.idle)])

    def figures(old: float, new: float) -> list[str]:
        gain = f"{(new - old) / scale.size:+,.3f}".replace("-", "−")
        return [gain, f"{new / scale.size:,.3f}", f"{old / scale.size:,.3f}"]

    def counts(old: float, new: float) -> str:
        return " → ".join(dict.fromkeys(f"{round(count, 2):,g}" for count in (old, new)))

    def total(name: str, copies: bool) -> list[str]:
        some = [each for each in work.kernels if each.copy == copies]
        seconds = (sum(each.seconds[side] for each in some) for side in (0, 1))
        return [name, *figures(*seconds), counts(*(sum(each.count[side] for each in some) for side in (0, 1)))]

    columns = [f"gained ({scale.unit})", "new", "old", "count"]
    yield "What the GPU did in one call, under the profiler, which widens the gaps a little."
    totals = [total("kernels", False), total("copies and fills", True), ["launch gaps", *figures(*work.idle), ""]]
    yield Table(["on the GPU", *columns], totals, range(1, 5))
    changed = changed_kernels(work)
    shown = [each for each in changed if each.gain > 0][:GAINERS] + [each for each in changed if each.gain <= 0][
        -LOSERS:
    ]
    if not shown:
        yield f"The same kernels ran on both sides, and none changed by {OWN_SHARE:.0%}."
        return
    rows = [[short_name(each.name), change_of(each), *figures(*each.seconds), counts(*each.count)] for each in shown]
    yield Table(["kernel or copy", "change", *columns], rows, range(2, 6))
    if len(changed) > len(shown):
        yield f"{len(changed) - len(shown)} more changed by less. report.json has them all."


def kernel_sentence(benchmark: str, work: GpuWork | None, verdict: str) -> str:
    """Empty unless the GPU's work, and not the host, explains most of the verdict."""
    if work is None or work.problem or verdict not in ("slower", "faster"):
        return ""
    sign = 1 if verdict == "slower" else -1
    busy, idle = (sign * (new - old) for old, new in (work.busy, work.idle))
    changed = changed_kernels(work)
    if not changed or busy <= max(idle, 0):
        return ""
    kernel, verb = (changed[0], "gained") if verdict == "slower" else (changed[-1], "lost")
    kind = "copy" if kernel.copy else "kernel"
    return f"In {benchmark}, the {kind} {short_name(kernel.name)} {change_of(kernel)}, and {verb} the most time."
