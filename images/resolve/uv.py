"""Running uv with the user's index settings."""

import json
import re
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bumpbench.images.cache import cached
from bumpbench.images.scratch import Scratch
from bumpbench.matrix.index_options import NO_INDEX
from bumpbench.matrix.pace import pace
from bumpbench.matrix.secrets import redacted, restored
from bumpbench.matrix.variables import inherited

from .index import indexes, refusal
from .uv_settings import UvIndex, toml, uv_settings

NETWORK = re.compile(
    r"Request failed after|error (sending request|decoding response)|HTTP status server error|timed out"
)
UNBUILT = re.compile(r"Failed to (?:download and )?build `([^`]+)`")
# uv cannot name a project whose build fails before it has said its name.
NAMELESS = "The build backend returned an error"
RAISED = re.compile(r"(?m)^\s*([\w.]*(?:Error|Exception): .*)")
PRINTED = re.compile(r"(?m)^ +error: (.*)")  # by a build backend
COMPILER_ERROR = re.compile(r"(?m):\d+: (?:fatal )?error: (.*)")
# uv would break the lines of an error at the terminal's width, and its cause is read from one line.
UNWRAPPED = {"UV_NO_WRAP": "1"}


class UvError(Exception):
    def __init__(self, log: str) -> None:
        self.log = redacted(log).replace(f"error: {NAMELESS}", f"error: Failed to build `a project`: {NAMELESS}")
        super().__init__(self.log)

    @property
    def no_solution(self) -> bool:
        return "No solution found" in self.log and not UNBUILT.search(self.log)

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
        causes = COMPILER_ERROR.findall(self.log)[:1] or (RAISED.findall(self.log) or PRINTED.findall(self.log))[-1:]
        if failed := UNBUILT.search(text):
            cause = causes[0] if causes else text[failed.end() :].strip(": ")
            is_release = "==" in failed[1]
            mend = (
                "Install what it needs to compile, or give a --python that it has a wheel for"
                if is_release
                else "Mend its build"
            )
            return f"Failed to build `{failed[1]}` ({cause.rstrip('. ')}). {mend}"
        if self.no_solution and (needed := re.search(r"(\S+) depends on Python(>=?[\d.]+)", text)):
            return f"{needed[1]} needs Python {needed[2]}. Give --python. {text}"
        return f"{text} ({causes[0]})" if causes else text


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
            env=_environment(index) | UNWRAPPED | {"UV_CONFIG_FILE": str(settings)},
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
    for pause in (*pace().retry_pauses, 0):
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


def overriding(entries: Sequence[str], folder: Path) -> list[str]:
    """The arguments for `Cell.force`. uv takes an override of one package's dependencies only from a table."""
    tables = [item for entry in entries if entry.startswith("{") for item in json.loads(entry).items()]
    settings = (f"# {key} = {toml([each for own, each in tables if own == key])}" for key in dict(tables))
    script = folder / "overrides.py"
    script.write_text("\n".join(["# /// script", "# dependencies = []", "# [tool.uv]", *settings, "# ///"]), "utf-8")
    lines = (entry for entry in entries if not entry.startswith("{"))
    return [*([str(script)] if tables else []), *listed("--overrides", lines, folder)]


@contextmanager
def installer_variables() -> Iterator[dict[str, str]]:
    """For a command of the user's that may run pip or uv. Both get the user's indexes from a file."""
    settings = indexes()
    pip = {
        "index-url": settings.default,
        "extra-index-url": " ".join(settings.extra),
        "find-links": " ".join(settings.find_links),
        "trusted-host": " ".join(settings.trusted_hosts),
        "cert": settings.certificate,
    }
    with Scratch() as scratch:
        files = {"UV_CONFIG_FILE": Path(scratch, "uv.toml"), "PIP_CONFIG_FILE": Path(scratch, "pip.conf")}
        files["UV_CONFIG_FILE"].write_text(_settings_file(None), encoding="utf-8")
        lines = (f"{key} = {value}" for key, value in pip.items() if value)
        files["PIP_CONFIG_FILE"].write_text("\n".join(["[global]", *lines]), encoding="utf-8")
        yield _environment(None) | {name: str(path) for name, path in files.items()}
