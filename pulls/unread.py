"""Parts of files that choose versions, and that neither side is built from. A change there is never "no change"."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bumpbench.matrix.dockerfiles import is_dockerfile
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import name_of, requirement_lines
from bumpbench.matrix.text import read_text

from .dockerfiles import is_for_another_language
from .formats.conda_environment import read_yaml
from .formats.environments import Environments
from .formats.registry import format_by_name
from .formats.uv_project import workspace_root
from .minimums import ranges
from .projects import Table, read_project, read_toml
from .pythons import VERSION_FILE, named_python
from .scripts import WITH_COMMANDS, pins_in
from .suspects import unreadable

# Build requirements that end up in the compiled code. The others only pack it.
COMPILED_IN = ("cython", "pybind11", "nanobind", "pythran", "mypy", "numpy", "torch", "cffi")
SCRIPT_BLOCK = re.compile(rb"(?m)^# /// script\s*$((?:\n#.*)+?)\n# ///\s*$")
COMPOSE_FILE = re.compile(rb"(?m)^services:")
VERSION_MANAGERS = (".tool-versions", "mise.toml", ".mise.toml")
STACK_IMAGE = re.compile(
    r"(?<![a-z])(c|py|lib|ana|mini|micro)?(cuda|python|torch|tensorflow|conda|mamba|rocm|jax)", re.IGNORECASE
)
# uv's settings that choose among the versions which the requirements allow.
UV_CHOICES = ("resolution", "prerelease", "fork-strategy", "exclude-newer", "exclude-newer-package")

Parts = dict[str, object]  # what a part is called -> what it holds


def _of_pyproject(path: Path) -> Parts:
    table = read_toml(path)
    tools, building = table.get("tool", {}), table.get("build-system", {}).get("requires", ())
    parts: Parts = {
        "[build-system] requires": {entry for entry in building if name_of(entry) in COMPILED_IN},
        "[tool.flit.metadata] requires": tools.get("flit", {}).get("metadata", {}).get("requires"),
    }
    if not path.with_name("pixi.lock").exists():
        parts["the dependencies of [tool.pixi]"] = dict(_pixi_dependencies(tools.get("pixi", {})))
    if not any((folder / "uv.lock").exists() for folder in (path.parent, workspace_root(path.parent))):
        parts |= {f"[tool.uv] {key}": tools.get("uv", {}).get(key) for key in UV_CHOICES}
    if not path.with_name("pdm.lock").exists():
        parts["[tool.pdm.resolution]"] = tools.get("pdm", {}).get("resolution")
    return parts


def _pixi_dependencies(table: Table, within: str = "") -> Iterator[tuple[str, object]]:
    """Its tables of dependencies, with those of its targets and features."""
    for key, held in table.items():
        if key.endswith("dependencies"):
            yield within + key, held
        elif isinstance(held, dict):
            yield from _pixi_dependencies(held, f"{within}{key}.")


def _of_asv_settings(path: Path) -> Parts:
    text = re.sub(r'(?s)("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', lambda found: found[1] or "", read_text(path))
    try:
        settings = dict(json.loads(re.sub(r",(?=\s*[]}])", "", text)))
    except (ValueError, TypeError):  # asv takes more than JSON, so any change may be one of the matrix
        return {"the matrix": text.split()}
    return {"the matrix": settings.get("matrix")}


def _of_version_manager(path: Path) -> Parts:
    if path.suffix == ".toml":
        tools = dict(read_toml(path).get("tools", {}))
    else:
        tools = {words[0]: words[1:] for line in read_text(path).splitlines() if (words := line.split("#")[0].split())}
    return {"the Python or its libraries": {name: held for name, held in tools.items() if STACK_IMAGE.search(name)}}


def _of_script(path: Path) -> Parts:
    block = SCRIPT_BLOCK.search(path.read_bytes())
    return {"the script's inline metadata": block and block[1].split()}


def _build_settings(build: object, folder: Path) -> dict[str, object]:
    """What a service's `build` adds to its Dockerfile, however it is spelled."""
    if not isinstance(build, dict):
        return {}
    dockerfile = folder / str(build.get("context", ".")) / str(build.get("dockerfile", "Dockerfile"))
    if dockerfile.is_file() and is_for_another_language(read_text(dockerfile)):
        return {}
    args = build.get("args") or {}
    return dict(str(each).partition("=")[::2] for each in args) if isinstance(args, list) else args


