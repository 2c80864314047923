"""The user's code that a benchmark may import or run. Rounds from before and after an edit must not be pooled."""

import os
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from bumpbench.images.backends.interface import benchmark_folders
from bumpbench.images.cache import MARK
from bumpbench.matrix.model import Matrix

CODE = (".py", ".so", ".sh")
# A folder with one of these was made by a tool.
MADE = {"pyvenv.cfg", "conda-meta", "run.json", MARK}


def _files(path: str) -> Iterator[str]:
    if path.endswith(CODE):
        yield path
    for folder, folders, names in os.walk(path):
        is_made = not MADE.isdisjoint((*folders, *names)) or folder.endswith("/node_modules")
        folders[:] = [] if is_made else sorted(name for name in folders if not name.startswith("."))
        yield from (os.path.join(folder, name) for name in sorted(names) if name.endswith(CODE) and not is_made)


def _entries(folder: Path, only_modules: bool) -> Iterator[Path]:
    with suppress(OSError):
        for entry in folder.iterdir():
            is_module = entry.suffix in CODE or os.path.exists(entry / "__init__.py")
            if not entry.name.startswith(".") and (is_module or not only_modules):
                yield entry


def _around(folder: Path) -> list[Path]:
    """The entries of its repository. Without one, its own and the modules beside it."""
    shared = (Path.home(), Path("/tmp"), Path("/var/tmp"), Path(folder.root))
    for each in (folder, *folder.parents):
        if each not in shared and (each / ".git").exists():
            return [*_entries(each, only_modules=False), *_entries(folder, only_modules=True)]
    return [*_entries(folder, only_modules=folder in shared), *_entries(folder.parent, only_modules=True)]


def own_code(matrix: Matrix) -> dict[str, str]:
    """A hash for each file or folder at the top of the project that holds code. It is the same in another place."""
    hashes: dict[str, bytes] = {}
    for entry in sorted({entry for folder in benchmark_folders(matrix) for entry in _around(Path(folder))}):
        top = str(entry)
        for path in _files(top):
            with suppress(OSError), open(path, "rb", buffering=0) as file:
                content = hashes.get(entry.name, b"") + os.fsencode(path.removeprefix(top)) + file.read()
                hashes[entry.name] = sha256(content).digest()
    return {name: value.hex()[:12] for name, value in hashes.items()}
