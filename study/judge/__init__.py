"""From the evidence in a ledger to verdicts. It knows nothing of processes or of the budget."""
