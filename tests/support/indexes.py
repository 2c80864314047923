"""Package indexes on loopback, without upload times: families of builds, a login and an outage."""

import base64
import functools
import http.server
import threading
from contextlib import contextmanager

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
