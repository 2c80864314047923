"""Copies of a large project that take no time to make: overlay mounts, which copy a file when it is first written to.

`main` is a process that holds a mount namespace for one run, and mounts in it on request. The backend starts the cells
in that namespace. Where the kernel or a container refuses any of this, files are simply copied.
"""

import contextlib
import json
import os
import select
import socket
import sys
import tempfile
from typing import Iterator

from .copying import TooLarge
from .neighbours import contents_of

# Less than this is copied in under a second.
QUICK_BYTES, QUICK_ENTRIES = 128 * 2**20, 5000
SOCKET = "overlays.socket"
CLONE_NEWNS, CLONE_NEWUSER, MS_REC, MS_SLAVE = 0x20000, 0x10000000, 0x4000, 0x80000


def _call(function: str, *arguments: object) -> None:
    import ctypes

    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def _short(folder: str) -> Iterator[str]:
    """Another name for the folder: short enough for a socket, and without a comma to confuse a mount's options."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield "/proc/self/fd/{}".format(descriptor)
    finally:
        os.close(descriptor)


def _unshare() -> None:
    uid, gid = os.geteuid(), os.getegid()
    _call("unshare", CLONE_NEWNS | (CLONE_NEWUSER if uid else 0))
    maps = [("setgroups", "deny"), ("uid_map", "{0} {0} 1".format(uid)), ("gid_map", "{0} {0} 1".format(gid))]
    for name, text in maps if uid else ():
        with open("/proc/self/" + name, "w", encoding="ascii") as file:
            file.write(text)
    _call("mount", None, b"/", None, MS_REC | MS_SLAVE, None)  # our mounts must not show outside


def _mount(original: str, copy: str, scratch: str) -> None:
    with _short(original) as lower, _short(copy) as upper, _short(tempfile.mkdtemp(dir=scratch)) as work:
        # Only root can have a folder renamed in place.
        more = "userxattr" if os.geteuid() else "redirect_dir=on"
        options = "lowerdir={},upperdir={},workdir={},index=off,{}".format(lower, upper, work, more)
        _call("mount", b"overlay", os.fsencode(copy), b"overlay", 0, options.encode())


def is_offered(scratch: str) -> bool:
    return os.path.exists(os.path.join(scratch, SOCKET))


def mount(original: str, copy: str, scratch: str) -> bool:
    """Let the original show through the copy, which keeps what it has and gets all that is written."""
    with socket.socket(socket.AF_UNIX) as holder, _short(scratch) as folder:
        holder.connect(os.path.join(folder, SOCKET))
        holder.sendall(json.dumps([original, copy]).encode() + b"\n")
        return holder.recv(1) == b"1"


def _serve(listener: socket.socket, scratch: str) -> None:
    """Until the run closes our input, however it ends."""
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as cell, cell.makefile() as request, contextlib.suppress(OSError, ValueError):
            original, copy = json.loads(request.readline())
            _mount(original, copy, scratch)
            cell.sendall(b"1")


def main(scratch: str, *folders: str) -> None:
    """Prints a line once it is ready. It ends without one if it is not needed or not allowed."""
    with contextlib.suppress(TooLarge):
        for folder in map(os.path.realpath, folders):
            contents_of(folder, folder, None, os.path.realpath(scratch), QUICK_BYTES, QUICK_ENTRIES)
        return
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
        _unshare()
        _mount(tempfile.mkdtemp(dir=scratch), tempfile.mkdtemp(dir=scratch), scratch)
        with _short(scratch) as short:
            listener.bind(os.path.join(short, SOCKET))
        listener.listen()
        print("ready", flush=True)
        _serve(listener, scratch)
        os.unlink(os.path.join(scratch, SOCKET))
