"""The user's own Dockerfile: its name, its instructions, and the folder that it is built in."""

import glob
import io
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .errors import BadInput, suggest
from .model import Dockerfile, Matrix
from .text import missing, read_text

NAME = re.compile(r"(.*[._-])?(docker|container)file([._-].*)?", re.IGNORECASE)
# These stand beside a Dockerfile or make one.
NOT_DOCKERFILES = re.compile(r"\.(dockerignore|j2|jinja|in|template|md|rst|txt|py|sh|ya?ml|json|toml)$")
FOLDED = " <here> "
HEREDOC = re.compile(r"^([^#\n]*<<-?([\"']?)([A-Za-z_]\w*)\2[^\n]*)\n(.*?)^\s*\3$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Instruction:
    name: str
    value: str

    @property
    def heredoc(self) -> bool:
        return FOLDED in self.value


def is_dockerfile(name: str) -> bool:
    return bool(NAME.fullmatch(os.path.basename(name))) and not NOT_DOCKERFILES.search(name)


def instructions(text: str) -> list[Instruction]:
    """Without comments and layout. A here-document becomes a part of its instruction."""
    from dockerfile_parse import DockerfileParser

    folded = HEREDOC.sub(lambda found: f"{found[1]}{FOLDED}{json.dumps(found[4])}", text.replace("\r\n", "\n"))
    parsed = DockerfileParser(fileobj=io.BytesIO(folded.encode())).structure
    return [
        Instruction(each["instruction"], re.sub(r"(\"[^\"]*\"|'[^']*')|\s+", _one_space, each["value"]).strip())
        for each in parsed
        if each["instruction"] != "COMMENT"
    ]


def _one_space(found: re.Match[str]) -> str:
    return found[1] or " "


def stages(steps: Sequence[Instruction]) -> list[str]:
    named = (re.search(r"\sas\s+(\S+)$", step.value, re.IGNORECASE) for step in steps if step.name == "FROM")
    return [found[1].lower() for found in named if found]


def up_to(steps: Sequence[Instruction], target: str | None) -> list[Instruction]:
    """The instructions up to the end of a stage."""
    kept: list[Instruction] = []
    for step in steps:
        if step.name == "FROM" and target and target.lower() in stages(kept):
            break
        kept.append(step)
    return kept


def sources(steps: Sequence[Instruction]) -> Iterator[str]:
    """Patterns for what is copied or mounted from the context. `.` is all of it, and a variable becomes `*`."""
    for step in steps:
        for source in _step_sources(step):
            if "://" not in source and not source.startswith("git@"):
                yield os.path.normpath(re.sub(r"\$\{[^}]*\}|\$\w+", "*", source).lstrip("/") or ".")


def _step_sources(step: Instruction) -> list[str]:
    flags = re.findall(r"--\S+", re.split(r"(?:^|\s)(?!--)\S", step.value)[0])
    if step.name == "RUN":
        mounts = [
            dict(option.partition("=")[::2] for option in flag.removeprefix("--mount=").split(","))
            for flag in flags
            if flag.startswith("--mount=")
        ]
        bound = [mount for mount in mounts if mount.get("type", "bind") == "bind" and "from" not in mount]
        return [mount.get("source") or mount.get("src") or "." for mount in bound]
    if step.name not in ("COPY", "ADD") or step.heredoc or any(flag.startswith("--from") for flag in flags):
        return []
    rest = step.value.split(None, len(flags))[-1] if step.value else ""
    words = re.findall(r'"([^"]*)"', rest) if rest.startswith("[") else [word.strip("\"'") for word in rest.split()]
    return words[:-1]


def ignore_names(file: Dockerfile) -> list[str]:
    """Where its ignore file may be, within the context. The first that exists counts."""
    return [os.path.relpath(f"{file.path}.dockerignore", file.context), ".dockerignore", ".containerignore"]


def ignored_patterns(file: Dockerfile) -> list[str]:
    """The lines of its ignore file. Our run folders are added, or every run would build a new image."""
    replaced = dict(file.replaced)
    paths = (replaced.get(name, os.path.join(file.context, name)) for name in ignore_names(file))
    text = next((read_text(Path(path)) for path in paths if path and os.path.isfile(path)), "")
    lines = [line.strip() for line in text.splitlines() if not line.startswith("#")]
    return [*filter(None, lines), "**/bumpbench-runs"]


def find_context(file: Path, steps: Sequence[Instruction], top: Path) -> Path:
    """The nearest folder, from the Dockerfile's up to `top`, that has the most of what it copies."""
    folders = [file.parent, *(parent for parent in file.parent.parents if parent.is_relative_to(top))]
    patterns = set(sources(steps))
    if patterns == {"."} and file.parent.name.lower() in ("docker", ".docker", "dockerfiles", ".devcontainer"):
        folders = folders[1:] or folders  # the whole context is the project, not its folder of Dockerfiles
    return max(folders, key=lambda folder: sum(bool(glob.glob(each, root_dir=folder)) for each in patterns))


def read_dockerfile(file: Path, top: Path, context: Path | None = None) -> Dockerfile:
    if not file.is_file():
        raise BadInput(missing(file))
    text = read_text(file)
    steps = instructions(text)
    if not any(step.name == "FROM" for step in steps):
        raise BadInput(f"{file} has no FROM line, so it is not a Dockerfile.")
    return Dockerfile(str(file), text, str(context or find_context(file, steps, top)))


def built_with(file: Dockerfile, target: str | None, args: Mapping[str, str]) -> Dockerfile:
    known = stages(instructions(file.text)) if target else []
    if target and target.lower() not in known:
        hint = suggest(target, known) if known else "Name one with `FROM … AS NAME`."
        raise BadInput(f"{file.path} has no stage '{target}'. {hint}")
    return replace(file, target=target or file.target, args=tuple(sorted({**dict(file.args), **args}.items())))


def build_args(written: Sequence[str]) -> dict[str, str]:
    """`NAME=VALUE`, or a `NAME` whose value is in the environment, as `docker build` takes them."""
    args = {}
    for entry in written:
        name, equals, value = entry.partition("=")
        if not name or not (equals or name in os.environ):
            raise BadInput(f"--build-arg: '{entry}' has no value. Write it like CUDA=12.4.")
        args[name] = value if equals else os.environ[name]
    return args


def with_build_options(matrix: Matrix, target: str | None, written: Sequence[str], context: Path | None) -> Matrix:
    """The matrix with --target, --build-arg and --context applied to its Dockerfiles."""
    if not (target or written or context):
        return matrix
    if not any(cell.dockerfile for cell in matrix.cells):
        raise BadInput("--target, --build-arg and --context are for a Dockerfile, and no cell has one.")
    if context and not context.is_dir():
        raise BadInput(f"--context: {context} is not a folder.")
    args = build_args(written)
    if labelled := [name for name in args if f"arg.{name}" in matrix.axes]:
        raise BadInput(f"--build-arg: the axis arg.{labelled[0]} sets {labelled[0]}. Leave the option out.")
    cells = []
    for cell in matrix.cells:
        file = cell.dockerfile and built_with(cell.dockerfile, target, args)
        if file and context:
            file = replace(file, context=str(context.resolve()))
        cells.append(replace(cell, dockerfile=file))
    return replace(matrix, cells=tuple(cells))
