"""Running a project's own test command, one turn at a time.

`command.py` runs in the worker, and starts the command. All else runs inside the command's Python processes.
"""
