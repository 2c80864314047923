"""Keeping secrets out of all that a run writes or prints, and putting those of a URL back for a download.

An address that is downloaded is `redacted`: it loses its secrets, so a lock stays the same when a token is renewed. The
same URL with them is remembered in this process alone, from the matrix that the user gave.

Any other text is `masked`: each secret in a URL becomes a salted hash, so two names or outputs that differ still do,
and a variable's value becomes its name. What a cell or a tool said is a `masked_message`; values.py has the difference.
"""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import quote

from .salt import salted
from .values import SHORTEST_PASSWORD, without_values
from .variables import is_credential

_HOST = r"(?=(?:[\w-]+(?:\.[\w-]+)*\.[a-zA-Z]{2,}|localhost|\d+(?:\.\d+){3})(?![\w.@-]))"
_LOGIN = r"[^/\s\"\\]*"
# People leave a slash in a password unquoted. What follows the colon must then be no port, drive or variable.
_LOOSE_LOGIN = r"(?![a-zA-Z]:/)[\w.%+@-]*:(?!\d+[/?#]|[${])[^\s\"]{1,200}?"
_LOGIN_LIKE_A_PORT = r"(?!localhost:)[\w%+-]*:\d+/[^\s\"?=]{0,200}?(?<!\.git)(?<!/)"
_BEFORE_A_HOST = rf"(?:{_LOGIN}|{_LOOSE_LOGIN}|{_LOGIN_LIKE_A_PORT})(?=@{_HOST})"
# From the `://` on. It ends where JSON, CSV, a shell or a sentence would end it, or at a URL within it.
URL = re.compile(
    rf"://(?:(?![\w.-]+(?::\d+)?[,)'<])(?P<login>{_BEFORE_A_HOST}|{_LOGIN}|{_LOOSE_LOGIN})@)?"
    r"(?P<host>(?:(?!://)[^/\s\"'\\?#<>])*)(?P<path>(?:(?!://)[^\s\"'\\?#<>])*)"
    r"(?P<query>\?(?:(?!://)[^\s\"'\\#<>])*)?(?P<fragment>#(?:(?!://)[^\s\"'\\<>])*)?"
)
# Of the parameters in a URL.
SECRET_NAME = re.compile(
    r"token|secret|passw|passphrase|pwd?$|credential|signature|(^|[-_])(sig|key|apikey|auth|pat|pass|jwt|otp)$", re.I
)
# Parameters that are secrets on some servers, and name the file on others.
DOUBTFUL_NAME = re.compile(r"key(_?id)?$|code$|^auth(?!ors?$)|sess|^sid$|ticket|bearer|hmac|assertion|verifier", re.I)
VARIABLE = re.compile(r"\$\{(\w+)\}")
HIDDEN = re.compile(r"hidden-[0-9a-f]{6,10}|TOKEN|\$\{\w+\}")
# `git` is for ssh, where it is no secret.
KEPT_LOGIN = re.compile(r"git|hidden-[0-9a-f]{10}")
# A part of a path that looks generated: long, with digits and both kinds of letters.
GENERATED = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])(?=.*[A-Za-z\d]{16})[\w-]+")
# The parts of an index's path that are known to be no token. Any other of six characters or more may be one.
INDEX_WORDS = re.compile(
    r".{0,5}|\+?simple|packages?|projects?|repository|artifactory|_packaging|nightly|stable|public|private|python"
    r"|wheels|(cu|rocm|cuda)[\d.]+|pypi[-\w]*|.*\.html",
    re.I,
)
INDEX_VARIABLE = re.compile(r"(PIP|UV)_\w*(INDEX|INDEX_URL|FIND_LINKS)")
SHORTEST_SECRET = 8
MESSAGE_KEYS = frozenset(("reason", "log", "why", "error", "message", "exact", "statement", "unloaded"))
# The digits of a hash: in an address, as locks have them, and in other text.
IN_ADDRESS, IN_TEXT = 6, 10

_index_tokens: set[tuple[str, str]] = set()  # host, and a part of its path
_variables: set[str] = set()  # those that a requirement names as ${NAME}
_with_secrets: dict[str, str] = {}  # by the URL without them


def _tokens_of(urls: Iterable[str]) -> set[tuple[str, str]]:
    found = (match for url in urls for match in URL.finditer(url))
    parts = ((url["host"], part) for url in found if url["host"] for part in url["path"].split("/"))
    return {(host, part) for host, part in parts if not INDEX_WORDS.fullmatch(part)}


def remember_indexes(urls: Iterable[str]) -> None:
    """An index's path may hold a token."""
    _index_tokens.update(_tokens_of(urls))


def remember(requirement: str, overrule: bool = True) -> None:
    """Note the secrets of a URL that will be downloaded. `overrule` replaces those that were noted for it before."""
    _variables.update(VARIABLE.findall(requirement))
    for url in URL.finditer(_expanded(requirement)):
        # Without a git ref, which the lock replaces with a commit.
        rest = url["path"] + url["query"] if url["query"] else url["path"].partition("@")[0]
        whole = url.string[url.start() : url.start("path")] + rest
        if (plain := redacted(whole)) != whole and (overrule or plain not in _with_secrets):
            _with_secrets[plain] = whole


def _expanded(text: str) -> str:
    return VARIABLE.sub(lambda name: os.environ.get(name[1], name[0]), text)


