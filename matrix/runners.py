"""The command with which a project usually runs its tests."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from .variables import inherited

PYTEST = "python -m pytest"
# The files that configure pytest, and what each must hold to count.
PYTEST_SETTINGS = {
    **dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), b""),
    "pyproject.toml": b"[tool.pytest",
    "tox.ini": b"[pytest]",
    "setup.cfg": b"[tool:pytest]",
}
TEST_SETTINGS = ("*/settings/test.py", "*/settings/testing.py", "*/settings_test.py")
NOT_SEARCHED = ("node_modules", "build", "dist", "site-packages")
TEST_FUNCTION = re.compile(r"^\s*(async )?def test", re.M)
USES_PYTEST = re.compile(rb"^\s*(import|from) pytest\b", re.M)
NEEDS_PYTEST = re.compile(rb"^(async )?def test|^class Test\w*(\((object)?\))?:", re.M)


def _test_files(target: Path) -> Iterator[Path]:
    if target.is_file():
        yield target
    for folder, folders, files in os.walk(target):
        is_environment = "pyvenv.cfg" in files or "conda-meta" in folders
        folders[:] = [name for name in folders if not (is_environment or name[0] == "." or name in NOT_SEARCHED)]
        paths = (Path(folder, name) for name in files if re.fullmatch(r"(test.*|.*_test|conftest)\.py", name))
        yield from filter(Path.is_file, paths)


def _manage_py(folder: Path) -> Path | None:
    found = (path for path in (folder / "manage.py", *sorted(folder.glob("*/manage.py"))) if path.is_file())
    return next((path for path in found if b"django" in path.read_bytes()), None)


def _test_settings(manage: Path) -> str:
    """For a manage.py that names no settings. Without the variable, only the project's settings for tests can work."""
    if b"DJANGO_SETTINGS_MODULE" in manage.read_bytes() or "DJANGO_SETTINGS_MODULE" in inherited():
        return ""
    found = [path for pattern in TEST_SETTINGS for path in manage.parent.glob(pattern)]
    modules = [".".join(path.relative_to(manage.parent).with_suffix("").parts) for path in found]
    return f" --settings={shlex.quote(modules[0])}" if len(modules) == 1 else ""


def _unittest(folder: Path, targets: Sequence[Path], files: Sequence[Path]) -> str | None:
    """None if `unittest` would not find all the files."""
    if all(target.is_file() for target in targets):
        return f"python -m unittest {shlex.join(os.path.relpath(target, folder) for target in targets)}"
    start = Path(os.path.commonpath([file.parent for file in files]))
    inner = {above for file in files for above in file.parents if above.is_relative_to(start) and above != start}
    if not all((each / "__init__.py").exists() for each in inner) or not all(f.match("test*.py") for f in files):
        return None
    top = next(each for each in (start, *start.parents) if not (each / "__init__.py").exists())
    words = ["-s", os.path.relpath(start, folder), "-t", os.path.relpath(top, folder)]
    return f"python -m unittest discover {shlex.join(words)}"


def usual_command(folder: Path, targets: Sequence[Path] = ()) -> str:
    """A line for the shell, to be run in `folder`. `targets` are the files and folders whose tests are wanted."""
    targets = targets or [folder]
    texts = {file: file.read_bytes() for target in targets for file in _test_files(target)}
    files = (folder / name for name in PYTEST_SETTINGS)
    settings = [text for file in files if file.is_file() and PYTEST_SETTINGS[file.name] in (text := file.read_bytes())]
    has_conftest = (folder / "conftest.py").exists() or any(file.name == "conftest.py" for file in texts)
    uses_pytest = has_conftest or any(map(USES_PYTEST.search, texts.values()))
    manage = _manage_py(folder)
    if manage and not uses_pytest and not any(re.search(rb"DJANGO_SETTINGS_MODULE|--ds\b", each) for each in settings):
        here = os.path.relpath(manage.parent, folder)
        start = f"cd {shlex.quote(here)} && exec " if here != "." else ""
        return f"{start}python manage.py test{_test_settings(manage)}"
    is_plain = texts and not (settings or uses_pytest or any(map(NEEDS_PYTEST.search, texts.values())))
    if is_plain and (command := _unittest(folder, targets, list(texts))):
        return command
    return " ".join([PYTEST, *(shlex.quote(os.path.relpath(each, folder)) for each in targets if each != folder)])
