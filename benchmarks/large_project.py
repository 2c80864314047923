"""How much longer a run takes in a project of 50,000 files and a 2 GB data file than in an empty one."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MATRIX = 'matrix.env.SIDE = ["a", "b"]\ncompare.threshold = "500%"\nbenchmark.file = "bench.py"\n'
BENCH = 'def time_read():\n    with open("bench.py") as file:\n        file.read()\n'


def fill(project):
    for number in range(50_000):
        path = project / f"part{number // 100}" / f"module{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text("x = 1\n" * 100, encoding="utf-8")
    with (project / "data.bin").open("wb") as file:
        file.writelines([os.urandom(10**6)] * 2000)
    os.sync()


def seconds(project, out, **variables):
    command = [sys.executable, "-m", "bumpbench", "run", "m.toml", "--backend=current", f"--out={out}"]
    start = time.monotonic()
    subprocess.run(command, cwd=project, env=os.environ | variables, check=True, capture_output=True)
    return time.monotonic() - start


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, project = Path(name), Path(name, "project")
        project.mkdir()
        (project / "m.toml").write_text(MATRIX, encoding="utf-8")
        (project / "bench.py").write_text(BENCH, encoding="utf-8")
        print(f"empty project: {seconds(project, folder / 'empty'):.1f} s", flush=True)
        fill(project)
        print(f"large project: {seconds(project, folder / 'large'):.1f} s", flush=True)
        if shutil.which("nsenter"):  # without it there is no overlay
            print(f"large project, copied ahead: {seconds(project, folder / 'copied', PATH=name):.1f} s")


if __name__ == "__main__":
    main()
