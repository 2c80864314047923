"""A project's own Python files: which of them are tests, and which packages they import."""

import re
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bumpbench.matrix.runners import TEST_FUNCTION
from bumpbench.matrix.text import any_text

IMPORT = re.compile(
    r"^\s*(?:import ([\w., ]+)|from (\w+)[\w.]* import\b)|(?:importorskip|import_module|__import__)\(\s*.(\w+)",
    re.MULTILINE,
)
TEST_FILE = re.compile(r"(test.*|.*_tests?)\.py")
# A folder, a group or an environment with such a name is for something other than the project's own code.
ASIDE = re.compile(
    r"docs?|documentation|manual|examples?|samples?|demos?|tutorials?|scripts|tools|(test_?)?data|fixtures|lint(ing)?|\.devcontainer"
)
CHORES = ("noxfile.py", "setup.py")
# Well-known packages whose module has another name.
PACKAGE_OF = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "factory": "factory-boy",
    "pil": "pillow",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


@dataclass(frozen=True)
class Code:
    folder: Path
    # These paths start at the folder. `targets` are the files and folders that are to be measured.
    files: Sequence[Path]
    targets: Sequence[Path] = ()

    @cached_property
    def texts(self) -> dict[Path, str]:
        return {path: any_text(self.folder / path) for path in self.files if path.suffix == ".py"}

    def is_aside(self, path: Path) -> bool:
        """Whether it lies in a folder such as docs, and nothing in that folder is to be measured."""
        folders = (each for each in path.parents[:-1] if ASIDE.fullmatch(each.name))
        return any(not any(target.is_relative_to(each) for target in self.targets) for each in folders)

    @cached_property
    def tests(self) -> list[Path]:
        named = (path for path in self.texts if TEST_FILE.fullmatch(path.name) and not self.is_aside(path))
        return [path for path in named if TEST_FUNCTION.search(self.texts[path])]

    def imported_by(self, places: Collection[Path]) -> set[str]:
        """The packages that those files and folders seem to import, with the conftest.py files above them."""
        wanted = {*places, *(folder / "conftest.py" for place in places for folder in place.parents)}
        return self._imports(path for path in self.texts if not wanted.isdisjoint((path, *path.parents)))

    @cached_property
    def imported(self) -> set[str]:
        return self._imports(path for path in self.texts if not (self.is_aside(path) or path.name in CHORES))

    def imports_from_outside(self, package: str) -> bool:
        module = package.replace("-", "_")
        return package in self.imported and not any(module in path.with_suffix("").parts for path in self.texts)

    def may_import(self, package: str) -> bool:
        """It errs towards a match, since `serial` is in pyserial and `jwt` in PyJWT."""
        return not self.imported.isdisjoint({package, package.removeprefix("py"), *package.split("-")})

    def _imports(self, paths: Iterable[Path]) -> set[str]:
        listed = ("".join(found) for path in paths for found in IMPORT.findall(self.texts[path]))
        modules = {name.lower() for each in listed for name in re.findall(r"(?:^|,)\s*(\w+)", each)}
        return {PACKAGE_OF.get(name, name.replace("_", "-")) for name in modules - sys.stdlib_module_names}
