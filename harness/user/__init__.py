"""The user's own benchmarks: functions, asv suites and commands."""
