"""What a project's own install command puts into a new virtualenv, as requirements that give the same again."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bumpbench.images.cache import digest, make_once
from bumpbench.images.scratch import Scratch
from bumpbench.images.threads import thread_pool
from bumpbench.matrix.development_tools import BESIDE_TESTS
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.markers import NOWHERE
from bumpbench.matrix.requirements import Wanted, name_of
from bumpbench.matrix.secrets import redacted
from bumpbench.matrix.variables import WITHHOLDING, withheld
from bumpbench.matrix.wheels import write_wheel

from .uv import UvError, installer_variables, uv

# Files that an installer adds to a package.
ADDED = re.compile(r"\.pyc$|\.dist-info/(INSTALLER|REQUESTED|RECORD|direct_url\.json|uv_\w+\.json)$")
LINES_SHOWN = 3


def run_install(command: str, folder: Path, interpreter: str, venv: Path, side: str) -> None:
    """pip, uv, Poetry, PDM and Pipenv all install into the virtualenv that is active."""
    from uv import find_uv_bin

    uv("venv", "--no-project", f"--python={interpreter}", venv)
    subprocess.run([venv / "bin/python", "-I", "-m", "ensurepip", "--default-pip"], capture_output=True)
    for seeded in distributions(path=[str(_site(venv))]):
        Path(str(seeded.locate_file(_info(seeded))), "INSTALLER").write_text("seed", encoding="utf-8")
    (venv / "tools").mkdir()
    (venv / "tools/uv").symlink_to(find_uv_bin())
    with installer_variables() as variables:
        own = {"VIRTUAL_ENV": str(venv), "UV_PROJECT_ENVIRONMENT": str(venv), "UV_PYTHON": str(venv / "bin/python")}
        own["PATH"] = f"{venv}/bin:{os.environ.get('PATH', os.defpath)}:{venv}/tools"
        done = subprocess.run(
            ["bash", "-ec", command],
            cwd=folder,
            env={name: value for name, value in variables.items() if not name.startswith("PYTHON")} | own,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
    if done.returncode:
        lines = [line.strip() for line in done.stdout.splitlines() if line.strip()]
        causes = [line for line in lines if re.search(r"(?i)\berror\b|cause:", line)] or lines
        said = redacted(" ".join(causes[-LINES_SHOWN:])).rstrip(".")
        lacking = [f"--env {name}" for name in withheld() if name in f"{command} {done.stdout}"]
        mend = "Mend the command, or give it a variable with --env or another Python with --python"
        mend = f"{WITHHOLDING}: add {' '.join(lacking)}" if lacking else mend
        raise BadInput(f"--install ends with status {done.returncode} on the {side} side: {said}. {mend}.")


def filled_virtualenv(given: Path, folder: Path) -> Path:
    """The one that the command installed into. Nox, tox and many a Makefile make their own, in the project's folder."""
    marks = (mark for depth in ("*", "*/*") for mark in sorted(folder.glob(f"{depth}/pyvenv.cfg")))
    # tox builds the project in `.pkg`.
    own = [
        each for each in (given, *(m.parent for m in marks if not m.parent.name.startswith(".pkg"))) if _packages(each)
    ]
    own = [each for each in own if not _holds_only_tools(each)] or own
    if len(own) != 1:
        found = f"filled {len(own)} virtualenvs" if own else "put nothing into a virtualenv"
        raise BadInput(f"--install {found}. It must fill $VIRTUAL_ENV, or one that it makes in the project's folder.")
    if (python := _site(own[0]).parent.name) != _site(given).parent.name:
        raise BadInput(
            f"--install makes a virtualenv with another Python. Give --python {python.removeprefix('python')}."
        )
    return own[0]


def _asked_by(packages: list[Distribution]) -> set[str]:
    """Their requirements, without those of their extras."""
    return {line for each in packages for line in each.requires or () if "extra" not in line.partition(";")[2]}


def _holds_only_tools(venv: Path) -> bool:
    """As after `pip install -U pip tox`. Packages that another one asks for do not count."""
    packages = _packages(venv)
    chosen = {name_of(each.name) for each in packages} - set(map(name_of, _asked_by(packages))) - {"setuptools"}
    return all(BESIDE_TESTS.fullmatch(name or "") for name in chosen)


