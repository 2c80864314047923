"""pyproject.toml names each package and data file by hand, so a new one could be left out of the wheel."""

import tomllib

from support import ROOT

SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]


def source_files():
    """Each file of the source, and the package that its folder installs as."""
    for top, folder in SETTINGS["package-dir"].items():
        for path in (ROOT / folder).rglob("*"):
            inside = path.relative_to(ROOT / folder).parts
            if path.is_file() and not any(part == "__pycache__" or part.startswith(".") for part in inside):
                yield path, ".".join([top, *inside[:-1]])


def is_module(path):
    """The examples' benchmarks run in cells, so here they are data."""
    return path.suffix == ".py" and not path.is_relative_to(ROOT / "matrix/examples")


def test_every_folder_of_modules_is_a_listed_package():
    assert {package for path, package in source_files() if is_module(path)} == set(SETTINGS["packages"])
    assert {package for path, package in source_files() if path.name == "__init__.py"} == set(SETTINGS["packages"])


def test_every_data_file_is_listed():
    folders = {package: path.parent for path, package in source_files()}
    listed = set()
    for package, patterns in SETTINGS["package-data"].items():
        for pattern in patterns:
            matches = {path for path in folders[package].glob(pattern) if path.is_file()}
            assert matches, f"{package} has no file that matches {pattern}"
            listed |= matches
    assert {path for path, _ in source_files() if not is_module(path)} == listed
