"""The keeper, driven through its own protocol."""

import json
import select
import subprocess
import sys

import pytest

from bumpbench.images.backends.interface import harness_folder


@pytest.mark.core
def test_a_child_that_is_ended_between_two_slices_leaves_its_parent_ready():
    """As when the budget ends in the middle of a long call. A slice stops the parent too."""
    command, pipe = [sys.executable, str(harness_folder() / "launch.py")], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as keeper:

        def ask(verb, **arguments):
            keeper.stdin.write(json.dumps({"do": verb, **arguments}).encode() + b"\n")
            assert select.select([keeper.stdout], [], [], 60)[0], f"no answer to {verb}"
            return json.loads(keeper.stdout.readline())

        first = ask("fork", seed=1)["pid"]
        assert ask("resume", slice=0.01)["running"]
        assert ask("end") == {"status": "ok"}
        assert ask("fork", seed=2)["pid"] != first
