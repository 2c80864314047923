"""Passwords and tokens in URLs: keeping them out of every file, and putting them back for a download.

A lock holds a URL without its secrets. The same URL with them is remembered in this process alone, from the matrix
that the user gave, so a run is continued by giving that matrix again.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from urllib.parse import quote

# From the `://` on. It ends where JSON, a shell or a sentence would end it.
URL = re.compile(r"://(?:([^/\s\"\\]*)@)?([^/\s\"'\\?#<>]*)([^\s\"'\\?#<>]*)(\?[^\s\"'\\#<>]*)?")
SECRET_NAME = re.compile(r"token|secret|passw|credential|signature|(^|[-_])(sig|key|apikey|auth|pat|pass|jwt)$", re.I)
VARIABLE = re.compile(r"\$\{(\w+)\}")
HIDDEN = re.compile(r"hidden-[0-9a-f]{6}|TOKEN|\$\{\w+\}")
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

_index_tokens: set[tuple[str, str]] = set()  # host, and a part of its path
_variables: set[str] = set()  # those that a requirement names as ${NAME}
_with_secrets: dict[str, str] = {}  # by the URL without them


def _tokens_of(urls: Iterable[str]) -> set[tuple[str, str]]:
    found = (match for url in urls for match in URL.finditer(url))
    return {(url[2], part) for url in found for part in url[3].split("/") if url[2] and not INDEX_WORDS.fullmatch(part)}


def remember_indexes(urls: Iterable[str]) -> None:
    """An index's path may hold a token."""
    _index_tokens.update(_tokens_of(urls))


def remember(requirement: str, overrule: bool = True) -> None:
    """Note the secrets of a URL that will be downloaded. `overrule` replaces those that were noted for it before."""
    _variables.update(VARIABLE.findall(requirement))
    for url in URL.finditer(_expanded(requirement)):
        # Without a git ref, which the lock replaces with a commit.
        whole = url[0] if url[4] else url[0][: len(url[0]) - len(url[3])] + url[3].partition("@")[0]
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


def _hidden(secret: str) -> str:
    """Two URLs that differ only here must stay different."""
    return secret if HIDDEN.fullmatch(secret) else f"hidden-{hashlib.sha256(secret.encode()).hexdigest()[:6]}"


def _without_secret_values(query: str) -> str:
    def hide(pair: re.Match[str]) -> str:
        if not SECRET_NAME.search(pair[1]) or HIDDEN.fullmatch(pair[2]):
            return pair[0]
        # A `key` may also name the file, as in an object store.
        return f"{pair[1]}={_hidden(pair[2]) if pair[1].lower() == 'key' else 'TOKEN'}"

    return re.sub(r"([\w.-]+)=([^&,;)]+)", hide, query)


def redacted(text: str) -> str:
    """The text without the passwords and tokens in its URLs."""
    if "://" not in text:
        return text
    indexes = _index_tokens | _tokens_of(value for name, value in os.environ.items() if INDEX_VARIABLE.fullmatch(name))
    secrets = {
        spelling: f"${{{name}}}"
        for name, value in sorted(os.environ.items())
        if name in _variables or (SECRET_NAME.search(name) and len(value) >= SHORTEST_SECRET)
        for spelling in (value, quote(value, safe=""))
        if value
    }

    def without_secrets(url: re.Match[str]) -> str:
        login, host, parts = url[1], url[2], url[3].split("/")
        for place, part in enumerate(parts if host else ()):
            is_folder = place < len(parts) - 1
            if part in secrets:
                parts[place] = secrets[part]
            elif place == 2 and parts[1] == "t" and is_folder:  # conda's channels
                parts[place] = "TOKEN"
            elif (host, part) in indexes or (is_folder and GENERATED.fullmatch(part)):
                parts[place] = _hidden(part)
        query = re.sub(r"(?<=[?=])[^&=]+(?=&|$)", lambda value: secrets.get(value[0], value[0]), url[4] or "")
        account = "git@" if login == "git" else ""  # for ssh, where it is no secret
        return f"://{account}{host}{'/'.join(parts)}{_without_secret_values(query)}"

    return URL.sub(without_secrets, text)
