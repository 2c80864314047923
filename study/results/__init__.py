"""From a ledger to the findings that a report shows."""
