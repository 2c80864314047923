"""Wheels of code that has no build of its own to run."""

import base64
import hashlib
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

WHEEL = b"Wheel-Version: 1.0\nGenerator: bumpbench\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(folder: Path, stem: str, files: Mapping[str, bytes], tag: str = "py3-none-any") -> Path:
    """`stem` is NAME-VERSION, as in the dist-info folder. The same content always gives the same bytes."""
    prefix = f"{stem}.dist-info"
    members = {f"{prefix}/WHEEL": WHEEL, **files}
    hashes = {path: base64.urlsafe_b64encode(hashlib.sha256(data).digest()) for path, data in members.items()}
    record = [f'"{path}",sha256={hashes[path].decode().rstrip("=")},{len(data)}\n' for path, data in members.items()]
    members[f"{prefix}/RECORD"] = "".join([*record, f"{prefix}/RECORD,,\n"]).encode()
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, content in members.items():
            info = zipfile.ZipInfo(member)
            info.external_attr = 0o100755 << 16  # a package may hold programs
            wheel.writestr(info, content, zipfile.ZIP_DEFLATED)
    return path


def code_wheel(folder: Path, source: Path, files: Iterable[Path]) -> Path:
    """The modules in `source`, and its folders that hold any, as the package `project-code`."""
    paths = [path.relative_to(source) for path in files if path.is_relative_to(source)]
    importable = {path.parts[0] for path in paths if path.suffix == ".py" and not path.parts[0].startswith(".")}
    content = {str(path): (source / path).read_bytes() for path in paths if path.parts[0] in importable}
    metadata = b"Metadata-Version: 2.1\nName: project-code\nVersion: 0\n"
    return write_wheel(folder, "project_code-0", content | {"project_code-0.dist-info/METADATA": metadata})
