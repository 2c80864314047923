"""Asking a project's own tool, such as Poetry or tox, what it would install."""

import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.variables import inherited

SECONDS_TO_ANSWER = 300
INSTALL_HINT = "Or give the command that installs the project with --install."


@dataclass(frozen=True)
class Tools:
    """Each question is asked once, so use a new one after the project's files have changed."""

    # From requirements to a virtualenv that holds them.
    fetch: Callable[[Sequence[str]], Path]
    _answers: dict[object, str] = field(default_factory=dict)

    def ask(
        self, requirements: Sequence[str], arguments: Sequence[str], path: Path, variables: Mapping[str, str]
    ) -> str:
        """What the tool's Python prints beside the file `path`. `{tool}` in a variable is the tool's own folder."""
        key = (tuple(arguments), path)
        if key not in self._answers:
            home = self.fetch(requirements)
            own = {name: value.replace("{tool}", str(home)) for name, value in variables.items()}
            failure = f"{re.split('[]<>=[]', requirements[0])[0]} cannot read {path}"
            self._answers[key] = output_of([str(home / "bin/python"), "-I", *arguments], path.parent, own, failure)
        return self._answers[key]


def output_of(command: Sequence[str], folder: Path, variables: Mapping[str, str], failure: str) -> str:
    """`failure` opens the message if the command fails. Variables that would send a tool elsewhere are left out."""
    others = ("UV_", "PDM_", "PIPENV_", "HATCH_", "TOX", "VIRTUAL_ENV")
    kept = {name: value for name, value in inherited().items() if not name.startswith(others)}
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env={**kept, "NO_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1", **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=SECONDS_TO_ANSWER,
            check=True,
        ).stdout
    except subprocess.TimeoutExpired:
        said = f"it gave no answer in {SECONDS_TO_ANSWER} s"
    except subprocess.CalledProcessError as error:
        said = (error.stderr.strip() or error.stdout.strip()).removeprefix("error: ")
    said = said.splitlines()[-1] if "Traceback (most recent call last)" in said else " ".join(said.split())[-400:]
    raise BadInput(f"{failure}: {said.rstrip('.')}. Mend the file. {INSTALL_HINT}")
