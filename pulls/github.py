"""The pull request's one comment, and a history's one issue, through GitHub's REST API."""

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import requests

from bumpbench.matrix.errors import BadInput

MAX_COMMENT = 65_536
ATTEMPTS = 5
# A rate limit that names no time means a minute at least.
USUAL_WAIT, LONGEST_WAIT = 60, 600
WITHDRAWN = "This pull request no longer changes the dependencies, so the earlier measurement does not apply."
MENDS = {
    401: "Check GITHUB_TOKEN.",
    403: "The token needs `pull-requests: write`, or `issues: write` for a history. "
    "For forks, post from a separate trusted job.",
    404: "Check --repo and --pr, and that the token can see the repository.",
}


class GitHubError(Exception):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


def _wait(response: requests.Response, attempt: int) -> float | None:
    """For a rate limit, the seconds until it ends."""
    headers = response.headers
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    if response.status_code not in (403, 429):
        return None
    with suppress(KeyError, ValueError):
        if headers["x-ratelimit-remaining"] == "0":
            return max(0.0, float(headers["x-ratelimit-reset"]) - time.time()) + 1
    return USUAL_WAIT * 2.0**attempt if response.status_code == 429 or "rate limit" in response.text.lower() else None


def _marker(name: str) -> str:
    return f"<!-- bumpbench:{quote(name)} -->"


