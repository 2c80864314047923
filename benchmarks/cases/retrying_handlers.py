"""groodt/retrying 20: every call makes later calls slower."""

from retrying import retry

state = {"fail": False}


@retry(stop_max_attempt_number=3)
def flaky():
    state["fail"] = not state["fail"]
    if state["fail"]:
        raise OSError("once")
    return 1


def time_retry():
    return flaky()
