"""Code that can be timed only once in a process, such as an import."""

import subprocess
import sys
import textwrap
from typing import Callable

from .protocol import Refusal

# Whatever the code prints goes to stderr, so that stdout holds only the measured seconds.
PROGRAM = """
import os, sys, timeit
number, figure = int(sys.argv[3]), os.dup(1)
os.dup2(2, 1)
os.write(figure, repr(timeit.Timer(sys.argv[1], sys.argv[2]).timeit(number) / number).encode())
"""


def timed_in_new_process(code: str, setup: str, number: int = 1) -> Callable[[], float]:
    """A function that runs the code in a new interpreter, and returns its seconds, not counting start-up."""
    command = [sys.executable, "-c", PROGRAM, textwrap.dedent(code), textwrap.dedent(setup), str(number)]

    def call() -> float:
        done = subprocess.run(command, stdout=subprocess.PIPE)
        if done.returncode or not done.stdout:
            raise Refusal("its new process ended with status {}".format(done.returncode))
        return float(done.stdout)

    return call
