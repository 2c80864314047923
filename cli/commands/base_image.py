"""`bumpbench base-image`."""

import sys
from typing import Annotated

from typer import Option


def command(
    tag: Annotated[str, Option(help="Runs find the default tag by themselves.")] = "bumpbench-base:latest",
    suite: Annotated[str, Option(help="The Debian release.")] = "bookworm",
    apt: Annotated[list[str] | None, Option(metavar="PACKAGE", help="One more Debian package.")] = None,
    mirror: Annotated[str | None, Option(metavar="URL", help="The Debian mirror.")] = None,
) -> None:
    """Make a local base image, for where no registry can be reached."""
    from bumpbench.images.backends.docker.bases import make_base
    from bumpbench.images.backends.docker.engine import connect

    client = connect()
    print(f"Bootstrapping Debian {suite}; this takes about a minute.", file=sys.stderr)
    base = make_base(client, tag, suite, apt or [], mirror)
    print(f"Made {base.name}, with Python {base.pythons[0][0]}.")
