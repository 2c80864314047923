"""A real PostgreSQL of the tests' own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


def programs():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *filter(None, [shutil.which("initdb")])]
    return Path(found[-1]).resolve().parent if found else None


@contextmanager
def postgres():
    """Yields its port, and a function that runs a statement in a database. The user is `postgres`, with no password."""
    owner = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def run(program, *words, **how):
        done = subprocess.run([programs() / program, *words], capture_output=True, text=True, cwd="/", **how)
        assert not done.returncode, done.stderr
        return done.stdout

    def ask(statement, database="postgres"):
        return run("psql", "-h", "127.0.0.1", "-p", str(port), "-U", "postgres", "-Atc", statement, database).split()

    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, "nobody")
        data, options = f"{folder}/data", f"-p {port} -k {folder} -c listen_addresses=127.0.0.1 -c fsync=off"
        run("initdb", "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync", **owner)
        run("pg_ctl", "-D", data, "-o", options, "-l", f"{folder}/log", "-w", "start", **owner)
        try:
            yield port, ask
        finally:
            run("pg_ctl", "-D", data, "-m", "immediate", "stop", **owner)
