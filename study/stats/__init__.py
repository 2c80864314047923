"""From samples to verdicts, within the report's error budget."""
