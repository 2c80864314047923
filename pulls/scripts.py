"""The versions in Makefiles, scripts, noxfiles and CI workflows. Only --install can build a side from those."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from bumpbench.matrix.dockerfiles import is_dockerfile
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import name_of
from bumpbench.matrix.text import any_text

from .code import TEST_FILE
from .dependencies import is_dependency_file
from .formats.conda_environment import read_yaml
from .ways import INCLUDE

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


def pins_in(path: Path, is_list: bool) -> set[tuple[str, str]]:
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
