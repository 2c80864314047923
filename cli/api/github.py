"""Showing a run's report on GitHub."""

import os
from pathlib import Path

from bumpbench.pulls.github import GitHub
from bumpbench.pulls.job_summary import add_to_summary
from bumpbench.reports.files import read_findings
from bumpbench.reports.markdown import for_github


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
