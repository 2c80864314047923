"""Posting the comment to a stand-in for GitHub on loopback that limits and fails."""

import json
import time

import pytest
from support.github import MARKER

from bumpbench.pulls.github import GitHubError


@pytest.mark.parametrize(
    ("method", "faults", "waits"),
    [
        ("POST", [(429, {}, {"Retry-After": "7"})], [7]),
        ("POST", [(403, {"message": "You have exceeded a secondary rate limit"})] * 2, [60, 120]),
        ("GET", [(502, {}), (503, {})], [1, 2]),
        ("POST", [(500, {})], [1]),
        ("POST", [(504, {})], [1]),
    ],
)
def test_limits_and_server_errors_are_waited_out_and_leave_one_comment(server, method, faults, waits):
    server.faults[method] = list(faults)
    server.client.comment(7, "report", ["whole"])
    assert (server.waits, [each["body"] for each in server.comments]) == (waits, [f"{MARKER}\nwhole"])


def test_the_primary_limit_is_waited_for_until_its_reset(server):
    server.faults["GET"] = [(403, {}, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 300)})]
    server.client.comment(7, "report", ["whole"])
    assert 200 < server.waits[0] <= 301


def test_a_body_that_is_refused_as_too_long_gives_way_to_a_shorter(server):
    server.faults["POST"] = [(422, {"errors": [{"message": "Body is too long (maximum is 65536 characters)"}]})]
    server.client.comment(7, "report", ["whole", "short"])
    assert server.comments[0]["body"].endswith("short")


@pytest.mark.parametrize(
    ("faults", "words", "posts"),
    [
        ([(403, {"message": "Resource not accessible by integration"})], "separate trusted job", 1),
        ([(422, {"message": "Validation Failed"})], "422", 1),
        ([(429, {}, {"Retry-After": "3600"})], "ends in 3600 s", 1),
        ([(500, {})] * 9, "500", 5),
    ],
)
def test_what_waiting_cannot_mend_is_an_error(server, faults, words, posts):
    server.faults["POST"] = list(faults)
    with pytest.raises(GitHubError, match=words):
        server.client.comment(7, "report", ["whole", "short"])
    assert server.seen.count("POST") == posts


@pytest.mark.parametrize(("states", "number"), [(["closed"], 1), (["closed", "open"], 2)])
def test_a_merged_pull_request_is_found_and_an_open_one_is_preferred(server, tmp_path, states, number):
    server.pulls = [{"number": n, "state": state, "head": {"sha": "bbb"}} for n, state in enumerate(states, 1)]
    run = {"head_sha": "bbb", "head_branch": "b", "head_repository": {"owner": {"login": "fork"}}}
    (tmp_path / "event.json").write_text(json.dumps({"workflow_run": run}))
    assert server.client.pull_of_event({"GITHUB_EVENT_PATH": str(tmp_path / "event.json")}) == number
