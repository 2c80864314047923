"""Showing a run's report on GitHub."""

import os
from pathlib import Path

from bumpbench.pulls.github import GitHub
from bumpbench.pulls.job_summary import add_to_summary
from bumpbench.reports.files import read_findings
from bumpbench.reports.history import issue_text
from bumpbench.reports.markdown import for_github
from bumpbench.reports.view.markup import escaped
from bumpbench.reports.view.nights import news
from bumpbench.study.watch.folder import HistoryFolder
from bumpbench.study.watch.model import open_findings


def write_job_summary(folder: Path, template: Path | None) -> None:
    add_to_summary(folder, lambda: for_github(read_findings(folder), template))


def _client(api_url: str, repo: str) -> GitHub:
    token = os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or ""
    return GitHub(api_url, repo, token.strip())


def withdraw_comment(api_url: str, repo: str, pull: int | None, name: str) -> str:
    """Say in the earlier comment that the dependency change is gone. Raises GitHubError."""
    github = _client(api_url, repo)
    return github.withdraw(pull or github.pull_of_event(os.environ), name)


def post_comment(folder: Path, api_url: str, repo: str, pull: int | None, name: str, template: Path | None) -> str:
    """Post or update the comment, and say which was done. Raises GitHubError."""
    bodies = for_github(read_findings(folder), template)
    add_to_summary(folder, lambda: bodies)
    github = _client(api_url, repo)
    return github.comment(pull or github.pull_of_event(os.environ), name, bodies)


def update_tracker(history: Path, api_url: str, repo: str, name: str) -> str:
    """The issue is open while anything is listed. An edit notifies nobody, so news is a comment too."""
    github, nights = _client(api_url, repo), HistoryFolder(history).nights()
    if not nights:
        return "The history has no night yet."
    night, body = nights[-1], issue_text(nights)
    add_to_summary(history, lambda: [body])
    is_open = bool(open_findings(nights) or night.problems)
    number, page = github.track(name, f"Newest releases against the pinned ones: {night.title}"[:200], body, is_open)
    if latest := next((each for each in reversed(nights) if each.events), None):
        github.comment(number, f"{name}:{latest.started}", [escaped(f"{latest.day}: {' '.join(news(latest))}")])
    return f"Updated {page}"
