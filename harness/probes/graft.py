"""Moving installed Python packages from one image to another, for `blame`. It is run as a script, in each in turn."""

import csv
import glob
import os
import re
import shutil
import sys
import sysconfig
from typing import Iterator, List, Optional

HERE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def _info(sites: List[str], name: str) -> Optional[str]:
    for site in sites:
        for info in sorted(glob.glob(os.path.join(glob.escape(site), "*.dist-info"))):
            if re.sub(r"[_.]+", "-", os.path.basename(info).split("-")[0]).lower() == name:
                return info
    return None


def _files(info: str) -> Iterator[str]:
    """Relative to site-packages. Scripts lie outside it and name their own Python, so they stay where they are."""
    with open(os.path.join(info, "RECORD"), encoding="utf-8", newline="") as record:
        paths = [row[0] for row in csv.reader(record) if row and not row[0].startswith(("..", "/"))]
    return (path for path in paths if os.path.lexists(os.path.join(os.path.dirname(info), path)))


def _copy(source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)


def pack(sites: List[str], names: List[str], store: str) -> None:
    for info in filter(None, [_info(sites, name) for name in names]):
        for path in _files(info):
            _copy(os.path.join(os.path.dirname(info), path), os.path.join(store, path))


def _remove(info: str) -> None:
    site, paths = os.path.dirname(info), list(_files(info))
    for path in paths:
        os.remove(os.path.join(site, path))
    shutil.rmtree(info, ignore_errors=True)
    # A folder that was left behind would still import, as a namespace package.
    for folder in sorted({os.path.dirname(path) for path in paths} - {""}, reverse=True):
        shutil.rmtree(os.path.join(site, folder, "__pycache__"), ignore_errors=True)
        if os.path.isdir(os.path.join(site, folder)) and not os.listdir(os.path.join(site, folder)):
            os.rmdir(os.path.join(site, folder))


def unpack(sites: List[str], names: List[str], store: str) -> None:
    for info in filter(None, [_info(sites, name) for name in names]):
        _remove(info)
    first = sites[0] if sites else sysconfig.get_path("purelib")
    for folder, _, files in os.walk(store):
        for path in [os.path.join(folder, name) for name in files]:
            _copy(path, os.path.join(first, os.path.relpath(path, store)))


if __name__ == "__main__":
    action = pack if sys.argv[1] == "pack" else unpack
    action([site for site in sys.argv[2].split(":") if site], sys.argv[3:], os.path.join(HERE, "files"))
