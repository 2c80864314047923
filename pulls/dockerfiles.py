"""A branch's changes to Dockerfiles and to the files that they copy."""

import fnmatch
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from bumpbench.matrix.dockerfiles import (
    built_with,
    ignore_names,
    ignored_patterns,
    instructions,
    is_dockerfile,
    read_dockerfile,
    sources,
    stages,
    up_to,
)
from bumpbench.matrix.model import Dockerfile
from bumpbench.matrix.requirements import DISTRIBUTION_FILES
from bumpbench.matrix.text import read_text

from .dependencies import is_dependency_file
from .git import Base

# Both sides run the branch's own code, so a change to it is no difference between them.
CODE = (".py", ".pyi", ".ipynb", ".md", ".rst")
PYTHON_INSTALLERS = r"\b(pip[\d.]*|pipenv|uv|poetry|pdm|pixi|(mini|ana)?conda3?|(micro)?mamba)\b"
PYTHON_STACK = re.compile(rf"{PYTHON_INSTALLERS}|python|pypy|cuda|torch|tensorflow|rocm|jax|\.py\b", re.IGNORECASE)
# Images that are there to run something else.
OTHER_BASES = re.compile(
    r"(.*/)?(node|bun|deno|golang|rust|ruby|php|openjdk|eclipse-temurin|maven|gradle|elixir|dotnet/\w+"
    r"|nginx[\w-]*|httpd|caddy|traefik|postgres|mysql|mariadb|mongo|redis|rabbitmq|grafana)([:@].*)?"
)
# A folder with one of these holds a program in another language.
OTHER_PROJECTS = ("package.json", "go.mod", "Cargo.toml", "pom.xml", "build.gradle", "Gemfile", "composer.json")


def is_for_another_language(text: str) -> bool:
    """Whether it builds on such an image, and neither on Python's nor with Python's installers."""
    steps = instructions(text)
    bases = [word for step in steps if step.name == "FROM" for word in step.value.split()]
    commands = " ".join(step.value for step in steps if step.name == "RUN")
    has_python = any(map(PYTHON_STACK.search, bases)) or re.search(PYTHON_INSTALLERS, commands)
    return any(map(OTHER_BASES.fullmatch, bases)) and not has_python


def may_run_python(file: Dockerfile, project: Path) -> bool:
    """Whether the benchmarks may be meant to run in that image. A web front end's is not worth its build."""
    context = Path(file.context)
    builds_another = not project.is_relative_to(context) and any((context / name).exists() for name in OTHER_PROJECTS)
    is_doubtful = builds_another or ".devcontainer" in Path(file.path).parts
    return not is_for_another_language(file.text) and (not is_doubtful or bool(PYTHON_STACK.search(file.text)))


@dataclass(frozen=True)
class ImageChange:
    old: Dockerfile
    new: Dockerfile
    files: tuple[Path, ...]  # those that differ


def _is_within(name: str, pattern: str) -> bool:
    path = PurePosixPath(name)
    return any(fnmatch.fnmatchcase(str(place), pattern) for place in (path, *path.parents[:-1]))


def takes_part(file: Dockerfile, name: str) -> bool:
    """Whether a file of the context goes into the image as something other than the project's own code."""
    from docker.utils.build import PatternMatcher

    steps = up_to(instructions(file.text), file.target)
    patterns = set(sources(steps))
    in_folder = any(_is_within(name, pattern) for pattern in patterns - {".", "*"})
    # The stubs ask for a path, but the matcher works only on text.
    is_ignored = PatternMatcher(ignored_patterns(file)).matches(name)  # type: ignore[arg-type]
    if is_ignored or not (in_folder or patterns & {".", "*"}):
        return False
    commands = " ".join(step.value for step in steps if step.name == "RUN")
    words = set(re.findall(r"[\w.+-]+", commands.replace("\\n", " ")))
    if os.path.basename(name) in words or is_dependency_file(name) or name.endswith(DISTRIBUTION_FILES):
        return True
    if name.endswith(".sh") and any(word.endswith(".sh") for word in words):  # one script may run another
        return True
    return in_folder and not name.endswith(CODE)


class Branch:
    """`store` is an empty folder for the base's copies of files."""

    def __init__(self, base: Base, here: Path, store: Path) -> None:
        self.base, self.here, self.store = base, here, store
        self.changed = base.changed()

    def earlier(self, path: Path) -> Path | None:
        """The base's copy of a file, if it had one."""
        return self.base.copy_file(path, self.store) if path.is_relative_to(self.base.root) else path

    def dockerfiles(self) -> list[Path]:
        paths = {*self.base.tracked(), *self.changed}
        return sorted(path for path in paths if is_dockerfile(path.name) and path.is_relative_to(self.here))

    def _earlier_text(self, path: Path) -> str | None:
        found = self.earlier(path)
        if found is None:  # it may have been renamed
            gone = [each for each in self.dockerfiles() if not each.exists()]
            found = self.earlier(gone[0]) if len(gone) == 1 else None
        return read_text(found) if found else None

    def change(self, new: Dockerfile, before: Dockerfile | None = None) -> ImageChange | None:
        """`before` has the target and the arguments of the base's matrix file."""
        text = self._earlier_text(Path(new.path))
        if text is None:
            return None
        old = replace(new, text=text)
        if before:
            old = replace(old, target=before.target, args=before.args)
        context = Path(new.context)
        names = [str(path.relative_to(context)) for path in self.changed if path.is_relative_to(context)]
        names = [name for name in names if not is_dockerfile(name)]
        old = replace(old, replaced=tuple(self._differing(context, set(names) & set(ignore_names(new)))))
        inputs = [name for name in names if takes_part(old, name) or takes_part(new, name)]
        old = replace(old, replaced=tuple(dict([*old.replaced, *self._differing(context, set(inputs))]).items()))
        files = [context / name for name, _ in old.replaced]
        if _meaning(old) != _meaning(new):
            files.insert(0, Path(new.path))
        return ImageChange(old, new, tuple(files)) if files else None

    def _differing(self, context: Path, names: set[str]) -> Iterator[tuple[str, str | None]]:
        for name in sorted(names):
            path, copy = context / name, self.earlier(context / name)
            if path.is_dir() or (copy and path.is_file() and copy.read_bytes() == path.read_bytes()):
                continue
            yield name, str(copy) if copy else None


def _meaning(file: Dockerfile) -> object:
    steps = up_to(instructions(file.text), file.target)
    return (
        [step for step in steps if step.name not in ("LABEL", "MAINTAINER", "EXPOSE", "HEALTHCHECK")],
        file.target,
        file.args,
    )


def has_base_image(path: Path) -> bool:
    return path.is_file() and bool(re.search(rb"(?mi)^\W*FROM\s", path.read_bytes()))


def _is_candidate(path: Path, has_changed: bool) -> bool:
    """A changed Dockerfile that cannot be read is an error. Other files, such as dockerfile.go, only have the name."""
    return has_base_image(path) or (has_changed and "Dockerfile" in path.name and path.is_file())


def found_changes(branch: Branch, named: Sequence[Path], target: str | None, context: Path | None) -> list[ImageChange]:
    """The changes to the named Dockerfiles, or else to all of the project's."""
    changes = []
    for path in named or branch.dockerfiles():
        if not named and not _is_candidate(path, path in branch.changed):
            continue
        file = read_dockerfile(path, branch.here, context and context.resolve())
        has_stage = not target or target.lower() in stages(instructions(file.text))
        if not (has_stage or named or path in branch.changed):
            continue
        if change := branch.change(built_with(file, target, {})):
            changes.append(change)
    return changes
