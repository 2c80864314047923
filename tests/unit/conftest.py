"""Unit tests start no process. A test that needs one belongs in tests/e2e."""

import sys

import pytest

# Python raises one of these audit events for each way of starting a process, however the function was imported.
STARTS = {"os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.system", "subprocess.Popen"}
MESSAGE = "A unit test may not start a process. Move it to tests/e2e."
guarding = False


def refuse_processes(event, arguments):
    if guarding and event in STARTS:
        # pytest's failure is no Exception, so the code under test does not catch it by accident.
        pytest.fail(f"{MESSAGE} {event}: {arguments[:2]}")


sys.addaudithook(refuse_processes)


@pytest.fixture(autouse=True)
def no_processes(monkeypatch):
    monkeypatch.setitem(globals(), "guarding", True)
    # multiprocessing's spawn and forkserver methods raise no audit event.
    monkeypatch.setattr("multiprocessing.util.spawnv_passfds", lambda *arguments: pytest.fail(MESSAGE))
