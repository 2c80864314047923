"""Hiding the values of the user's variables, whatever they are called. Each becomes `${NAME}`.

A value that looks generated is hidden in all text. One that reads like words or a version may also be part of a
package's, a test's or a field's name, so it is hidden in messages: what a cell or a tool printed, raised or returned.
"""

import base64
import html
import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from urllib.parse import quote, quote_plus, unquote

from .variables import CREDENTIAL_NAME, GIVEN, INDEX_NAME, LINKS_NAME, is_credential

HARMLESS_NAME = re.compile(
    r"(\w*_)?(PATH|VERSION)|HOME|(OLD)?PWD|USER|LOGNAME|HOST(NAME)?|SHELL|LANG(UAGE)?|LC_\w+|TZ|(COLOR)?TERM|LS_COLORS"
    r"|PYTHON(HASHSEED|WARNINGS)|PYTEST_(CURRENT_TEST|ADDOPTS)|DJANGO_SETTINGS_MODULE|DEBIAN_FRONTEND|DOCKER_HOST"
    r"|CONDA_DEFAULT_ENV|VIRTUAL_ENV_PROMPT|(CUDA|NVIDIA)_VISIBLE_DEVICES|SLURMD?_\w*(ID|NAME|NODELIST|PARTITION)"
    r"|GITHUB_(SHA|(BASE_|HEAD_)?REF(_NAME)?|REPOSITORY(_OWNER)?|(API|SERVER)_URL|ACTION|JOB|WORKFLOW|RUN_ID)"
    r"|CI_COMMIT_(SHA|BRANCH|REF_NAME)"
)
SHORTEST, SHORTEST_PASSWORD = 8, 6
# A message may cut a value short. This much of its start or its end is still hidden.
SHORTEST_END = 8
WORD = re.compile(
    r".{1,4}|\d+((a|b|rc)\d+)?|([A-Z]?[a-z]{1,15}|[A-Z]{1,15}|[A-Za-z][a-z]{2,}([A-Z][a-z]{2,}){1,3})\d{0,4}"
)
URL_PASSWORD = re.compile(r"://(?:[^\s:/]*:(\S+)|([^\s:/]+))@")
SETTING = re.compile(r"""([\w.-]+)["']?\s*[=:]\s*(?:"([^"]+)"|'([^']+)'|([^\s;&,"']+))""")
MARK = r"\$\{\w+\}"


def _looks_generated(value: str) -> bool:
    has_signs = re.search(r"\w[!#$%^*~]+\w", value)
    return bool(has_signs) or not all(map(WORD.fullmatch, re.findall(r"[^\W_]+", value)))


def _parts(name: str, value: str) -> Iterator[str]:
    """What is secret in it by itself: a password in an address or a setting, and each long generated word."""
    for match in URL_PASSWORD.finditer(value):
        yield from (match[match.lastindex or 0], unquote(match[match.lastindex or 0]))
    for key, *written in SETTING.findall(value):
        if CREDENTIAL_NAME.search("_" + re.sub(r"\W", "_", key)):
            yield "".join(written)
    if not (INDEX_NAME.fullmatch(name) or LINKS_NAME.fullmatch(name)):  # secrets.py knows an index's address better
        yield from filter(_looks_generated, re.findall(r"[A-Za-z0-9]{16,}", value))
    if "\n" in value.strip():
        yield from (line.strip() for line in value.splitlines() if len(line.strip()) >= 2 * SHORTEST)


def _spellings(value: str) -> set[str]:
    data = os.fsencode(value)
    quoted = {repr(value)[1:-1], repr(f'"{value}')[2:-1], repr(data)[2:-1], json.dumps(value)[1:-1]}
    found = {value, value.strip(), *quoted, *(json.dumps(each)[1:-1] for each in quoted), html.escape(value)}
    found |= {quote(data), quote(data, safe=""), quote_plus(data), shlex.quote(value)[1:-1] if "'" in value else value}
    for shift in range(3):  # within a longer text, such as `user:password` in a header
        coded = base64.b64encode(bytes(shift) + data)[(0, 2, 3)[shift] : (shift + len(data)) * 4 // 3]
        found |= {coded.decode(), coded.decode().translate(str.maketrans("+/", "-_"))}
    return {each for each in (*found, data.hex()) if len(each) >= SHORTEST_PASSWORD}


@dataclass(frozen=True)
class _Known:
    """By a spelling: the name of its variable."""

    whole: Mapping[str, str]
    # The values of which the start or the end alone is hidden too.
    partial: Mapping[str, str]

    def hide(self, text: str) -> str:
        names = {each: name for each, name in self.whole.items() if each in text}
        for value, name in self.partial.items():
            for end, step in ((value[:SHORTEST_END], 1), (value[-SHORTEST_END:], -1)):
                if end in text:
                    sizes = range(SHORTEST_END, min(len(value), 300))
                    pieces = (value[:size] if step > 0 else value[-size:] for size in sizes)
                    names |= {piece: name for piece in pieces if piece in text}
        if not names:
            return text
        pattern = "|".join([*map(re.escape, sorted(names, key=len, reverse=True)), MARK])
        return re.sub(pattern, lambda found: f"${{{names[found[0]]}}}" if found[0] in names else found[0], text)


def _secrets(variables: Mapping[str, str]) -> Iterator[tuple[str, str, bool]]:
    """A variable's name, a text to hide, and whether that is known to be a password or the like."""
    for key, value in sorted(variables.items(), reverse=True):
        name, is_secret = re.sub(r"\W", "_", key.removeprefix(GIVEN)), is_credential(key, value)
        is_index = INDEX_NAME.fullmatch(key) or LINKS_NAME.fullmatch(key)
        is_path = all(part.startswith("/") and os.path.exists(part) for part in value.split(":") if part)
        is_own = key.startswith("BUMPBENCH_") and not key.startswith(GIVEN)
        if is_path or is_own or (HARMLESS_NAME.fullmatch(key) and not is_secret):
            continue
        if len(value.strip()) >= (SHORTEST_PASSWORD if is_secret else SHORTEST) and not is_index:
            yield name, value, is_secret
        yield from ((name, part, True) for part in _parts(key, value) if len(part) >= SHORTEST_PASSWORD)


_labels: set[str] = set()
_last_seen: list[object] = [None]


def keep_labels(labels: Iterable[str]) -> None:
    """What a run compares, such as a commit, names its cells. That is not hidden where a variable holds it too."""
    _labels.update(labels)
    _known.cache_clear()


@cache
def _known(in_message: bool) -> _Known:
    whole: dict[str, str] = {}
    partial = {}
    for name, value, is_secret in _secrets(os.environ):
        is_generated = _looks_generated(value)
        if in_message or (is_generated and not any(value in label for label in _labels)):
            whole |= dict.fromkeys(_spellings(value), name)
        if in_message and is_generated and (is_secret or not re.search(r"[\s/]", value)):
            partial[value] = name
    return _Known(whole, partial)


def without_values(text: str, in_message: bool = False) -> str:
    # A large report asks 100,000 times, and decoding the variables each time would take seconds.
    if (now := getattr(os.environ, "_data", os.environ)) != _last_seen[0]:
        _last_seen[0] = dict(now)
        _known.cache_clear()
    return _known(in_message).hide(text)