def restored(text: str) -> str:
    """The text with the secrets back in its URLs. It goes to an installer, and never into a file that is kept."""
    if not _with_secrets:
        return text
    known = "|".join(map(re.escape, sorted(_with_secrets, key=len, reverse=True)))
    return re.sub(rf"(?:{known})(?![\w./?-])", lambda url: _with_secrets[url[0]], text)


def _hidden(secret: str, digits: int = IN_ADDRESS) -> str:
    """Two URLs that differ only here must stay different. An address holds no password, and is the same anywhere."""
    if HIDDEN.fullmatch(secret):
        return secret
    plain = hashlib.sha256(secret.encode(errors="backslashreplace")).hexdigest()
    return f"hidden-{(salted(secret) if digits == IN_TEXT else plain)[:digits]}"


def _without_secret_values(text: str, keep_apart: bool) -> str:
    def hide(pair: re.Match[str]) -> str:
        name, value = pair.groups()
        # A `key` may also name the file, as in an object store.
        is_certain = bool(SECRET_NAME.search(name)) and name.lower() != "key"
        if HIDDEN.fullmatch(value) or not (is_certain or DOUBTFUL_NAME.search(name)):
            return pair[0]
        return f"{name}={_hidden(value, IN_TEXT) if keep_apart else 'TOKEN' if is_certain else _hidden(value)}"

    return re.sub(r"(?<![\w.-])([\w.-]+\]?)=([^&,;)]+)", hide, text)


def redacted(text: str) -> str:
    """The text without the passwords and tokens in its URLs. Two that differ only in those become one."""
    return _cleaned(text, keep_apart=False)


def redacted_message(text: str) -> str:
    return without_values(redacted(text), in_message=True)


def redacted_command(words: Sequence[str]) -> str:
    """The command line that repeats a run. `--env NAME` takes the value from whoever repeats it."""
    credentials = [value for name, value in os.environ.items() if is_credential(name, value)]
    end = words.index("--") if "--" in words else len(words)  # what follows is the user's own command
    kept = list(words)
    for place, word in enumerate(words):
        if 0 < place < end and (words[place - 1] == "--env" or word.startswith("--env=")):
            kept[place] = "=".join(word.split("=")[: 2 if word.startswith("--env=") else 1])
        elif any(value in word for value in credentials if len(value) >= SHORTEST_PASSWORD):
            kept[place] = redacted_message(word)
    return redacted(shlex.join(kept))


def masked(text: str) -> str:
    """Masking or redacting it again changes nothing."""
    return _cleaned(without_values(text), keep_apart=True)


def masked_message(text: str) -> str:
    return _cleaned(without_values(text, in_message=True), keep_apart=True)


def masked_reply(data: Any, is_message: bool = False) -> Any:
    """What a cell sent, with its messages masked before anything cuts or quotes them. Names and paths must go back."""
    if isinstance(data, dict):
        return {key: masked_reply(value, is_message or key in MESSAGE_KEYS) for key, value in data.items()}
    if isinstance(data, list):
        return [masked_reply(each, is_message) for each in data]
    return masked_message(data) if is_message and isinstance(data, str) else data


def masked_json(data: Any) -> Any:
    """Each key and text is masked on its own, since JSON's escapes would hide where a URL ends."""
    if isinstance(data, dict):
        return {masked_json(key): masked_json(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return list(map(masked_json, data))
    return masked(data) if isinstance(data, str) else data


def _cleaned(text: str, keep_apart: bool) -> str:
    if "://" not in text:
        return text
    indexes = _index_tokens | _tokens_of(value for name, value in os.environ.items() if INDEX_VARIABLE.fullmatch(name))
    secrets = {
        spelling: f"${{{name}}}"
        for name, value in sorted(os.environ.items())
        if name in _variables or (is_credential(name, value) and len(value) >= SHORTEST_SECRET)
        for spelling in (value, quote(value, safe=""))
        if value
    }

    def without_secrets(url: re.Match[str]) -> str:
        login, host, parts = url["login"], url["host"], url["path"].split("/")
        for place, part in enumerate(parts if host else ()):
            is_folder = place < len(parts) - 1
            if part in secrets:
                parts[place] = secrets[part]
            elif place == 2 and parts[1] == "t" and is_folder:  # conda's channels
                parts[place] = _hidden(part, IN_TEXT) if keep_apart or HIDDEN.fullmatch(part) else "TOKEN"
            elif (host, part) in indexes or (is_folder and GENERATED.fullmatch(part)):
                parts[place] = _hidden(part)
        query = re.sub(r"(?<=[?=])[^&=]+(?=&|$)", lambda value: secrets.get(value[0], value[0]), url["query"] or "")
        if login is not None and KEPT_LOGIN.fullmatch(login):
            account = f"{login}@"
        else:
            account = f"{_hidden(login, IN_TEXT)}@" if keep_apart and login is not None else ""
        # A database's address has parameters after semicolons, and one in a query is followed by that query's.
        address, *parameters = re.split(r"(?=[;&])", f"{host}{'/'.join(parts)}", maxsplit=1)
        rest = (_without_secret_values(each, keep_apart) for each in (*parameters, query, url["fragment"] or ""))
        return f"://{account}{address}{''.join(rest)}"

    return URL.sub(without_secrets, text)