def _packages(venv: Path) -> list[Distribution]:
    return [each for each in distributions(path=[str(_site(venv))]) if each.read_text("INSTALLER") != "seed"]


def _site(venv: Path) -> Path:
    return next(venv.glob("lib/*/site-packages"))


def _info(package: Distribution) -> str:
    return next((file.parts[0] for file in package.files or () if file.parts[0].endswith(".dist-info")), "")


def _hashes(package: Distribution) -> dict[str, str]:
    """Of its files in site-packages. Scripts hold the path of their virtualenv."""
    own = (file for file in package.files or () if file.parts[0] not in ("..", "bin") and not ADDED.search(str(file)))
    return {str(file): file.hash.value if file.hash else "" for file in own}


def _is_release(package: Distribution, interpreter: str) -> bool:
    """Whether the user's index has a wheel with these very files. Nothing from the index is run to find that out."""
    with Scratch() as folder:
        try:
            uv("venv", "--no-project", f"--python={interpreter}", folder)
            uv(
                "pip",
                "install",
                "--no-deps",
                "--only-binary=:all:",
                f"--python={folder}",
                f"{package.name}=={package.version}",
            )
        except UvError:
            return False
        return [_hashes(each) for each in distributions(path=[str(_site(Path(folder)))])] == [_hashes(package)]


def _repacked(package: Distribution, venv: Path) -> Path:
    stem, members = _info(package).removesuffix(".dist-info"), {}
    scripts = {each.name for each in package.entry_points if each.group.endswith("_scripts")}
    for file in (file for file in package.files or () if not ADDED.search(str(file))):
        path = Path(os.path.normpath(file.locate()))
        if file.parts[0] != "..":
            members[str(file)] = path.read_bytes()
        elif path.parent != venv / "bin":
            members[f"{stem}.data/data/{path.relative_to(venv)}"] = path.read_bytes()
        elif path.name not in scripts:
            members[f"{stem}.data/scripts/{path.name}"] = re.sub(rb"\A#!.*python.*", b"#!python", path.read_bytes())
    tag = re.findall(r"(?m)^Tag: (\S+)", package.read_text("WHEEL") or "")[0]
    folder = make_once(
        "repacked", digest(_hashes(package)), lambda new: write_wheel(new, stem, dict(sorted(members.items())), tag)
    )
    return next(folder.glob("*.whl"))


def _left_out(packages: list[Distribution]) -> Iterator[str]:
    """What the packages ask for and the command did not install, as with --no-deps. It is not fetched by its name."""
    names = {canonicalize_name(each.name) for each in packages}
    for line in _asked_by(packages):
        try:
            name = canonicalize_name(Requirement(line).name)
        except InvalidRequirement:
            continue
        if name not in names:
            yield f"{name} ; {NOWHERE}"


def installed_in(venv: Path, interpreter: str, copy: Path, root: Path, project: Path) -> Wanted:
    """The command ran in `copy`, of the repository `root`. A folder of code that it installed stays a folder there.

    A package that the index has stays a release, which `blame` can narrow down. Any other is packed as it is.
    """
    packages = _packages(venv)

    def entry(package: Distribution) -> str:
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        if "dir_info" in origin:
            folder = Path(unquote(urlsplit(origin["url"]).path)).resolve()
            folder = root / folder.relative_to(copy) if folder.is_relative_to(copy) else folder
            if folder == project or origin["dir_info"].get("editable"):
                return str(folder)
        if not _info(package):
            raise BadInput(f"--install: {package.name} was installed as an egg. Install it with pip 23.1 or later.")
        if not origin and _is_release(package, interpreter):
            return f"{canonicalize_name(package.name)}=={package.version}"
        return f"{canonicalize_name(package.name)} @ {_repacked(package, venv).as_uri()}"

    with thread_pool(os.cpu_count()) as pool:
        entries = sorted(pool.map(entry, packages))
    # The command may leave versions that do not fit each other.
    forced = [each for each in entries if not each.startswith("/")]
    return Wanted(packages=entries, force=[*forced, *sorted(set(_left_out(packages)))])
