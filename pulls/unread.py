"""Parts of files that choose versions, and that neither side is built from. A change there is never "no change"."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from bumpbench.matrix.dockerfiles import is_dockerfile
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import name_of, requirement_lines
from bumpbench.matrix.text import any_text, read_text

from .code import TEST_FILE
from .dependencies import is_dependency_file
from .dockerfiles import is_for_another_language
from .formats.conda_environment import read_yaml
from .formats.environments import Environments
from .formats.registry import format_by_name
from .formats.uv_project import workspace_root
from .minimums import ranges
from .projects import Table, read_project, read_toml
from .pythons import VERSION_FILE, named_python
from .suspects import unreadable
from .ways import INCLUDE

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
WITH_COMMANDS = (".sh", ".bash", ".bat", ".ps1", ".mk", ".ini", ".cfg", ".toml", ".yml", ".yaml", "")
INSTALL_COMMAND = re.compile(
    r"(?im)^[^#\n]*\b(?:pip[\d.x]*|uvx?|poetry|pdm|pipenv|conda|(?:micro)?mamba)\b.*?[\s\"](?:install|add|--with)\b([^#\n]*)"
)
# $NAME, ${NAME} or $(NAME) in a shell or a Makefile, and ${{ matrix.name }} in a workflow.
REFERENCE = re.compile(r"\$\{\{\s*(?:[\w-]+\.)+([\w-]+)\s*\}\}|\$[{(]?(\w+)[})]?")
ASSIGNMENT = re.compile(r"""(?m)\b(\w+) *[:?]?= *["']?([^\n"'#;]+)""")
RUNS_COMMANDS = re.compile(r"\b(subprocess|invoke|fabric|duty|os\.system)\b")
NOX_STRING = re.compile(r"""["']([\w.-]+[][\w,.*<>=~! +-]*)["';]""")
PIN = re.compile(r"([A-Za-z][\w.-]*)(?:\[[\w, -]*\])? ?((?:[<>=~!]=|[<>=]) ?\d[\w.*,<>=!+]*)")
# As in numpy==2.1, numpy@2.1, .../numpy.git@v2.1 and .../numpy-2.1-py3-none-any.whl.
VERSIONED = re.compile(r"""([A-Za-z][\w.-]*?)(?:\.git|\[[\w, -]*\])? ?((?:[<>=~!]=?|-)[ "']*\d[\w.*,<>=!+]*|@[\w.]+)""")
INSTALLER = re.compile(r"(?i)\b(pip[\dx.]*|uvx?|poetry|pdm|pipenv|install)\b|conda|mamba")
MOST_REFERENCES = 1000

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


def _scalars(held: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Each value in a YAML document, with the nearest key above it."""
    if isinstance(held, dict | list):
        for inner, value in held.items() if isinstance(held, dict) else ((key, each) for each in held):
            yield from _scalars(value, str(inner))
    else:
        yield key, str(held)


def _expanded(path: Path) -> str:
    """A file of commands without its comments. Each line stands again for each value of a variable in it."""
    text, values = any_text(path), []
    if path.suffix in (".yml", ".yaml") and text:
        with suppress(BadInput):  # another tool's template
            values = [(key, value) for key, value in _scalars(read_yaml(path)) if key != "uses"]
            text = "\n".join(value for _, value in values)
    text = re.sub(r"\$\{\w+:?-([^}]*)\}", r"\1", re.sub(r"(?m)(^|\s)#.*", "", text).replace("\\\n", " "))
    values += ASSIGNMENT.findall(text)
    lines = set(text.splitlines())
    for _ in range(2):  # a variable's value may be another
        uses = [(line, found) for line in lines for found in REFERENCE.finditer(line)][:MOST_REFERENCES]
        lines |= {line.replace(use[0], value) for line, use in uses for name, value in values if name in use.groups()}
    return "\n".join(lines)


def _quoted_pins(text: str) -> set[tuple[str, str]]:
    return set(PIN.findall("\n".join(NOX_STRING.findall(re.sub("#.*", "", text)))))


def feeds_setup(old: Path, new: Path, changed: Sequence[str]) -> bool:
    """Whether a version moves in a module or a file of data that setup.py names."""
    words = set(re.findall(r"[\w-]+", any_text(new / "setup.py")))
    named = (name for name in changed if Path(name).stem in words and not is_dependency_file(name))
    return any(_quoted_pins(any_text(old / name)) != _quoted_pins(any_text(new / name)) for name in named)


def _pins(path: Path, is_list: bool) -> set[tuple[str, str]]:
    """Those that are surely installed."""
    text = any_text(path)
    if re.search(r"(?m)^(import|from) nox\b", text):  # what a session installs may be in a variable
        return _quoted_pins(text)
    if path.suffix == ".py":
        return set()
    return set(PIN.findall(text if is_list else "\n".join(INSTALL_COMMAND.findall(_expanded(path)))))


def _may_install(path: Path) -> bool:
    if path.suffix == ".py":
        return not TEST_FILE.fullmatch(path.name) and bool(RUNS_COMMANDS.search(any_text(path)))
    is_other = path.name.isupper() or "lock" in path.name or path.name.startswith(".pre-commit")
    return path.suffix in WITH_COMMANDS and not is_other and bool(INSTALLER.search(any_text(path)))


def moved_versions(old: Path, new: Path, name: str) -> set[str | None]:
    """The words whose versions differ in a file of commands, in any spelling. Many are no package's name."""
    if is_dockerfile(name) or is_dependency_file(name) or not ((old / name).is_file() and _may_install(new / name)):
        return set()
    texts = _expanded(old / name), _expanded(new / name)
    before, after = ({*INCLUDE.findall(text)} for text in texts)
    if before - after and after - before:  # it installs from another requirements file
        texts = (
            " ".join([texts[0], *(any_text(old / each) for each in before)]),
            " ".join([texts[1], *(any_text(new / each) for each in after)]),
        )
    return {name_of(word) for word, _ in {*VERSIONED.findall(texts[0])} ^ {*VERSIONED.findall(texts[1])}}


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
        moved += (package for package, _ in _pins(old / name, is_list) ^ _pins(new / name, is_list))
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
