"""Runs inside a cell: timing, device sync, version probes and workloads.

This folder is mounted on its own, so it uses relative imports and the standard library of Python 3.6 only.
"""
