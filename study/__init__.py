"""Experiments: scheduling, the run folder and statistics."""
