"""Timing a project's tests with its own command, both sides in step."""
