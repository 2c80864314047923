"""The package that a file belongs to."""

import functools
import os
import re
from typing import Optional

from .children import HARNESS
from .probes import packages

# Owners that are no installed package: the user's code, and the interpreter with its standard library.
OWN, PYTHON = "", "python"
STANDARD = os.path.dirname(os.__file__)
INSTALLED = re.compile(r"/(?:site|dist)-packages/([^/.]+)")


def is_harness(file: str) -> bool:
    return file.startswith(HARNESS + os.sep)


@functools.lru_cache(maxsize=None)
def package_of(file: str) -> Optional[str]:
    """A package, a native library's name, PYTHON or OWN. None if the file does not tell."""
    owners = packages.owners()
    if not file or file.startswith("<"):  # generators often put their name first, as in "<attrs generated init>"
        word = re.split(r"\W", file[1:])[0]
        return PYTHON if word == "frozen" else owners.get(word)
    path = os.path.abspath(file)
    if path in owners:
        return owners[path]
    installed = INSTALLED.search(path)
    if installed and not is_harness(path):
        return owners.get(installed.group(1)) or re.sub(r"[-_.]+", "-", installed.group(1)).lower()
    if (path.startswith(STANDARD + os.sep) and not installed) or "/include/python" in path:
        return PYTHON
    library = re.fullmatch(r"(.+?)(-[\d.]+)?\.so[.\d]*", os.path.basename(path))
    if library:
        return PYTHON if library.group(1).startswith("libpython") else library.group(1).split(".")[0]
    if path.endswith(".py") or os.path.exists(path):
        return OWN if path.endswith(".py") else None
    # Debugging information gives the path of a source file on the machine that compiled it.
    return next((owners[part] for part in reversed(file.split("/")[:-1]) if part in owners), None)
