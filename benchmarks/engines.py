"""This checkout's bumpbench, and that of an earlier commit to measure it against."""

import sys
from dataclasses import dataclass
from pathlib import Path

from peers import output
from uv import find_uv_bin

ROOT = Path(__file__).parent.parent
# The last commit before rounds became short and got a control.
EARLIER = "f85e332"
NOW = "this checkout"


@dataclass(frozen=True)
class Engine:
    name: str
    commit: str
    python: Path

    @property
    def command(self):
        return [self.python, "-P", "-m", "bumpbench"]

    def clone(self, place):
        output("git", "clone", "--no-checkout", ROOT, place, cwd=ROOT)
        output("git", "checkout", "--detach", self.commit, cwd=place)


def add_option(parser):
    parser.add_argument("--against", default=EARLIER, metavar="COMMIT", help=f"{EARLIER} by default; or none")


def engines(folder, against):
    """The earlier one is checked out and installed in the folder, unless it is there already."""
    now = Engine(NOW, output("git", "rev-parse", "HEAD", cwd=ROOT).strip(), Path(sys.executable))
    if against == "none":
        return [now]
    commit = output("git", "rev-parse", "--verify", f"{against}^{{commit}}", cwd=ROOT).strip()
    place = folder / f"engine-{commit}"
    earlier = Engine(against, commit, place / ".venv/bin/python")
    if not place.exists():
        earlier.clone(place)
    if not (place / ".venv/bin/bumpbench").exists():
        output(find_uv_bin(), "venv", "--clear", "--python", sys.executable, cwd=place)
        output(find_uv_bin(), "pip", "install", "--compile-bytecode", "-p", earlier.python, "-e", ".[conda]", cwd=place)
    return [now, earlier]
