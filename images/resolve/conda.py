"""conda environments, CUDA libraries and Pythons, through py-rattler."""

import asyncio
import datetime
import importlib.util
import json
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from packaging.version import Version

from bumpbench.images.cache import cached, digest, make_once
from bumpbench.images.errors import CellError, redacted
from bumpbench.images.lock import CondaPackage
from bumpbench.matrix.conda import ARCHIVE, DEFAULTS, conda_name
from bumpbench.matrix.cuda import stack
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Cell
from bumpbench.matrix.variables import inherited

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
    wanted = list(cell.conda)
    if "python" not in map(conda_name, wanted):
        wanted.append(f"python {cell.python[:-1]}.* *_cp*t" if cell.free_threaded else f"python {cell.python}.*")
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
            found = asyncio.run(gateway.query([channel], [rattler.Subdir.current()], [name], recursive=False))
        except GatewayError as error:
            raise CellError("failed", f"conda-forge cannot be reached: {error}") from None
    return {Version(str(record.version)) for records in found for record in records}


def _channels(cell: Cell, forge: str) -> list[str]:
    """In the order of their priority. A spec such as `nvidia::cudnn` adds its channel at the end."""
    named = [*(cell.channels or ["conda-forge"]), *(spec.partition("::")[0] for spec in cell.conda if "::" in spec)]
    if DEFAULTS in named:  # it must not move conda-forge ahead of the others
        named = [*(name for name in named if name != DEFAULTS), "conda-forge"]
    return list(dict.fromkeys(forge if name == "conda-forge" else name for name in named))


def _package(record: Any) -> CondaPackage:
    return CondaPackage(
        name=record.name.normalized,
        version=str(record.version),
        url=redacted(record.url),
        sha256=(record.sha256 or record.md5 or b"").hex(),
        size=record.size or 0,
        record=json.loads(redacted(record.to_json())),
    )


def _locked(entries: Sequence[str]) -> tuple[CondaPackage, ...]:
    """The packages at these URLs, without a solve. Their channels say what each depends on, if they still list it."""
    archives = {entry.partition("#")[0]: found for entry in entries if (found := ARCHIVE.fullmatch(entry))}
    channels = sorted({url.rsplit("/", 2)[0] for url in archives})
    with _solving:
        gateway = _gateway()[0]
        from rattler.exceptions import GatewayError

        folders = sorted({url.rsplit("/", 2)[1] for url in archives})
        try:
            listed = asyncio.run(gateway.query(channels, folders, [each[1] for each in archives.values()], False))
        except GatewayError as error:
            raise CellError("failed", f"a conda channel cannot be reached: {error}") from None
    known = {record.url: _package(record) for records in listed for record in records if record.url in archives}
    packages = []
    for url, found in archives.items():
        name, version, build, sha256 = found.groups()
        channel, folder, _ = url.rsplit("/", 2)
        record = {"name": name, "version": version, "build": build, "build_number": 0, "subdir": folder}
        package = known.get(url) or CondaPackage(name, version, url, digest(url), 0, record | {"channel": channel})
        packages.append(replace(package, sha256=sha256 or package.sha256))
    if "python" not in (package.name for package in packages):
        raise CellError("failed", "its conda packages include no Python. Add one to the environment")
    return tuple(sorted(packages, key=lambda package: package.name))


def _solved(cell: Cell) -> list[Any]:
    """Call this while holding `_solving`."""
    gateway, forge = _gateway()
    import rattler
    from rattler.exceptions import SolverError

    # The libraries are wanted whatever driver this machine has; whether they can run here is judged elsewhere.
    # An environment would take gigabytes of GPU builds on that promise, so it gets the machine as it is.
    machine = [found.into_generic() for found in rattler.VirtualPackage.detect()]
    if not cell.conda or "cuda" in cell.pins:
        machine = [found for found in machine if found.name.normalized != "__cuda"]
        name, version = rattler.PackageName("__cuda"), rattler.Version("99")
        machine.append(rattler.GenericVirtualPackage(name, version, rattler.BuildString("0")))
    as_of = datetime.datetime.fromisoformat(f"{cell.as_of}T23:59:59+00:00") if cell.as_of else None
    channels = _channels(cell, forge)
    wanted = [spec.replace(f"{DEFAULTS}::", "").replace("conda-forge::", f"{forge}::") for spec in specs(cell)]
    parsed = list(map(rattler.MatchSpec, wanted))  # given text, the solver refuses conda's `name=version=build`
    attempt = partial(rattler.solve, channels, parsed, gateway, virtual_packages=machine, exclude_newer=as_of)
    try:
        return asyncio.run(attempt())
    except SolverError:
        if len(channels) == 1:
            raise
    # As conda does by default: a later channel serves where an earlier one cannot.
    return asyncio.run(attempt(channel_priority=rattler.ChannelPriority.Disabled))


def solve(cell: Cell) -> tuple[CondaPackage, ...]:
    if cell.conda and all(map(ARCHIVE.fullmatch, cell.conda)):
        return _locked(cell.conda)
    with _solving:
        _gateway()
        from rattler.exceptions import GatewayError, SolverError

        try:
            records = _solved(cell)
        except SolverError as error:
            raise _unsolvable(cell, str(error)) from None
        except GatewayError as error:
            which = "a conda channel" if cell.channels else "conda-forge"
            raise CellError("failed", f"{which} cannot be reached: {error}") from None
    return tuple(map(_package, sorted(records, key=lambda record: record.name.normalized)))


def _unsolvable(cell: Cell, said: str) -> BadInput | CellError:
    if f"No candidates were found for python {cell.python}" in said:
        return BadInput(f"python: no Python {cell.python} is here or on conda-forge. Check the version.")
    wanted = ", ".join(specs(cell))
    if not cell.conda:
        hint = "An [[archive]] can bring a cuDNN or NCCL that it lacks"
        return CellError("excluded", f"conda-forge cannot provide {wanted} together. {hint}", said)
    if absent := re.search(r"because of: No candidates were found for (.+?)\.?$", said, re.MULTILINE):
        return BadInput(f"conda: no channel has {absent[1]}. Check its name, version and build, and `channels`.")
    return CellError("excluded", f"its conda packages cannot be installed together: {wanted[:200]}", said)


def prefix(packages: Sequence[CondaPackage]) -> Path:
    """The packages, installed on this machine."""

    def fill(folder: Path) -> None:
        install(packages, folder)
        # Packages for any Python come without bytecode, and every round starts fresh processes.
        for site in {site.resolve() for site in folder.glob("lib/python*/site-packages")}:
            command = [str(folder / "bin/python"), "-m", "compileall", "-qq", "-j0", "-x", "/tests?/", str(site)]
            subprocess.run(command, capture_output=True, env=inherited())

    return make_once("conda", digest([package.sha256 for package in packages]), fill)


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
