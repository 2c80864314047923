"""tox's environments, in tox.ini, tox.toml or under [tool.tox]."""

import configparser
import os
import re
from collections.abc import Iterator, Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.text import read_text
from bumpbench.pulls.projects import Table, read_toml

from .environments import Environment, Environments, installing

BASE = "testenv"
CONDITION = re.compile(r"([\w.!{}, -]+):(?:\s+(.*)|$)")
REFERENCE = re.compile(r"\{\[([^\]]+)\]([\w-]+)\}")
VARIABLE = re.compile(r"\{env:(\w+)(?::([^{}]*))?\}")
ROOT = re.compile(r"\{(toxinidir|tox_root)\}")
MAX_REFERENCES = 16

Sections = Mapping[str, Mapping[str, str]]


def _expanded(text: str) -> list[str]:
    """`py{311,312}-a, b` as py311-a, py312-a and b."""
    names = []
    for part in filter(None, re.split(r"[,\n](?![^{]*\})", re.sub(r"#.*|[ \t]", "", text))):
        group = re.search(r"\{([^{}]*)\}", part)
        if not group:
            names.append(part)
            continue
        for choice in group[1].split(","):
            span = re.fullmatch(r"(\d+)-(\d+)", choice)
            for each in range(int(span[1]), int(span[2]) + 1) if span else [choice]:
                names += _expanded(f"{part[: group.start()]}{each}{part[group.end() :]}")
    return names


def _holds(condition: str, name: str) -> bool:
    factors = name.split("-")
    return any(
        all((factor.lstrip("!") in factors) != factor.startswith("!") for factor in alternative.split("-"))
        for alternative in _expanded(condition)
    )


def _lines(value: str) -> list[str]:
    return [
        line for each in value.replace("\\\n", " ").splitlines() if (line := re.sub(r"(^|\s)#.*", "", each).strip())
    ]


def _filled(line: str) -> str:
    return ROOT.sub(".", line).replace("{/}", "/").strip()


def _with_variables(line: str, variables: Mapping[str, str]) -> str:
    return VARIABLE.sub(lambda found: variables.get(found[1], found[2] or ""), line).strip()


def _settings(path: Path) -> Table:
    table = read_toml(path)
    settings: Table = table.get("tool", {}).get("tox", {}) if path.name == "pyproject.toml" else table
    return settings


def _sections(path: Path) -> Sections | None:
    """None if the settings are native TOML."""
    text = _settings(path).get("legacy_tox_ini") if path.suffix == ".toml" else read_text(path) if path.exists() else ""
    if text is None:
        return None
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise BadInput(
            f"{path} cannot be read: {' '.join(str(error).split())}. Is a merge conflict left in it?"
        ) from None
    sections: dict[str, dict[str, str]] = {}
    for title in parser.sections():
        for name in _expanded(title) if title.startswith(f"{BASE}:") else [title]:
            sections.setdefault(name, {}).update(parser[title])
    return sections


def _ini_values(sections: Sections, section: str, key: str, name: str, depth: int = 0) -> Iterator[str]:
    """The lines of a setting that apply to the named environment."""
    own = sections.get(section, {})
    bases = (re.findall(r"[^\s,]+", own.get("base", "")) or [BASE]) if section.startswith(f"{BASE}:") else []
    tables = [own, *(sections.get(each, {}) for each in bases)]
    for line in _lines(next((table[key] for table in tables if key in table), "")):
        if conditional := CONDITION.fullmatch(line):
            line = (conditional[2] or "") if _holds(conditional[1], name) else ""
        if depth < MAX_REFERENCES and (found := REFERENCE.search(line)):
            for value in _ini_values(sections, found[1], found[2], name, depth + 1):
                yield _filled(line.replace(found[0], value))
        elif filled := _filled(line):
            yield filled


def _toml_values(settings: Table, value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _toml_values(settings, each, depth)
    elif not isinstance(value, dict):
        yield from map(_filled, _lines(str(value)))
    elif value.get("replace") == "ref" and depth < MAX_REFERENCES:
        if "of" in value:
            keys = value["of"][2:] if value["of"][:2] == ["tool", "tox"] else value["of"]
            target = reduce(getitem, keys, settings)
        else:
            target = _toml_table(settings, value["env"]).get(value["key"], [])
        yield from _toml_values(settings, target, depth + 1)
    else:  # reading the environment refuses this
        yield str(value)


def _toml_table(settings: Table, name: str) -> Table:
    return {**settings.get("env_run_base", {}), **settings.get("env", {}).get(name, {})}


class Tox(Environments):
    tool = "tox"
    default = BASE
    suffixes = ("tox.ini", "tox.toml")
    files = ("tox.ini", "setup.cfg", "pyproject.toml", "tox.toml")

    def names(self, path: Path) -> list[str]:
        sections = _sections(path)
        if sections is None:
            return [BASE, *_settings(path).get("env", ())] if _settings(path) else []
        if not any(title.startswith(BASE) for title in sections):
            return []
        core = {**sections.get("tox:tox", {}), **sections.get("tox", {})}
        listed = _expanded(core.get("env_list") or core.get("envlist") or "")
        own = [title.partition(":")[2] for title in sections if title.startswith(f"{BASE}:")]
        # `tox -e` also runs an environment that only a condition names.
        lines = (line for table in sections.values() for line in _lines(table.get("deps", "")))
        conditions = [each for line in lines if (found := CONDITION.fullmatch(line)) for each in _expanded(found[1])]
        implied = ("-".join(factor for factor in each.split("-") if factor[:1] != "!") for each in conditions)
        return list(dict.fromkeys([BASE, *listed, *own, *filter(None, implied)]))

    def environment(self, path: Path, name: str) -> Environment:
        sections = _sections(path)

        def written(key: str) -> list[str]:
            if sections is not None:
                return list(_ini_values(sections, f"{BASE}:{name}", key, name))
            return list(_toml_values(_settings(path), _toml_table(_settings(path), name).get(key, [])))

        if sections is None:
            table = _toml_table(_settings(path), name)
            own = dict(table.get("set_env") or table.get("setenv") or {})
        else:
            own = dict(line.partition("=")[::2] for line in (*written("setenv"), *written("set_env")))
        variables = os.environ | {key.strip(): _with_variables(str(value), os.environ) for key, value in own.items()}

        def values(key: str) -> list[str]:
            return [filled for line in written(key) if (filled := _with_variables(line, variables))]

        commands = [line for key in ("install_command", "commands_pre", "commands") for line in values(key)]
        python = [*values("base_python"), *values("basepython")] if name == BASE else []
        return Environment(
            frozenset([*values("deps"), *(f"-c {each}" for each in values("constraints"))]),
            frozenset(re.findall(r"[\w.-]+", " ".join([*values("extras"), *values("dependency_groups")]))),
            has_project="true" not in map(str.lower, values("skip_install")) and values("package") != ["skip"],
            unread=(*python, *installing(commands if sections is not None else [" ".join(commands)])),
        )
