"""Running uv with the user's index settings."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from bumpbench.images.cache import cached
from bumpbench.matrix.index_options import GITHUB_TOKENS, NO_INDEX
from bumpbench.matrix.secrets import redacted, restored

from .index import RETRY_PAUSES, indexes, refusal
from .uv_settings import uv_settings

# uv runs the setup.py of other people's packages, which must not see the token for GitHub.
WITHHELD = re.compile(f"VIRTUAL_ENV|UV_PYTHON|{GITHUB_TOKENS}")
NETWORK = re.compile(
    r"Request failed after|error (sending request|decoding response)|HTTP status server error|timed out"
)


class UvError(Exception):
    def __init__(self, log: str) -> None:
        self.log = redacted(log)
        super().__init__(self.log)

    @property
    def no_solution(self) -> bool:
        return "No solution found" in self.log and "Failed to build" not in self.log

    @property
    def is_network(self) -> bool:
        return bool(NETWORK.search(self.log))

    @property
    def index_problem(self) -> str | None:
        """A fault of the index's, which uv may report as if a package were missing."""
        log = " ".join(self.log.split())
        if login := re.search(r"index URL \((\S+)\) (?:could not be queried|returned a).*?(40[13])", log):
            return refusal(login[1], int(login[2]))
        if answer := re.search(r"HTTP status \w+ error \((40[137]|429|5\d\d)\b.*? for url \((\S+)\)", log):
            return refusal(answer[2], int(answer[1]))
        if undated := re.search(r"(\S+) is missing an upload date", log):
            return f"`as_of` needs upload times, and the index has none for {undated[1]}. Pin it, or remove `as_of`"
        return None

    @property
    def reason(self) -> str:
        """uv's own explanation, on one line, without the build output and hints that follow it."""
        if self.index_problem:
            return self.index_problem
        text = self.log[max(0, self.log.find("error:")) :].split("\n\n")[0]
        text = re.sub(r"error: (No solution found when resolving[^\n]*)?|[×╰─▶├│]", "", text)
        text = " ".join(text.split()).removeprefix("cause: ").replace(" cause: ", ": ")
        raised = re.findall(r"^\s*(\w*(?:Error|Exception): .*)", self.log, re.MULTILINE)
        return f"{text} ({raised[-1]})" if raised else text


def _environment(index: str | None) -> dict[str, str]:
    """Indexes go in variables, since a command line with a password in it is visible to every user."""
    settings = indexes()
    chosen = {"UV_CACHE_DIR": str(cached("uv")), "UV_SYSTEM_CERTS": "1", "UV_HTTP_TIMEOUT": "180"}
    chosen["UV_LOCK_TIMEOUT"] = "7200"  # one build waits while another downloads a gigabyte that they share
    if settings.from_pip:
        chosen |= {
            "UV_DEFAULT_INDEX": settings.default or "",
            "UV_EXTRA_INDEX_URL": " ".join(settings.extra),
            "UV_FIND_LINKS": ",".join(settings.find_links),
            "UV_INSECURE_HOST": " ".join(settings.trusted_hosts),
            "UV_INDEX_STRATEGY": "unsafe-best-match",  # what pip does with several indexes
            "SSL_CERT_FILE": settings.certificate or "",
        }
    inherited = {key: value for key, value in os.environ.items() if not WITHHELD.fullmatch(key)}
    variables = {key: value for key, value in chosen.items() if value} | inherited | {"GIT_OPTIONAL_LOCKS": "0"}
    for name in ("UV_NO_CONFIG", "UV_OVERRIDE"):
        variables.pop(name, None)
    if index:
        variables |= {"UV_INDEX": index, "UV_INDEX_STRATEGY": "first-index"}
        variables.pop("UV_FIND_LINKS", None)
    return variables


def _run(command: list[str], index: str | None) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".toml") as settings:
        settings.write(uv_settings().text)
        settings.flush()
        return subprocess.run(
            command,
            env=_environment(index) | {"UV_CONFIG_FILE": settings.name},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )


def uv(*arguments: str | Path, downloads_python: bool = False, index: str | None = None) -> str:
    """`index` comes before all of the user's indexes. It is a URL, or NAME=URL."""
    return _succeeding(arguments, downloads_python, index).stdout


def uv_log(*arguments: str | Path) -> str:
    """What uv says about its work, which it writes to standard error."""
    return _succeeding(arguments, False, None).stderr


def _succeeding(
    arguments: Sequence[str | Path], downloads_python: bool, index: str | None
) -> subprocess.CompletedProcess[str]:
    from uv import find_uv_bin  # the `current` backend runs without it

    command = [find_uv_bin(), *map(str, arguments), "--color=never", "--no-progress"]
    if not downloads_python:
        command.append("--no-python-downloads")
    if arguments[0] == "pip" and indexes().no_index and NO_INDEX not in command:
        command.append(NO_INDEX)
    for pause in (*RETRY_PAUSES, 0):
        done = _run(command, index)
        # uv retries a request by itself, but not for long, and not a download that broke off.
        if downloads_python or not (done.returncode and pause and NETWORK.search(done.stderr)):
            break
        time.sleep(pause)
    if done.returncode:
        raise UvError(done.stderr)
    return done


def listed(option: str, lines: Iterable[str], folder: Path) -> list[str]:
    """An option of uv's that takes a file, with the lines written to one; nothing when there are no lines."""
    text = "".join(f"{line}\n" for line in lines)
    path = folder / f"{option.strip('-')}.txt"
    path.write_text(restored(text), encoding="utf-8")
    return [option, str(path)] if text else []