class GitHub:
    def __init__(self, api: str, repository: str, token: str, sleep: Callable[[float], None] = time.sleep) -> None:
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", repository):
            raise BadInput(f"--repo: '{repository}' is not OWNER/NAME. Give it, or set GITHUB_REPOSITORY.")
        if not re.fullmatch(r"[\x21-\x7e]+", token):
            raise BadInput("GITHUB_TOKEN is not set, or is no token. Set it to one with `pull-requests: write`.")
        if urlsplit(api).scheme not in ("http", "https"):
            raise BadInput(f"--api-url: '{api}' is no URL. For Enterprise Server it is https://HOST/api/v3.")
        self.api, self.token, self.sleep = api.rstrip("/"), token, sleep
        self.repository = f"{self.api}/repos/{repository}"

    def _signed(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers.update({"Authorization": f"Bearer {self.token}", "Accept": "application/vnd.github+json"})
        return request

    def request(self, method: str, url: str, body: object = None) -> requests.Response:
        """Waits out rate limits, and tries again after a server's error, unless that could create a thing twice."""
        for attempt in range(ATTEMPTS):
            try:
                response = requests.request(method, url, json=body, auth=self._signed, timeout=30)
            except requests.RequestException as error:
                status, said, wait = 599, f"{urlsplit(url).hostname} cannot be reached ({type(error).__name__})", None
            else:
                if response.ok:
                    return response
                status, wait = response.status_code, _wait(response, attempt)
                said = f"GitHub answered {status}: {' '.join(response.text.replace(self.token, '***').split())[:300]}"
            if status >= 500:
                wait = None if method == "POST" else 2.0**attempt if wait is None else wait
            elif wait is not None:
                said, status = f"{said}. Its rate limit ends in {wait:.0f} s; try again then", 429
            if wait is None or wait > LONGEST_WAIT or attempt == ATTEMPTS - 1:
                break
            self.sleep(wait)
        raise GitHubError(f"{said}. {MENDS.get(status, '')}".strip(), status)

    def _json(self, response: requests.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise GitHubError(f"{self.api} answers with no JSON. For Enterprise Server, end it in /api/v3.") from None

    def pages(self, url: str | None) -> Iterator[Any]:
        seen = set()
        while url and url not in seen:
            if urlsplit(url)[:2] != urlsplit(self.api)[:2]:
                raise GitHubError("GitHub's next page is on another host, which the token is not for.")
            seen.add(url)
            response = self.request("GET", url)
            yield from self._json(response)
            url = response.links.get("next", {}).get("url")

    def _own(self, listed: Iterable[Any], marker: str) -> Any:
        """The first comment or issue of ours. Anyone can paste the marker, so the author counts too."""
        for each in listed:
            if (each.get("body") or "").startswith(marker) and "pull_request" not in each:
                author = each.get("user") or {}
                is_bot = author.get("type") == "Bot" or author.get("login", "").endswith("[bot]")
                if author.get("login") == self._login if self._login else is_bot:
                    return each
        return None

    @cached_property
    def _login(self) -> str | None:
        try:
            login: str | None = self._json(self.request("GET", f"{self.api}/user")).get("login")
        except GitHubError as error:
            if error.status not in (401, 403, 404):
                raise
            return None  # an app's token, as in Actions, is no user
        return login

    def _own_comment(self, pull: int, marker: str) -> int | None:
        own = self._own(self.pages(f"{self.repository}/issues/{pull}/comments?per_page=100"), marker)
        return int(own["id"]) if own else None

    def track(self, name: str, title: str, body: str, is_open: bool) -> tuple[int, str]:
        """Bring the one issue of that name up to date, or create it. Returns its number and its page."""
        marker, issues = _marker(f"watch:{name}"), f"{self.repository}/issues"
        fields = {"title": title, "body": f"{marker}\n{body}"[:MAX_COMMENT]}
        # It is written every night, so it is near the top of this order.
        own = self._own(self.pages(f"{issues}?state=all&sort=updated&per_page=100"), marker)
        own = own or self._json(self.request("POST", issues, fields))
        self.request("PATCH", f"{issues}/{own['number']}", fields | {"state": "open" if is_open else "closed"})
        return int(own["number"]), own.get("html_url", "the issue")

    def comment(self, pull: int, name: str, bodies: Sequence[str]) -> str:
        """Post the first of the bodies that fits, in place of the earlier comment of that name. Says what it did."""
        marker = _marker(name)
        left = [text for body in bodies if len(text := f"{marker}\n{body}") <= MAX_COMMENT]
        failures = 0
        while True:
            own = self._own_comment(pull, marker)
            method, path = ("PATCH", f"comments/{own}") if own else ("POST", f"{pull}/comments")
            try:
                made = self._json(self.request(method, f"{self.repository}/issues/{path}", {"body": left[0]}))
                return f"{'Updated' if own else 'Posted'} {made.get('html_url', 'the comment')}"
            except GitHubError as error:
                failures += 1
                if error.status == 422 and "too long" in str(error) and len(left) > 1:
                    left.pop(0)
                # Deleted in the meantime, or perhaps made although the answer was lost: look again.
                elif (error.status == 404 if own else error.status >= 500) and failures < ATTEMPTS:
                    self.sleep(2.0 ** (failures - 1))
                else:
                    raise

    def withdraw(self, pull: int, name: str) -> str:
        """Replace the earlier comment's report, if there is such a comment. Says what it did."""
        if self._own_comment(pull, _marker(name)) is None:
            return "There is no earlier comment to update."
        return self.comment(pull, name, [WITHDRAWN])

    def pull_of_event(self, variables: Mapping[str, str]) -> int:
        """The pull request that this Actions job is about."""
        event: Any = {}
        with suppress(KeyError, OSError, ValueError):
            event = json.loads(Path(variables["GITHUB_EVENT_PATH"]).read_text(encoding="utf-8"))
        if number := (event.get("pull_request") or event.get("issue") or {}).get("number"):
            return int(number)
        if found := re.match(r"refs/pull/(\d+)/", variables.get("GITHUB_REF", "")):
            return int(found[1])
        if not (run := event.get("workflow_run")):
            raise BadInput("no pull request is known here. Give --pr NUMBER.")
        # The event lists no pull request for a fork, and a number in the fork's own artifact could be anybody's.
        head = quote(f"{run['head_repository']['owner']['login']}:{run['head_branch']}", safe="")
        # It may have been merged since it was measured.
        listed = self.pages(f"{self.repository}/pulls?state=all&per_page=100&head={head}")
        pulls = [pull for pull in listed if pull["head"]["sha"] == run["head_sha"]]
        if not pulls:
            raise GitHubError(f"no pull request is at {run['head_sha'][:10]} any more, so this report is out of date.")
        return int(min(pulls, key=lambda pull: pull.get("state") != "open")["number"])
