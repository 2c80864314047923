"""One file for each command. Its `command` function declares the options, calls the API and prints.

Each file imports the rest of bumpbench inside its functions, so that `--help` and `plan` answer at once.
"""
