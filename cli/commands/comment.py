"""`bumpbench comment`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from bumpbench import options as o


def command(
    folder: Annotated[Path, Argument(metavar="RUN", help="A run folder, or a history.")],
    pull: Annotated[int | None, Option("--pr", metavar="NUMBER", min=1, help="In Actions, the event's.")] = None,
    repo: Annotated[str, Option(metavar="OWNER/NAME", envvar="GITHUB_REPOSITORY")] = "",
    api_url: Annotated[str, Option(metavar="URL", envvar="GITHUB_API_URL")] = "https://api.github.com",
    name: Annotated[str, Option(help="Tells apart the comments of several jobs.")] = "report",
    template: o.Template = None,
    withdrawn: Annotated[
        bool, Option("--withdrawn", help="The change is gone: only update an earlier comment.")
    ] = False,
) -> None:
    """Post a run's report on a pull request, or a history's in its issue. The token is GITHUB_TOKEN."""
    raise Exit(comment(folder, (api_url, repo, pull), name, template, withdrawn))


def comment(
    folder: Path, place: tuple[str, str, int | None], name: str, template: Path | None, withdrawn: bool = False
) -> int:
    """`place` is the API's URL, the repository and the pull request. Returns the exit status."""
    from bumpbench.api.github import post_comment, update_tracker, withdraw_comment
    from bumpbench.pulls.github import GitHubError
    from bumpbench.study.watch.folder import HistoryFolder

    try:
        if HistoryFolder(folder).exists:
            print(update_tracker(folder, *place[:2], name))
        else:
            print(withdraw_comment(*place, name) if withdrawn else post_comment(folder, *place, name, template))
    except GitHubError as error:
        print(f"error: {error}", file=sys.stderr)
        return 3
    return 0
