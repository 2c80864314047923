"""Package indexes on loopback: families of builds, a login, an outage and upload times."""

import base64
import functools
import http.server
import os
import threading
from contextlib import contextmanager

import pytest

from bumpbench.images.resolve import index as index_module

from .wheels import write_pages, write_wheel

LOGIN = "Basic " + base64.b64encode(b"demo:demo").decode()
VERSIONS = ("2.4.0", "2.5.0", "2.6.0")
BUILDS = {"plain": [""], "cpu": ["+cpu"], "cu121": ["+cu121"], "all": ["+cpu", "+cu121", "+rocm6.1"], "private": [""]}


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def send_head(self):
        if self.path.startswith("/down/"):
            return self.send_error(503)
        if self.path.startswith("/private/") and self.headers["Authorization"] != LOGIN:
            return self.send_error(401)
        return super().send_head()


@contextmanager
def serving(folder):
    """Yields a function from an index's name to its URL. Each has the package `toytorch`."""
    for index, builds in BUILDS.items():
        for version in (version + build for version in VERSIONS for build in builds):
            write_wheel(folder / index / "simple/toytorch", "toytorch", version)
        write_pages(folder / index)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield lambda name: f"http://127.0.0.1:{server.server_port}/{name}/simple"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("indexes")) as url:
        yield url


@pytest.fixture
def become(monkeypatch):
    """Give this process a user's folder and variables."""

    def forget():
        for function in (index_module.indexes, index_module._files, index_module.releases):
            function.cache_clear()

    def become(user, **variables):
        monkeypatch.setattr(os, "environ", user.variables | {"BUMPBENCH_PACE": "hurried"} | variables)
        monkeypatch.chdir(user.folder)
        forget()

    yield become
    forget()


@pytest.fixture(scope="module")
def served(index):
    """The tests' index over HTTP, which Poetry insists on."""

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=index)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/simple"
        server.shutdown()


@pytest.fixture
def dated(tmp_path_factory):
    """An index with upload times, and a release of `toy` for each year."""
    folder, links = tmp_path_factory.mktemp("dated") / "toy", []
    for version, day in (("1.0", "2020-01-01"), ("2.0", "2021-01-01"), ("3.0", "2022-01-01")):
        links.append(f'<a href="{write_wheel(folder, "toy", version).name}" data-upload-time="{day}T00:00:00Z">x</a>')
    (folder / "index.html").write_text("".join(links))
    return folder.parent.as_uri()
