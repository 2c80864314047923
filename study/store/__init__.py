"""The run folder: its typed records, the ledger that indexes them, and continuing a run."""
