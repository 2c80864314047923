"""Changed files whose content and name disagree about whether they hold dependencies."""

import re
from collections.abc import Sequence
from pathlib import Path

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.requirements import requirement_lines
from bumpbench.matrix.text import any_text, read_text

from .dependencies import is_dependency_file
from .formats.pip_files import REQUIREMENTS
from .formats.registry import format_by_name

# Names that a tool gives to files which can change what a Python project installs.
LOOKS_LIKE = re.compile(
    r"(^|/)([^/]*\.lock|[^/]*(conda|recipe)[^/]*/(meta|recipe)\.ya?ml|spack\.yaml"
    r"|(runtime|apt|reqs?|deps|dependencies)([-_.][^/]*)?\.txt|(uv|pixi)\.toml)$"
)
OTHER_LANGUAGES = (
    *("yarn.lock", "bun.lock", "deno.lock", "Gemfile.lock", "composer.lock", "Podfile.lock", "Chart.lock"),
    *("pubspec.lock", "mix.lock", "renv.lock", "Gopkg.lock", "buf.lock", "dvc.lock"),
)
# Such files can have any name, so their content gives them away.
CONDA_CONTENT = re.compile(
    rb"(?ms)\A(?=.*^dependencies:)(?=.*(^channels:|^ *- (python\b|pip\b|[\w.-]+ ?[=>]=? ?\d)))"
    rb"|^ +content_hash:.*^package:"
)
CONTENTS = {
    (".yml", ".yaml"): CONDA_CONTENT,
    (".txt", ".in", ".pip"): re.compile(rb"\A(\s*([#-].*|[\w.-]+\r?)\n)*+\s*(@EXPLICIT|[\w.-]+(\[.*\])? ?[=>~]= ?\d)"),
    (".def",): re.compile(rb"(?mi)^Bootstrap:"),  # Apptainer's recipes
}
# conda's `numpy=2.1` looks like any setting, so here the name must agree.
CONDA_LIST = re.compile(rb"(?m)^[\w.-]+=\d+\.\d")
CONDA_LIST_NAME = re.compile(r"conda|env|spec|packages")
# A sentence starts with several words, a heading or a bullet. A requirement does not.
PROSE = re.compile(r"[\w'’,:.]+\s+[^\W\d]|[-*] |[=~-]{3}|.*:$")


def _has_dependencies(path: Path) -> bool:
    is_named_so = path.suffix == ".txt" and CONDA_LIST_NAME.search(path.name) and path.is_file()
    if is_named_so and CONDA_LIST.search(path.read_bytes()):
        return True
    pattern = next((pattern for suffixes, pattern in CONTENTS.items() if path.suffix in suffixes), None)
    return bool(pattern and path.is_file() and pattern.search(path.read_bytes()[:20_000]))


def _lines(path: Path) -> list[str]:
    try:
        return requirement_lines(read_text(path)) if path.is_file() else []
    except BadInput:  # too large, or in another encoding, which matters only once it is installed from
        return requirement_lines(any_text(path))


def _is_prose(path: Path) -> bool:
    lines = _lines(path)
    return 2 * sum(bool(PROSE.match(line)) for line in lines) > len(lines)


def only_named_so(name: str, folders: Sequence[Path]) -> bool:
    """Whether a file such as system-requirements.txt is text for people in each of the folders that has it."""
    paths = [folder / name for folder in folders if (folder / name).is_file()]
    return bool(REQUIREMENTS.search(name) and format_by_name(name) and paths) and all(map(_is_prose, paths))


def unreadable(changed: Sequence[str], folder: Path, earlier: Path | None = None) -> list[str]:
    """The files that look like dependency files, and that no format reads. `earlier` is the folder in the base."""
    folders = [folder, earlier] if earlier else [folder]
    suspects = [
        name
        for name in changed
        if (LOOKS_LIKE.search(name) or any(_has_dependencies(each / name) for each in folders))
        and Path(name).name not in OTHER_LANGUAGES
        and not is_dependency_file(name)
        and not (earlier and _lines(earlier / name) == _lines(folder / name))
    ]
    # A lock beside pixi.toml or uv.toml holds what they ask for.
    return [name for name in suspects if not (name.endswith(".toml") and (folder / name).with_suffix(".lock").exists())]
