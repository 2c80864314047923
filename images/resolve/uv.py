"""Running uv with the user's index settings."""

import re
import subprocess
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from bumpbench.images.cache import cached
from bumpbench.images.scratch import Scratch
from bumpbench.matrix.index_options import NO_INDEX
from bumpbench.matrix.secrets import redacted, restored
from bumpbench.matrix.variables import inherited

from .index import RETRY_PAUSES, indexes, refusal
from .uv_settings import UvIndex, uv_settings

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
    """uv hands its variables to the setup.py of every package that it builds, so no index or login is among them."""
    settings = indexes()
    chosen = {"UV_CACHE_DIR": str(cached("uv")), "UV_SYSTEM_CERTS": "1", "UV_HTTP_TIMEOUT": "180"}
    chosen["UV_LOCK_TIMEOUT"] = "7200"  # one build waits while another downloads a gigabyte that they share
    if settings.from_pip:
        chosen |= {
            "UV_INSECURE_HOST": " ".join(settings.trusted_hosts),
            "UV_INDEX_STRATEGY": "unsafe-best-match",  # what pip does with several indexes
            "SSL_CERT_FILE": settings.certificate or "",
        }
    variables = {key: value for key, value in chosen.items() if value} | inherited() | {"GIT_OPTIONAL_LOCKS": "0"}
    for name in ("UV_NO_CONFIG", "UV_OVERRIDE", "UV_FIND_LINKS", "UV_PYTHON", "VIRTUAL_ENV"):
        variables.pop(name, None)
    return variables | {"UV_INDEX_STRATEGY": "first-index"} if index else variables


def _settings_file(index: str | None) -> str:
    """Indexes go in a file that only the user can read. A command line is visible to every user."""
    own, pip = uv_settings(), indexes()
    first = [UvIndex.written(entry) for entry in (index or "").split()]
    links = own.find_links
    if pip.from_pip:
        first += [*map(UvIndex, pip.extra), *([UvIndex(pip.default, default=True)] if pip.default else [])]
        links = (*pip.find_links, *links)
    return own.text(first, () if index else links)


def _run(command: list[str], index: str | None) -> subprocess.CompletedProcess[str]:
    with Scratch() as scratch:
        settings = Path(scratch, "uv.toml")
        settings.write_text(_settings_file(index), encoding="utf-8")
        return subprocess.run(
            command,
            env=_environment(index) | {"UV_CONFIG_FILE": str(settings)},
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
