"""Poetry, PDM, Pipenv, tox and Hatch. The tests' own index lacks them, so they come from this machine's."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from bumpbench.pulls.formats import hatch, pdm_lock, pipenv, poetry_lock, tox
from bumpbench.pulls.tools import Tools

REQUIREMENTS = {
    "hatch": hatch.HATCH,
    "pdm": pdm_lock.PDM,
    "pipenv": pipenv.PIPENV,
    "poetry": poetry_lock.POETRY,
    "tox": tox.TOX,
}
FETCH = "import sys; from bumpbench.images.tools import project_tool; print(project_tool(sys.argv[1:]))"
# For files that no tool reads.
NO_TOOLS = Tools(lambda requirements: pytest.fail(f"{requirements[0]} was asked for"))
MACHINE = dict(os.environ)


@pytest.fixture(scope="session", name="tool")
def fetched_tools(tmp_path_factory, request):
    """A function that puts a tool into the tests' cache, and returns its program. All workers share one copy."""
    shared, own = tmp_path_factory.getbasetemp().parent / "project-tools", request.getfixturevalue("cache") / "tools"

    @cache
    def tool(name):
        command = [sys.executable, "-P", "-c", FETCH, *REQUIREMENTS.get(name, [name])]
        done = subprocess.run(command, env=MACHINE | {"BUMPBENCH_CACHE": str(shared)}, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        folder = Path(done.stdout.strip())
        own.mkdir(exist_ok=True)
        (own / folder.name).symlink_to(folder)
        (own / f"{folder.name}.done").touch()
        return folder / "bin" / name.partition("<")[0]

    return tool
