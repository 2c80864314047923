"""Where the workflows that `init` writes get bumpbench from."""

import json
import re
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path

from bumpbench.matrix.wheels import write_wheel

LOCAL_ACTION = "./.github/actions/bumpbench"
LAYERS = ("harness", "images", "matrix", "pulls", "reports", "study")
# The line of action.yml that installs the repository in which it lies.
INSTALLS_REPOSITORY = '"${GITHUB_ACTION_PATH}[conda]"'


def own_action() -> str:
    """The repository on GitHub that this copy was installed from. Failing that, a copy in the user's repository."""
    origin = json.loads(distribution("bumpbench").read_text("direct_url.json") or "{}")
    found = re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(\.git)?$", origin.get("url", ""))
    return f"{found[1]}@{origin['vcs_info']['commit_id']}" if found and "vcs_info" in origin else LOCAL_ACTION


def _own_files() -> dict[str, bytes]:
    files = {}
    for package in ("bumpbench", *(f"bumpbench.{layer}" for layer in LAYERS)):
        folder = Path(import_module(package).__path__[0])
        for path in sorted(folder.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                files[f"{package.replace('.', '/')}/{path.relative_to(folder)}"] = path.read_bytes()
    return files


def write_local_action(folder: Path) -> None:
    """The action, beside a wheel of the running bumpbench that it installs."""
    own = distribution("bumpbench")
    stem, names = f"bumpbench-{own.version}", ("METADATA", "entry_points.txt")
    info = {f"{stem}.dist-info/{name}": (own.read_text(name) or "").encode() for name in names}
    wheel = write_wheel(folder, stem, _own_files() | info)
    text = Path(__file__).with_name("action.yml").read_text(encoding="utf-8")
    text = text.replace(INSTALLS_REPOSITORY, f'"$GITHUB_ACTION_PATH/{wheel.name}[conda]"')
    (folder / "action.yml").write_text(text, encoding="utf-8")
    # Many projects ignore wheels.
    (folder / ".gitignore").write_text("!*.whl\n", encoding="utf-8")