def _of_compose_file(path: Path) -> Parts:
    parts: Parts = {}
    try:
        services = read_yaml(path).get("services") if COMPOSE_FILE.search(path.read_bytes()) else None
    except BadInput:
        if "compose" in path.name:
            raise
        return {}  # another tool's template
    for name, service in services.items() if isinstance(services, dict) else ():
        if isinstance(service, dict):
            service = {**merged, **service} if isinstance(merged := service.get("<<"), dict) else service
            is_stack = "build" not in service and STACK_IMAGE.search(str(service.get("image")))
            parts[f"the build arguments of {name}"] = _build_settings(service.get("build"), path.parent)
            parts[f"the image of {name}"] = service["image"] if is_stack else None
    return parts


def _of_version_file(path: Path) -> Parts:
    return {"the Python": requirement_lines(read_text(path))}


def _reader(name: Path) -> Callable[[Path], Parts] | None:
    if name.name == "pyproject.toml":
        return _of_pyproject
    if name.name in ("asv.conf.json", "asv.conf.jsonc"):
        return _of_asv_settings
    if name.suffix == ".py":
        return _of_script
    if name.name in VERSION_MANAGERS:
        return _of_version_manager
    if name.suffix in (".yml", ".yaml"):
        return _of_compose_file
    if name.name == VERSION_FILE and len(name.parts) > 1:  # the project's own is measured
        return _of_version_file
    return None


def _differing_keys(before: object, after: object) -> Iterator[str]:
    """The innermost keys whose values differ, in tables that give a package's versions by its name."""
    old, new = (each if isinstance(each, dict) else {} for each in (before, after))
    for key in old.keys() | new.keys():
        if old.get(key) != new.get(key):
            yield from list(_differing_keys(old.get(key), new.get(key))) or [key.removeprefix("pip+")]


def _moved_by_settings(old: Path, new: Path) -> Iterator[str]:
    read = _reader(new)
    if read not in (_of_pyproject, _of_asv_settings):
        return
    before, after = read(old), read(new)
    for part in (part for part in before.keys() & after.keys() if before[part] != after[part]):
        yield from _differing_keys(before[part], after[part])
        if part.startswith("[tool.uv]"):  # it may move whatever is not pinned
            yield from ranges(read_project(new.parent).dependencies)


def moved_pins(old: Path, new: Path, name: str) -> set[str | None]:
    """The packages whose versions differ in a noxfile, an install command, or a list or table that is not measured."""
    if is_dockerfile(name) or not ((old / name).is_file() and (new / name).is_file()):
        return set()
    moved = list(_moved_by_settings(old / name, new / name))
    is_list = not name.endswith(".lock") and bool(unreadable([name], new, old))
    is_list |= "/" in name and isinstance(format_by_name(name), Environments)  # only the project's own are measured
    if is_list or Path(name).suffix in (".py", *WITH_COMMANDS):
        moved += (package for package, _ in pins_in(old / name, is_list) ^ pins_in(new / name, is_list))
    return set(map(name_of, moved))


def unread_changes(old: Path, new: Path, changed: Sequence[str]) -> Iterator[str]:
    """Name each such part that differs between the folders. A new file or service is no bump."""
    if VERSION_FILE in changed and bool(named_python(old)[1]) != bool(named_python(new)[1]):
        yield f"the Python, which only one side pins in {VERSION_FILE}"
    for name in changed:
        read = _reader(Path(name))
        if read is None or not (new / name).is_file():
            continue
        after = read(new / name)
        if (old / name).is_file():
            before = read(old / name)
        else:  # Compose applies an override to the services that were there
            before = dict.fromkeys(after) if "compose.override" in name or name in VERSION_MANAGERS else {}
        for part, held in after.items():
            if part in before and (before[part] or None) != (held or None):
                yield f"{part} in {name}"
