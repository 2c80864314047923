"""The notes under a table that come from one comparison."""

from collections.abc import Iterator

from bumpbench.study.model import MEMORY, Comparison

from .figures import counted, duration


def comparison_notes(comparison: Comparison) -> Iterator[str]:
    if comparison.output_detail:
        what = "The output differs" if comparison.output == "differs" else "The output is unchecked"
        yield f"{what}: {comparison.output_detail}."
    if comparison.verdict == "inconclusive" and comparison.metric not in MEMORY and comparison.schedule != "apart":
        opening = f"Open after {counted(comparison.rounds, 'round')}"
        if not comparison.seconds_to_settle:
            yield f"{opening}, and too near the threshold for more time to help. Try another --threshold."
        elif comparison.low is None:
            yield f"{opening}; a verdict needs six, so at least {duration(comparison.seconds_to_settle)} more."
        else:
            yield f"{opening}; about {duration(comparison.seconds_to_settle)} more should settle it."
    elif comparison.estimator == "mean":
        yield "The figures are means, which decided this verdict: they count the occasional slow call in full."
    if comparison.nodes:
        yield f"Measured on {', then '.join(comparison.nodes)}."
    yield from comparison.notes
