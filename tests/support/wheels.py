"""Small real wheels, and a static index that serves them."""

import hashlib
import zipfile
from pathlib import Path


def write_wheel(folder: Path, name, version, code="", requires=(), files=None, fields=()):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    members = {
        f"{module}/__init__.py": f"__version__ = {version!r}\n{code}",
        **(files or {}),
        f"{info}/METADATA": "\n".join([*metadata, *fields]) + "\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*members, f"{info}/RECORD"])
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{module}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, content in members.items():
            wheel.writestr(zipfile.ZipInfo(member), content)
    return path


def write_pages(root: Path, yanked=()):
    for project in (root / "simple").iterdir():
        links = [
            f'<a href="{file.name}#sha256={hashlib.sha256(file.read_bytes()).hexdigest()}"'
            f"{' data-yanked=old' if file.name.startswith(tuple(yanked)) else ''}>{file.name}</a>"
            for file in sorted(project.glob("*.whl"))
        ]
        (project / "index.html").write_text(f"<!DOCTYPE html><html><body>{'<br>'.join(links)}</body></html>")


def build_index(root: Path):
    def add(name, version, *arguments, **keywords):
        write_wheel(root / "simple" / name, name, version, *arguments, **keywords)

    work = "def work():\n    return sum(range({})) * 0 + {}\n"
    add("motor", "1.0.0", work.format(20_000, 7), ["gear"])
    add("motor", "1.0.1", work.format(20_000, 7), ["gear"])
    add("motor", "2.0.0", work.format(200_000, 7), ["gear<2"])  # ten times slower
    add("motor", "3.0.0", work.format(2_000, 8), ["gear>=2"])  # faster, with another answer
    add("motor", "3.10.0", work.format(20_000, 7))
    add("motor", "4.0.0.1", work.format(20_000, 7))
    add("motor", "5.0.0", "raise ImportError('this release is broken')")
    add("motor", "6.0.0", work.format(20_000, 7))
    for version in ("1.0.0", "1.5.0", "2.0.0"):
        add("gear", version)
    script = {"tool-1.0.0.dist-info/entry_points.txt": "[console_scripts]\ntool = tool:main\n"}
    add("tool", "1.0.0", "def main():\n    print('Speed: 125.0')\n", files=script)
    write_pages(root, yanked=["motor-6.0.0"])
    return root
