"""cuDNN and NCCL from a tarball, by path or URL."""

import gzip
import lzma
import os
import shutil
import tarfile
import tempfile
import zlib
from pathlib import Path

from bumpbench.images.cache import cached, file_sha256, make_once
from bumpbench.images.errors import CellError
from bumpbench.matrix.model import Archive
from bumpbench.matrix.pins import Url, parse_pin

from .index import download


def unpacked(archive: Archive) -> Path:
    """A folder with the archive's shared libraries in `lib` and its headers in `include`."""

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=cached("scratch")) as scratch:
            path = Path(archive.location)
            if isinstance(parse_pin(archive.location), Url):
                path = Path(scratch, "download")
                download(archive.location, path)
            elif not path.is_file():
                raise CellError("failed", f"the archive {path} is gone")
            if (found := file_sha256(path)) != archive.sha256:
                raise CellError("failed", f"{archive.location} has the sha256 {found}, not {archive.sha256}")
            try:
                _flatten(path, folder)
            except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile):
                raise CellError("failed", f"{archive.location} is not a whole tar archive") from None
        if not list(folder.glob(f"lib/lib{archive.library}.so*")):
            raise CellError("failed", f"{archive.location} holds no lib{archive.library}.so")

    return make_once("archives", archive.sha256, fill)


def _flatten(path: Path, folder: Path) -> None:
    """NVIDIA's layouts vary. Taking bare file names suits them all, and lets no member land outside the folder."""
    with tarfile.open(path) as tar:
        for member in tar:
            name = os.path.basename(member.name)
            kind = "lib" if ".so" in name else "include" if name.endswith(".h") else None
            if kind is None or member.isdir():
                continue
            target = folder / kind / name
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            if member.issym() or member.islnk():
                target.symlink_to(os.path.basename(member.linkname))
            elif content := tar.extractfile(member):
                with content, target.open("wb") as file:
                    shutil.copyfileobj(content, file)
