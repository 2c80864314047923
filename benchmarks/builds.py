"""Disk and time of building 2 CUDA × 2 cuDNN × 2 NCCL, against one plain `pip install` Dockerfile for each cell.

It needs an idle machine, a local Docker engine, mmdebstrap and 30 GB of disk: nox -s builds
`-- --without-plain` leaves out the slow half. docs/stacks.md has the figures.
"""

import contextlib
import functools
import http.server
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from pathlib import Path

import docker

BASE = "bumpbench-benchmark-base"
MATRIX = f"""
image.base = "{BASE}"
packages = ["numpy==1.26.4"]

[matrix]
cuda = ["12.1", "12.4"]
cupy = ["13.6.0"]
cudnn = ["8.8.1", "8.9.7"]
nccl = ["2.18.3", "2.21.5"]
"""
# The wheels come over loopback, so that no layer of the plain image is charged for holding them.
PLAIN = """
FROM {base}
RUN python3 -m pip install --break-system-packages --no-cache-dir --no-index --find-links {url} {requirements}
"""


def bumpbench(*words, **variables):
    """Its seconds and its output."""
    start = time.monotonic()
    command = [sys.executable, "-m", "bumpbench", *map(str, words)]
    printed = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=True).stdout
    return time.monotonic() - start, printed


def disk(folder):
    """Hard links count once."""
    return int(subprocess.run(["du", "-sB1", folder], capture_output=True, text=True).stdout.split()[0])


def layer_bytes(client):
    return client.df()["LayersSize"]


@contextlib.contextmanager
def served(folder):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def plain_builds(client, cells, wheels):
    seconds = size = 0
    with served(wheels) as url:
        for requirements in cells:
            dockerfile = PLAIN.format(base=BASE, url=url, requirements=" ".join(requirements))
            before, start = layer_bytes(client), time.monotonic()
            image, _ = client.images.build(fileobj=io.BytesIO(dockerfile.encode()), network_mode="host", rm=True)
            seconds += time.monotonic() - start
            size += layer_bytes(client) - before
            client.images.remove(image.id)
    return seconds, size


def planning(folder):
    """10,000 combinations, most of which cannot exist."""
    axes = {
        "python": ["3.6", "3.8", "3.10", "3.11", "3.13"],
        "cuda": ["8.0", "9.2", "10.1", "10.2", "11.2", "11.8", "12.1", "12.4", "12.9", "13.0"],
        "cupy": ["2.0.0", "5.4.0", "7.8.0", "8.6.0", "9.6.0", "10.6.0", "11.6.0", "12.3.0", "13.6.0", "14.0.0"],
        "cudnn": ["7.3.1", "7.6.5", "8.5.0", "8.9.7", "9.12.0"],
        "nccl": ["2.3.4", "2.7.8", "2.21.5", "2.27.7"],
    }
    matrix = folder / "many.toml"
    matrix.write_text(
        'packages = ["chainer==7.8.1"]\n[matrix]\n' + "".join(f"{a} = {v}\n" for a, v in axes.items()), encoding="utf-8"
    )
    seconds, printed = sorted(bumpbench("plan", matrix, "--json") for _ in range(3))[1]
    cells = json.loads(printed)["cells"]
    excluded = sum(cell["status"] == "excluded" for cell in cells)
    print(f"plan: {len(cells):,} combinations, {excluded:,} excluded, in {seconds:.2f} s", flush=True)


def main():
    client = docker.from_env(timeout=3600)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        planning(folder)
        if shutil.disk_usage(folder).free < 30e9:
            sys.exit("The builds need 30 GB of free disk.")
        matrix, wheels = folder / "matrix.toml", folder / "wheels"
        matrix.write_text(MATRIX, encoding="utf-8")
        bumpbench("base-image", "--tag", BASE, "--apt", "python3-pip")
        planned = json.loads(bumpbench("plan", matrix, "--resolve", "--json", "--backend=docker")[1])
        cells = [[f"{name}=={version}" for name, version in cell["packages"].items()] for cell in planned["cells"]]
        for requirements in (cells[0], cells[-1]):  # between them they have every wheel
            subprocess.run(
                [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", wheels, *requirements], check=True
            )
        local = {"PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}
        os.sync()

        cold = local | {"BUMPBENCH_CACHE": f"{name}/venvs", "UV_CACHE_DIR": f"{name}/venvs/uv"}
        seconds = bumpbench("build", matrix, "--backend=venv", **cold)[0]
        again = bumpbench("build", matrix, "--backend=venv", **cold)[0]
        distinct = sum(entry.file_size for wheel in wheels.iterdir() for entry in zipfile.ZipFile(wheel).infolist())
        used = disk(folder / "venvs")
        print(
            f"venv: {seconds:.0f} s, again {again:.1f} s; {used / 1e9:.2f} GB, {used / distinct:.2f} × the packages",
            flush=True,
        )
        shutil.rmtree(folder / "venvs")
        os.sync()

        cold = local | {"BUMPBENCH_CACHE": f"{name}/images", "UV_CACHE_DIR": f"{name}/images/uv"}
        before, known = layer_bytes(client), {tag for image in client.images.list() for tag in image.tags}
        seconds = bumpbench("build", matrix, "--backend=docker", **cold)[0]
        size, again = layer_bytes(client) - before, bumpbench("build", matrix, "--backend=docker", **cold)[0]
        cache = disk(folder / "images")
        print(
            f"docker: {seconds:.0f} s, again {again:.1f} s; images {size / 1e9:.2f} GB, cache {cache / 1e9:.2f} GB",
            flush=True,
        )
        print(f"plan had said {planned['disk_bytes'] / 1e9:.1f} GB", flush=True)
        for tag in {tag for image in client.images.list("bumpbench-*") for tag in image.tags} - known:
            client.images.remove(tag)
        os.sync()

        if "--without-plain" in sys.argv:
            client.images.remove(BASE)
            return
        plain_seconds, plain_size = plain_builds(client, cells, wheels)
        print(f"plain: {plain_seconds:.0f} s, images {plain_size / 1e9:.2f} GB")
        print(f"ratio: time {seconds / plain_seconds:.2f}, images {size / plain_size:.2f}")
        print(f"images and the download cache together: {(size + cache) / plain_size:.2f}")
        client.images.remove(BASE)


if __name__ == "__main__":
    main()
