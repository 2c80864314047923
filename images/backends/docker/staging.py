"""Fetching packages on the host into the tree that a layer copies. No index setting goes with them."""

import re
import shutil
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote, urlparse

from bumpbench.images.cache import cached, file_sha256
from bumpbench.images.errors import CellError
from bumpbench.images.lock import CondaPackage, Lock, Package, Target, requirements_text
from bumpbench.images.resolve import archives, conda
from bumpbench.images.resolve.index import download, source_archive
from bumpbench.images.resolve.solver import target_options
from bumpbench.images.resolve.uv import UvError, listed, uv
from bumpbench.images.scratch import Scratch
from bumpbench.images.sizes import Part
from bumpbench.matrix.model import Archive

ROOT = "/opt/bumpbench"


def site_packages(python: str) -> str:
    return "venv/lib/python{}.{}/site-packages".format(*python.split("."))


def _install(lines: Iterable[str], target: Target, lock: Lock, folder: Path, *options: str) -> None:
    with Scratch() as scratch:
        uv(
            *("pip", "install", f"--target={folder}", f"--python={sys.executable}", *target_options(target), *options),
            "--no-sources",
            *listed("--requirements", lines, Path(scratch)),
            *listed("--build-constraints", lock.build_constraints, Path(scratch)),
        )
    (folder / ".lock").unlink(missing_ok=True)


def stage(parts: Iterable[Part], target: Target, lock: Lock, root: Path) -> None:
    """Lay the parts out under `root` as they will lie under ROOT. Files are hard links into the caches."""
    parts = list(parts)
    root.mkdir(exist_ok=True)
    if packages := [part for part in parts if isinstance(part, Package)]:
        site = root / site_packages(target.python)
        _install([requirements_text(packages)], target, lock, site, "--no-deps")
        for origin in site.glob("*.dist-info/direct_url.json"):
            origin.unlink()
        _move_scripts(site / "bin", root / "venv/bin")
    if natives := [part for part in parts if isinstance(part, CondaPackage)]:
        conda.install(natives, root / "conda", f"{ROOT}/conda")
        shutil.rmtree(root / "conda/conda-meta")  # it names the channel
    for archive in (part for part in parts if isinstance(part, Archive)):
        shutil.copytree(archives.unpacked(archive), root / "archives", symlinks=True, dirs_exist_ok=True)


def _move_scripts(scripts: Path, folder: Path) -> None:
    if not scripts.is_dir():
        return
    for script in scripts.iterdir():
        folder.mkdir(exist_ok=True)
        if script.is_file():
            shebang = rb"\A(#![^\n]*python[^\n]*|#!/bin/sh\n'''exec'.*?\n' ''')"
            content = re.sub(shebang, f"#!{ROOT}/venv/bin/python".encode(), script.read_bytes(), flags=re.DOTALL)
            (folder / script.name).write_bytes(content)
            (folder / script.name).chmod(0o755)
            script.unlink()


def builds_on_host(package: Package, target: Target, lock: Lock) -> bool:
    """Whether a source-only release gives a pure-Python wheel. Any other must be compiled inside the image."""
    if package.name == "cupy":
        return False
    with tempfile.TemporaryDirectory(dir=cached("scratch")) as folder:
        try:
            _install([package.line], target, lock, Path(folder), "--no-deps")
        except UvError:
            return False
        return all("-none-any" in wheel.read_text(encoding="utf-8") for wheel in Path(folder).glob("*.dist-info/WHEEL"))


def stage_for_compiling(packages: Sequence[Package], target: Target, lock: Lock, folder: Path) -> list[str]:
    """Put source trees and the tools that build them in a folder. Returns their names there."""
    folder.mkdir()
    tools = ["pip", "setuptools", "wheel"]
    names = []
    for package in packages:
        code = fetch_code(package, folder)
        names.append(code.name)
        tools += _build_requirements(code)
    with Scratch() as scratch:
        bounds = listed("--constraints", lock.build_constraints, Path(scratch))
        _install(tools, target, lock, folder / "tools", *bounds)
    return names


def fetch_code(package: Package, folder: Path) -> Path:
    link = None if package.url else source_archive(package.name, package.version)
    url = link.url if link else package.url
    if url is None or url.startswith("git+"):
        raise CellError("failed", f"{package.name} must be compiled, and has no source archive. Give a wheel's path")
    path = Path(unquote(urlparse(url).path))
    target = folder / path.name
    if url.startswith("file:") and path.is_dir():
        shutil.copytree(path, target, ignore=shutil.ignore_patterns(".git", "build", "*.egg-info"))
        return target
    download(url, target)
    if package.hashes and file_sha256(target) not in package.hashes:
        raise CellError("failed", f"{path.name} does not have the sha256 that the lock holds")
    return target


def _build_requirements(code: Path) -> list[str]:
    top = re.compile(r"[^/]+/pyproject\.toml")
    if code.is_dir():
        texts = [path.read_bytes() for path in code.glob("pyproject.toml")]
    elif zipfile.is_zipfile(code):
        with zipfile.ZipFile(code) as bundle:
            texts = [bundle.read(name) for name in bundle.namelist() if top.fullmatch(name)]
    else:
        with tarfile.open(code) as tar:
            texts = [file.read() for member in tar if top.fullmatch(member.name) and (file := tar.extractfile(member))]
    return [
        entry for text in texts for entry in tomllib.loads(text.decode()).get("build-system", {}).get("requires", [])
    ]
