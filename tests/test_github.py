"""`comment` against a stand-in for GitHub on loopback, and the action and its workflows."""

import http.server
import json
import shutil
import subprocess
import threading
import time
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from conftest import lacking

from bumpbench.pulls.github import MAX_COMMENT, GitHub, GitHubError

ROOT = Path(__file__).parent.parent
TOKEN, MARKER = "ghs_thisisnotarealtoken", "<!-- bumpbench:report -->"
BOT = {"login": "github-actions[bot]", "type": "Bot"}


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for item in (headers or {}).items():
            self.send_header(*item)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def respond(self):
        server, url = self.server, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}").get("body")
        server.seen.append(self.command)
        fault = server.faults[self.command].pop(0) if server.faults.get(self.command) else None
        if self.headers["Authorization"] != f"Bearer {TOKEN}" or not url.path.startswith("/api/v3/"):
            return self.reply(401, {"message": f"Bad credentials: {self.headers['Authorization']}"})
        if self.command == "POST" and (not fault or fault[0] == 504):  # a gateway's timeout comes after the work
            server.comments.append({"id": 9000, "user": BOT, "body": body})
        if fault:
            return self.reply(*fault)
        if url.path.endswith("/user"):
            return self.reply(403, {"message": "Resource not accessible by integration"})
        if url.path.endswith("/pulls"):
            return self.reply(200, [{"number": 6, "head": {"sha": "aaa"}}, {"number": 7, "head": {"sha": "bbb"}}])
        if self.command == "PATCH":
            next(each for each in server.comments if url.path.endswith(f"/comments/{each['id']}"))["body"] = body
        elif not url.path.endswith("/repos/o/r/issues/7/comments"):
            return self.reply(404, {"message": "Not Found"})
        if self.command != "GET":
            return self.reply(200, {"html_url": "https://example.org/comment"})
        page = int(parse_qs(url.query).get("page", [1])[0])
        link = {"Link": f'<{server.origin}{url.path}?page={page + 1}>; rel="next"'}
        return self.reply(
            200, server.comments[page * 100 - 100 : page * 100], link if server.comments[page * 100 :] else {}
        )

    do_GET = do_POST = do_PATCH = respond


@pytest.fixture
def server():
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.comments, server.faults, server.seen, server.waits = [], {}, [], []
        server.origin = f"http://127.0.0.1:{server.server_port}"
        server.client = GitHub(f"{server.origin}/api/v3", "o/r", TOKEN, server.waits.append)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def comment(user, server):
    def comment(folder="out", **variables):
        event = {
            "workflow_run": {"head_sha": "bbb", "head_branch": "b", "head_repository": {"owner": {"login": "fork"}}}
        }
        actions = {
            "GITHUB_API_URL": f"{server.origin}/api/v3",
            "GITHUB_EVENT_PATH": str(user.write("event.json", json.dumps(event))),
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_STEP_SUMMARY": str(user.folder / "summary.md"),
            "GITHUB_TOKEN": TOKEN,
        }
        return user("comment", folder, **actions | variables)

    return comment


def test_the_one_comment_is_made_then_found_on_a_later_page_and_updated(user, server, comment):
    shutil.copytree(ROOT / "tests/data/format-1", user.folder / "out")
    server.comments += [{"id": n, "user": {"login": "someone", "type": "User"}, "body": MARKER} for n in range(1, 251)]
    assert comment().stdout.startswith("Posted")
    server.comments[-1]["body"] = f"{MARKER}\nout of date"
    assert comment().stdout.startswith("Updated")
    assert [each["id"] for each in server.comments if "time_work" in each["body"]] == [9000]
    assert "time_work" in (user.folder / "summary.md").read_text()
    refused = comment(GITHUB_TOKEN="ghs_another")
    assert (refused.status, "Check GITHUB_TOKEN" in refused.stderr, "ghs_another" in refused.stderr) == (3, True, False)


def test_a_long_report_loses_detail_and_keeps_its_conclusion(user, server, comment):
    rows = [
        f"@team|{'long' * 9}{n},{v},{(5 + n % 3 * v) * (1 + r / 999)},ms"
        for n in range(900)
        for v in (1, 2)
        for r in range(3)
    ]
    run = user("report", user.write("t.csv", "\n".join(["benchmark,v,value,unit", *rows])))
    assert comment().status == 0
    body = server.comments[0]["body"]
    assert len(body) <= MAX_COMMENT < len(run.markdown)
    assert "Of 900 comparisons: 600 slower, 300 same." in body and "| **slower** |" in body and "left out" in body
    assert "@team" not in body and "team\\|long" in body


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


def test_the_workflows_pass_actionlint_with_the_action_beside_them(tmp_path):
    if not shutil.which("actionlint"):
        lacking("no actionlint")
    (tmp_path / ".github/workflows").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    for path in (ROOT / "pulls/workflows").iterdir():  # as a local action, its inputs are checked too
        (tmp_path / ".github/workflows" / path.name).write_text(path.read_text().replace("OWNER/bumpbench@main", "./"))
    done = subprocess.run(["actionlint", "-verbose"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "in 3 files" in done.stderr) == (0, True), done.stdout + done.stderr


@pytest.mark.parametrize(("arguments", "words"), [("", []), ("-b 'my bench.py' $(id)", ["-b", "my bench.py", "$(id)"])])
def test_the_action_passes_its_arguments_as_text_and_no_token(tmp_path, arguments, words):
    step = next(
        each for each in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"] if each["name"] == "Measure"
    )
    program = tmp_path / "bumpbench-tool/bin/bumpbench"
    program.parent.mkdir(parents=True)
    program.write_text("#!/bin/sh\nprintf '%s\\n' \"$@\"")
    program.chmod(0o755)
    variables = {"RUNNER_TEMP": str(tmp_path), "ARGUMENTS": arguments, "BASE": "abc", "CHECK": "--check", "OUT": "o"}
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], env=variables, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["pr", "--base", "abc", "--out", "o", "--check", *words]
    assert "token" not in json.dumps(step).lower()
