"""Which of a benchmark's results count when two cells' outputs are compared."""

from bumpbench.study.model import Output
from bumpbench.study.store.ledger import Ledger

from .outputs import compare_outputs

UNCONFIRMED = "it differs in a process shared with other benchmarks, and is not yet confirmed in one of its own"


def compared_outputs(ledger: Ledger, old: str, new: str, benchmark: str) -> tuple[Output, str | None]:
    """In a shared process, what an earlier benchmark left behind can change a result. So there it can only match."""
    trial = ledger.trial(new, benchmark)
    if trial is None:  # its line was damaged and deleted
        return "unchecked", None
    given = ledger.session.tolerances.get(trial.entry)
    tolerance = trial.tolerance if given is None else given
    own = [ledger.outputs[cell, benchmark] for cell in (old, new)]
    if all(own):
        return compare_outputs(own[0], own[1], tolerance)
    before, after = ([*ledger.outputs[cell, benchmark], *ledger.shared_outputs[cell, benchmark]] for cell in (old, new))
    found = compare_outputs(before, after, tolerance)
    return ("unchecked", UNCONFIRMED) if found[0] == "differs" else found
