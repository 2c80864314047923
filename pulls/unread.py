"""Parts of files that choose versions, and that neither side is built from. A change there is never "no change"."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bumpbench.matrix.requirements import name_of

from .formats.conda_environment import read_yaml
from .projects import read_toml
from .pythons import VERSION_FILE, pinned_text

# Build requirements that end up in the compiled code. The others only pack it.
COMPILED_IN = ("cython", "pybind11", "nanobind", "pythran", "mypy", "numpy", "torch", "cffi")
SCRIPT_BLOCK = re.compile(rb"(?m)^# /// script\s*$((?:\n#.*)+?)\n# ///\s*$")
COMPOSE_FILE = re.compile(r"(docker-)?compose([.-].*)?\.ya?ml")
STACK_IMAGE = re.compile(r"cuda|python|torch|tensorflow|conda|mamba|rocm|jax", re.IGNORECASE)

Parts = dict[str, object]  # what a part is called -> what it holds


def _of_pyproject(path: Path) -> Parts:
    table = read_toml(path)
    tools, building = table.get("tool", {}), table.get("build-system", {}).get("requires", ())
    parts: Parts = {
        "[build-system] requires": {entry for entry in building if name_of(entry) in COMPILED_IN},
        "[tool.flit.metadata] requires": tools.get("flit", {}).get("metadata", {}).get("requires"),
    }
    if not path.with_name("pixi.lock").exists():
        for key in ("dependencies", "pypi-dependencies"):
            parts[f"[tool.pixi.{key}]"] = tools.get("pixi", {}).get(key)
    return parts


def _of_script(path: Path) -> Parts:
    block = SCRIPT_BLOCK.search(path.read_bytes())
    return {"the script's inline metadata": block and block[1].split()}


def _of_compose_file(path: Path) -> Parts:
    parts: Parts = {}
    services = read_yaml(path).get("services")
    for name, service in services.items() if isinstance(services, dict) else ():
        if isinstance(service, dict) and isinstance(service.get("build"), dict):
            parts[f"the build arguments of {name}"] = service["build"].get("args")
        elif isinstance(service, dict) and STACK_IMAGE.search(str(service.get("image"))):
            parts[f"the image of {name}"] = service["image"]
    return parts


def _of_version_file(path: Path) -> Parts:
    return {"the Python": pinned_text(path.parent)}


def _reader(name: Path) -> Callable[[Path], Parts] | None:
    if name.name == "pyproject.toml":
        return _of_pyproject
    if name.suffix == ".py":
        return _of_script
    if COMPOSE_FILE.fullmatch(name.name):
        return _of_compose_file
    if name.name == VERSION_FILE and len(name.parts) > 1:  # the project's own is measured
        return _of_version_file
    return None


def unread_changes(old: Path, new: Path, changed: Sequence[str]) -> Iterator[str]:
    """Name each such part that both folders have, and that differs between them."""
    if VERSION_FILE in changed and bool(pinned_text(old)) != bool(pinned_text(new)):
        yield f"the Python, which only one side pins in {VERSION_FILE}"
    for name in changed:
        read = _reader(Path(name))
        if read and (old / name).is_file() and (new / name).is_file():
            before, after = read(old / name), read(new / name)
            for part, held in after.items():
                if held and before.get(part) and before[part] != held:
                    yield f"{part} in {name}"
