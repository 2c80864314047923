"""Whether the user's own files have changed. A benchmark may import or read any of them, installed or not."""

import os
from collections.abc import Iterable
from pathlib import Path

from bumpbench.images.cache import cache_folder, digest, file_sha256
from bumpbench.images.resolve.local_projects import source_files
from bumpbench.study.store.ownership import REPORTS

# A larger file is known by its size, so that a data set is not read every night.
LARGEST_READ = 16 * 2**20


def _is_output(file: Path) -> bool:
    """What a night leaves behind must not make the next one measure again."""
    is_trend = file.parent.name == "trends" and file.suffix == ".svg"
    return is_trend or file.name in REPORTS or file.suffix == ".log" or file.is_relative_to(cache_folder())


def own_files_key(folders: Iterable[Path]) -> str:
    """It is the same for a checkout in another place."""
    content = []
    roots = dict.fromkeys(folder.resolve() for folder in folders)
    for root in roots:
        for file in (file for file in source_files(root) if not _is_output(file)):
            size = file.stat().st_size
            is_read = size <= LARGEST_READ and os.access(file, os.R_OK)
            content.append(f"{file.relative_to(root)} {file_sha256(file) if is_read else size}")
    return digest(sorted(content))
