"""Each walk-through's commands, as they stand in the docs, and the words that it quotes. `nox -s walkthroughs`"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

SECTIONS = (ROOT / "docs/walkthroughs.md").read_text().split("\n## ")[1:]


@pytest.mark.walkthroughs
@pytest.mark.parametrize("section", SECTIONS, ids=[section.splitlines()[0] for section in SECTIONS])
def test_the_commands_do_what_the_page_says(online, section):
    identity = {f"GIT_{who}_{what}": "t@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    variables = online.variables | identity | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = "\n".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    done = subprocess.run(["bash", "-ec", script], cwd=online.folder, env=variables, capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr
    quoted = re.findall(r"^> (.*)", section, re.MULTILINE)
    assert quoted
    for line in quoted:  # an ellipsis stands for what varies
        assert re.search(".*".join(map(re.escape, line.split("…"))), done.stdout), done.stdout
