"""How much a build will download and keep, and whether that fits."""

import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Archive

from .lock import CondaPackage, Lock, Package

Part = Package | CondaPackage | Archive

UNSEEN_ARCHIVE_BYTES = 400 * 10**6  # a typical cuDNN tarball
# Unpacked size over download size. Python code compresses well and gains bytecode; CUDA kernels do neither.
LARGE_BYTES, LARGE_GROWTH, SMALL_GROWTH = 40 * 10**6, 2.0, 4.5


@dataclass(frozen=True)
class Needs:
    """Upper estimates, since what the download cache already holds is counted again."""

    download: int
    disk: Mapping[str, int]  # by folder

    def __str__(self) -> str:
        return f"up to {gigabytes(self.download)} to download and about {gigabytes(sum(self.disk.values()))} of disk"


def parts_of(lock: Lock) -> list[Part]:
    return [*lock.packages, *lock.conda, *lock.archives]


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def download_size(part: Part) -> int:
    if isinstance(part, Archive):
        return os.path.getsize(part.location) if os.path.isfile(part.location) else UNSEEN_ARCHIVE_BYTES
    return part.size or 10**5


def disk_size(parts: Iterable[Part]) -> int:
    sizes = map(download_size, parts)
    return int(sum(size * (LARGE_GROWTH if size > LARGE_BYTES else SMALL_GROWTH) for size in sizes))


def check_fits(needs: Needs) -> None:
    if os.environ.get("BUMPBENCH_IGNORE_DISK"):
        return
    by_device: dict[int, list[str]] = {}
    for folder in filter(os.path.exists, needs.disk):  # a remote engine's disk cannot be seen from here
        by_device.setdefault(os.stat(folder).st_dev, []).append(folder)
    for folders in by_device.values():
        wanted, free = sum(needs.disk[folder] for folder in folders), shutil.disk_usage(folders[0]).free
        if wanted > free:
            raise BadInput(
                f"the build needs about {gigabytes(wanted)} in {' and '.join(folders)}, "
                f"where {gigabytes(free)} is free. "
                "Run `bumpbench clean`, point BUMPBENCH_CACHE at a larger disk, or build fewer cells. "
                "BUMPBENCH_IGNORE_DISK=1 tries anyway."
            )
