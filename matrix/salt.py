"""Hashes that tell two secrets apart, and from which neither can be guessed: their salt stays in the user's cache."""

import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path


def cache_folder() -> Path:
    named = os.environ.get("BUMPBENCH_CACHE")
    return Path(named or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "bumpbench")).expanduser().absolute()


@cache
def _salt(folder: Path) -> bytes:
    """Where it cannot be kept, it lasts as long as this process."""
    file, fresh = folder / "salt", secrets.token_bytes(32)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, buffering=0) as draft:
            draft.write(fresh)
            os.link(draft.name, file)  # the first one stays
    with suppress(OSError):
        return file.read_bytes() or fresh
    return fresh


def salted(secret: str) -> str:
    return hmac.new(_salt(cache_folder()), secret.encode(errors="backslashreplace"), "sha256").hexdigest()
