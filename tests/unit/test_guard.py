"""The guard that keeps processes out of the unit tests."""

import multiprocessing
import os
import subprocess

import pytest

WAYS = {
    "subprocess": lambda: subprocess.run(["true"]),
    "system": lambda: os.system("true"),
    "posix_spawn": lambda: os.posix_spawnp("true", ["true"], {}),
    "fork": lambda: os.fork() or os._exit(0),
    "spawn": lambda: multiprocessing.get_context("spawn").Process().start(),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_unit_test_that_starts_a_process_fails(way):
    with pytest.raises(pytest.fail.Exception, match="may not start a process"):
        WAYS[way]()
