"""The `bumpbench` program. It registers the commands, which are in commands/."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer
from typer import Exit, Option

# In the order of --help.
COMMANDS = (
    "run",
    "compare",
    "bisect",
    "blame",
    "explain",
    "pr",
    "watch",
    "comment",
    "init",
    "plan",
    "build",
    "report",
    "cancel",
    "export",
    "clean",
    "doctor",
    "gpu_check",
    "list",
    "base_image",
)

app = typer.Typer(
    help="What a version change does to your speed, and why.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"bumpbench {version('bumpbench')}")
        raise Exit


@app.callback()
def common(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


for _name in COMMANDS:
    app.command(_name.replace("_", "-"))(import_module(f"bumpbench.commands.{_name}").command)


def main() -> None:
    from .exits import ending

    # A report has minus and multiplication signs, which not every locale's encoding can print.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    with ending():
        app(prog_name="bumpbench")
