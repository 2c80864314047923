"""Turning frozen dataclasses into JSON values, and back."""

from collections.abc import Hashable, Mapping
from dataclasses import field, fields, is_dataclass
from functools import cache
from typing import Any, ClassVar, TypeVar, cast

from pydantic import TypeAdapter

Value = TypeVar("Value")


def stored(default: Value, key: str | None = None, *, optional: bool = False) -> Value:
    """A field that has another `key` in the file, or is `optional`: left out of the file while it has its default."""
    metadata = {"optional": optional, **({"alias": key} if key else {})}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)  # type: ignore[return-value]
    return field(default=default, metadata=metadata)


class Stored:
    """A record, or a part of one."""

    kind: ClassVar[str]


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def parse_as(shape: type[Value], data: object) -> Value:
    """Raises ValueError. Fields that are not known here are ignored."""
    parsed: Value = _adapter(cast(Hashable, shape)).validate_python(data)
    return parsed


def as_json(record: object) -> dict[str, Any]:
    """The record as it stands in the file."""
    assert is_dataclass(record)
    data = {"kind": kind} if (kind := getattr(record, "kind", None)) else {}
    for each in fields(record):
        value = getattr(record, each.name)
        if not (each.metadata.get("optional") and value in (each.default, {})):
            data[each.metadata.get("alias", each.name)] = _plain(value)
    return data


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return as_json(value) if is_dataclass(value) else value
