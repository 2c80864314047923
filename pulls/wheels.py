"""Wheels of code that has no build of its own to run."""

import base64
import hashlib
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

WHEEL = b"Wheel-Version: 1.0\nGenerator: bumpbench\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(folder: Path, name: str, version: str, files: Mapping[str, bytes], info: Mapping[str, bytes]) -> Path:
    """`info` holds the files of its dist-info folder. The same content always gives the same bytes."""
    prefix = f"{name}-{version}.dist-info"
    members = {**files, **{f"{prefix}/{file}": content for file, content in {**info, "WHEEL": WHEEL}.items()}}
    hashes = {path: base64.urlsafe_b64encode(hashlib.sha256(data).digest()) for path, data in members.items()}
    record = [f'"{path}",sha256={hashes[path].decode().rstrip("=")},{len(data)}\n' for path, data in members.items()]
    members[f"{prefix}/RECORD"] = "".join([*record, f"{prefix}/RECORD,,\n"]).encode()
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, content in members.items():
            wheel.writestr(zipfile.ZipInfo(member), content, zipfile.ZIP_DEFLATED)
    return path


def code_wheel(folder: Path, source: Path, files: Iterable[Path]) -> Path:
    """The modules in `source`, and its folders that hold any, as the package `project-code`."""
    paths = [path.relative_to(source) for path in files if path.is_relative_to(source)]
    importable = {path.parts[0] for path in paths if path.suffix == ".py" and not path.parts[0].startswith(".")}
    content = {str(path): (source / path).read_bytes() for path in paths if path.parts[0] in importable}
    metadata = b"Metadata-Version: 2.1\nName: project-code\nVersion: 0\n"
    return write_wheel(folder, "project_code", "0", content, {"METADATA": metadata})
