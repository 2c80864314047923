"""The `[matrix]` table: axes, their values, and conditions on them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from .conda import axis_spec
from .errors import BadInput, suggest
from .model import STACK, Param
from .pins import Latest, Range, Url, names_a_path, parse_pin
from .schema import as_list, as_param, as_text
from .secrets import redacted

PREFIXES = ("env", "param", "conda", "arg")
PLACES = ("image", "interpreter", "source", "dockerfile")
SOURCES = ("auto", "wheels", "conda", "image")


@dataclass(frozen=True)
class Choice:
    """One value of an axis: what the tables call it, and what it sets. A bundle sets several keys."""

    label: str
    settings: Mapping[str, Param]
    # The same keys with their values as written, which conditions compare.
    written: Mapping[str, str]


Axes = dict[str, list[Choice]]
Condition = Mapping[str, frozenset[str]]


def normal_key(key: str) -> str:
    prefix, dot, rest = key.strip().partition(".")
    if dot and prefix.lower() in PREFIXES:
        return f"{prefix.lower()}.{rest}"
    return canonicalize_name(key.strip())


def flatten(table: Mapping[str, Any], where: str) -> dict[str, Any]:
    """TOML reads ``env.X`` and ``zope.interface`` as nested tables; these are flat keys to us."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            if not value:
                raise BadInput(f"{where}.{key}: the table is empty. Give it a value or remove it.")
            nested = flatten(value, f"{where}.{key}")
            flat.update({f"{key.strip()}.{inner}": item for inner, item in nested.items()})
        else:
            flat[key.strip()] = value
    return flat


def read_axes(table: Mapping[str, Any]) -> Axes:
    axes: Axes = {}
    owners: dict[str, str] = {}
    for axis, values in flatten(table, "matrix").items():
        where = f"matrix.{axis}"
        if values == []:
            raise BadInput(f"{where}: the axis is empty. Give it at least one value, or remove it.")
        if axis in ("packages", "channels", "title", "as_of", "build_constraints"):
            raise BadInput(f"{where}: this key belongs at the top of the file, above [matrix].")
        axis = axis.lower() if axis.lower() in (*STACK, *PLACES, "python") else axis
        axes[axis] = [_choice(axis, value, where) for value in as_list(values)]
        if len({isinstance(value, dict) for value in as_list(values)}) > 1:
            raise BadInput(f"{where}: it mixes tables with plain values. Make every value a table.")
        labels = [choice.label for choice in axes[axis]]
        if len(set(labels)) < len(labels):
            twice = next(label for label in labels if labels.count(label) > 1)
            raise BadInput(f"{where}: '{twice}' is listed twice. Remove one.")
        for key in {key for choice in axes[axis] for key in choice.settings}:
            if owners.setdefault(key, axis) != axis:
                raise BadInput(f"{where}: '{key}' is also set by the axis '{owners[key]}'. Keep it in one of them.")
    return axes


def _choice(axis: str, value: object, where: str) -> Choice:
    entries = flatten(value, where) if isinstance(value, dict) else {axis: value}
    settings: dict[str, Param] = {}
    written: dict[str, str] = {}
    for key, item in entries.items():
        name = normal_key(key)
        try:
            written[name] = as_text(item)
            settings[name] = as_param(item) if name.startswith("param.") else _checked(key, name, written[name])
        except (ValueError, BadInput) as error:
            raise BadInput(f"{where}: {error}") from None
    if isinstance(value, dict):
        label = " ".join(f"{key}={written[normal_key(key)]}" for key in entries)
        return Choice(redacted(label) or "none", settings, written)
    return Choice(redacted(as_text(value)), settings, written)


def _checked(key: str, name: str, value: str) -> str:
    if name.startswith(("env.", "arg.")):
        check_variable(name[4:])
    elif name.startswith("conda."):
        axis_spec(name[6:], value)
    elif name == "python":
        check_python(value)
    elif name == "source" and value not in SOURCES:
        raise ValueError(f"unknown source '{value}'. {suggest(value, SOURCES)}")
    elif name not in PLACES:
        prefix = key.partition(".")[0].lower()
        if "." in key and prefix in ("params", "parameter", "envs", "environment"):
            raise ValueError(f"unknown prefix '{prefix}'. {suggest(prefix[:5], PREFIXES)}")
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name):
            raise ValueError(f"'{key}' is not a package name.")
        _check_version(name, value)
    return value


def check_variable(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError(f"'{name}' cannot name an environment variable. Use letters, digits and _.")


def check_python(version: str) -> None:
    number = version.removesuffix("t")
    if not re.fullmatch(r"3\.\d+(\.\d+)?", number) or Version(number) < Version("3.6"):
        raise ValueError(f"'{version}' is not a Python that the harness runs on. Write 3.6 or later, like \"3.11\".")
    if number != version and Version(number) < Version("3.13"):
        raise ValueError(f"'{version}' does not exist. Free-threaded Pythons start with \"3.13t\".")


def _check_version(name: str, value: str) -> None:
    if name not in STACK and (isinstance(parse_pin(value), Url | Latest) or names_a_path(value)):
        return
    try:
        if name not in STACK and isinstance(parse_pin(value), Range):
            SpecifierSet(value)
        elif len(Version(value).release) < 2 and name == "cuda":
            raise ValueError(f'cuda needs a major and a minor version, like "{value}.0".')
    except (InvalidVersion, InvalidSpecifier):
        raise ValueError(f"'{value}' is not a version of {name}. Write it like \"1.2.3\".") from None


def read_condition(table: Mapping[str, Any], axes: Axes, where: str) -> Condition:
    """An `[[exclude]]` or a `when`. One that could never match is a typing error, so it is refused."""
    known: dict[str, list[str]] = {}
    for axis, choices in axes.items():
        for choice in choices:
            for key, value in {normal_key(axis): choice.label, **choice.written}.items():
                known.setdefault(key, []).append(value)
    bundles = {normal_key(axis) for axis, choices in axes.items() if normal_key(axis) not in choices[0].written}
    entries: dict[str, Any] = {}
    for key, value in table.items():
        entries.update(value if isinstance(value, dict) and normal_key(key) in bundles else {key: value})
    condition = {}
    for key, values in flatten(entries, where).items():
        name = normal_key(key)
        if name not in known:
            raise BadInput(f"{where}: '{key}' is not an axis. {suggest(key, known)}")
        if values == []:
            raise BadInput(f"{where}.{key}: the list is empty, so it can never match. Give it a value.")
        condition[name] = frozenset(_known_value(value, known[name], f"{where}.{key}") for value in as_list(values))
    return condition


def _known_value(value: object, known: Sequence[str], where: str) -> str:
    try:
        text = as_text(value)
    except ValueError as error:
        raise BadInput(f"{where}: {error}") from None
    if text not in known:
        raise BadInput(f"{where}: the axis has no value '{text}'. {suggest(text, dict.fromkeys(known))}")
    return text


def matches(condition: Condition, written: Mapping[str, str]) -> bool:
    return all(written.get(key) in values for key, values in condition.items())
