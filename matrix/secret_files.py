"""Taking the user's secrets out of a copy of their files that is meant to be passed on."""

import re
from collections.abc import Sequence
from pathlib import Path

from .secrets import redacted

SECRET_FILES = re.compile(
    r"\.env(rc|[._-].*)?|.*\.env(\.(?!py$)\w+)?|[._]netrc|\.(pypirc|npmrc|pgpass|git-credentials|htpasswd|condarc)|pip\.(conf|ini)"
    r"|id_(rsa|dsa|ecdsa|ed25519)\w*|.*\.(key|pem|p12|pfx|ppk|jks|keystore|kdbx|token)|kubeconfig|kaggle\.json"
    r"|\.?(credentials?|secrets?|token|auth|client_secret.*|service[-_]account.*)(\.(json|toml|ya?ml|ini|txt))?",
    re.IGNORECASE,
)
SECRET_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".docker", ".secrets"}
PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\n)+[\w+/:-]{9}")
# Files that list requirements or run commands. Others are data, which must stay as it was measured.
SETTINGS = (".toml", ".txt", ".in", ".cfg", ".ini", ".yml", ".yaml", ".lock", ".sh", ".py", ".md", ".json", "")
LARGEST_READ = 4 * 2**20


def remove_secrets(copy: Path, leave: Sequence[str] = ()) -> list[str]:
    """Delete keys and the like below `copy`, and cut tokens from URLs. Returns a sentence for each file.

    `leave` are folders that hold installed packages and not the user's files.
    """
    done = []
    for file in sorted(path for path in copy.rglob("*") if path.is_file() and not path.is_symlink()):
        name = file.relative_to(copy)
        if any(map(name.is_relative_to, leave)):
            continue
        small = file.stat().st_size <= LARGEST_READ
        text = file.read_bytes().decode("utf-8", "surrogateescape") if small else ""
        if SECRET_FILES.fullmatch(file.name) or SECRET_FOLDERS.intersection(name.parts) or PRIVATE_KEY.search(text):
            file.unlink()
            done.append(f"{name} is left out, since it may hold a secret.")
        elif file.suffix in SETTINGS and "\0" not in text and (plain := redacted(text)) != text:
            mode = file.stat().st_mode
            file.unlink()  # it may be read-only
            file.write_bytes(plain.encode("utf-8", "surrogateescape"))
            file.chmod(mode)
            done.append(f"{name} is copied without the passwords and tokens in its URLs.")
    return done
