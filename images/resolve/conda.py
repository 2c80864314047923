"""CUDA libraries and old Pythons from conda-forge, through py-rattler."""

import asyncio
import datetime
import importlib.util
import json
import os
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packaging.version import Version

from bumpbench.images.cache import cached
from bumpbench.images.errors import CellError, redacted
from bumpbench.images.lock import CondaPackage
from bumpbench.matrix.cuda import stack
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Cell

# The packages that hold CUDA libraries, as opposed to Python and what it needs.
HEAVY = ("cudatoolkit", "cudnn", "nccl", "cuda-", "libcu", "libnv", "libnpp")
COMPONENTS = ("cuda-cudart", "cuda-nvrtc", "libcublas", "libcufft", "libcurand", "libcusolver", "libcusparse")
# Reading the channel's index takes hundreds of megabytes, so one solve runs at a time.
_solving = threading.Lock()
_gateways: list[Any] = []


def available() -> bool:
    return importlib.util.find_spec("rattler") is not None


def is_heavy(package: CondaPackage) -> bool:
    return package.name.startswith(HEAVY) and package.name not in ("libcurl", "cuda-version")


def specs(cell: Cell) -> list[str]:
    wanted = [f"python {cell.python}.*"]
    for name in stack.libraries_from(cell, "conda"):
        if name != "cuda":
            wanted.append(f"{name} {cell.pins[name]}.*")
            continue
        major, minor = stack.release(cell.pins[name])[:2]
        if major < 12:
            wanted.append(f"cudatoolkit {major}.{minor}.*")
        else:
            wanted += [f"cuda-version {major}.{minor}.*", *COMPONENTS]
    return wanted


def _gateway() -> tuple[Any, str]:
    """The shared gateway and the channel's name. Call this while holding `_solving`."""
    if not available():
        raise CellError("skipped", "it needs conda-forge packages. Install bumpbench with its `conda` extra")
    import rattler

    if not _gateways:
        _gateways.append(rattler.Gateway(cache_dir=cached("conda-index")))
    return _gateways[0], os.environ.get("BUMPBENCH_CONDA_CHANNEL", "conda-forge")


def versions(name: str) -> set[Version]:
    with _solving:
        gateway, channel = _gateway()
        import rattler
        from rattler.exceptions import GatewayError

        try:
            found = asyncio.run(gateway.query([channel], [rattler.Platform.current()], [name], recursive=False))
        except GatewayError as error:
            raise CellError("failed", f"conda-forge cannot be reached: {error}") from None
    return {Version(str(record.version)) for records in found for record in records}


def solve(cell: Cell) -> tuple[CondaPackage, ...]:
    with _solving:
        gateway, channel = _gateway()
    import rattler
    from rattler.exceptions import GatewayError, SolverError

    # The libraries are wanted whatever driver this machine has; whether they can run here is judged elsewhere.
    machine = [found.into_generic() for found in rattler.VirtualPackage.detect()]
    machine = [found for found in machine if found.name.normalized != "__cuda"]
    machine.append(
        rattler.GenericVirtualPackage(rattler.PackageName("__cuda"), rattler.Version("99"), rattler.BuildString("0"))
    )
    as_of = cell.as_of and datetime.datetime.fromisoformat(f"{cell.as_of}T23:59:59+00:00")
    with _solving:
        try:
            records = asyncio.run(
                rattler.solve([channel], specs(cell), gateway, virtual_packages=machine, exclude_newer=as_of or None)
            )
        except SolverError as error:
            if f"No candidates were found for python {cell.python}" in str(error):
                raise BadInput(
                    f"python: no Python {cell.python} is here or on conda-forge. Check the version."
                ) from None
            wanted = ", ".join(specs(cell))
            hint = "An [[archive]] can bring a cuDNN or NCCL that it lacks"
            raise CellError("excluded", f"conda-forge cannot provide {wanted} together. {hint}", str(error)) from None
        except GatewayError as error:
            raise CellError("failed", f"conda-forge cannot be reached: {error}") from None
    return tuple(
        CondaPackage(
            name=record.name.normalized,
            version=str(record.version),
            url=redacted(record.url),
            sha256=(record.sha256 or record.md5 or b"").hex(),
            size=record.size or 0,
            record=json.loads(redacted(record.to_json())),
        )
        for record in sorted(records, key=lambda record: record.name.normalized)
    )


def install(packages: Sequence[CondaPackage], folder: Path, runs_at: str | None = None) -> None:
    """Link the packages into a folder. `runs_at` is where that folder will be when they are used."""
    import rattler
    from rattler.exceptions import InstallerError

    records = []
    for package in packages:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:  # rattler reads a record only from a file
            json.dump(package.record, file)
            file.flush()
            record = rattler.PackageRecord.from_index_json(Path(file.name))
        if len(package.sha256) == 64:
            record.sha256 = bytes.fromhex(package.sha256)
        name = package.url.rsplit("/", 1)[1]
        records.append(rattler.RepoDataRecord(record, name, package.url, package.record["channel"]))
    try:
        asyncio.run(
            rattler.install(
                records,
                folder,
                cache_dir=cached("conda-packages"),
                show_progress=False,
                execute_link_scripts=False,
                alternative_target_prefix=runs_at,
            )
        )
    except InstallerError as error:
        raise CellError("failed", f"conda-forge's packages could not be installed: {error}") from None
