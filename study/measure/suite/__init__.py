"""From a project's ordinary tests to the few that are timed. docs/tests.md describes the steps."""
