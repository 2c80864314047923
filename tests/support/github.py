"""A stand-in for GitHub on loopback."""

import http.server
import json
import threading
from urllib.parse import parse_qs, urlsplit

import pytest

from bumpbench.pulls.github import GitHub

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

    def issue(self, fields):
        issues = self.server.issues
        if self.command == "GET":
            return issues
        if self.command == "POST":
            issues.append({"number": 7, "user": BOT, "state": "open"})
        issues[-1].update(fields)
        return issues[-1]

    def respond(self):
        server, url = self.server, urlsplit(self.path)
        fields = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        body = fields.get("body")
        server.seen.append(self.command)
        fault = server.faults[self.command].pop(0) if server.faults.get(self.command) else None
        if self.headers["Authorization"] != f"Bearer {TOKEN}" or not url.path.startswith("/api/v3/"):
            return self.reply(401, {"message": f"Bad credentials: {self.headers['Authorization']}"})
        if url.path.endswith(("/repos/o/r/issues", "/repos/o/r/issues/7")):
            return self.reply(200, self.issue(fields))
        if self.command == "POST" and (not fault or fault[0] == 504):  # a gateway's timeout comes after the work
            server.comments.append({"id": 9000, "user": BOT, "body": body})
        if fault:
            return self.reply(*fault)
        if url.path.endswith("/user"):
            return self.reply(403, {"message": "Resource not accessible by integration"})
        if url.path.endswith("/pulls"):
            state = parse_qs(url.query).get("state", ["open"])[0]
            return self.reply(200, [each for each in server.pulls if state in ("all", each["state"])])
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
        server.comments, server.issues, server.faults, server.seen, server.waits = [], [], {}, [], []
        server.pulls = [{"number": n, "state": "open", "head": {"sha": sha}} for n, sha in ((6, "aaa"), (7, "bbb"))]
        server.origin = f"http://127.0.0.1:{server.server_port}"
        server.client = GitHub(f"{server.origin}/api/v3", "o/r", TOKEN, server.waits.append)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
