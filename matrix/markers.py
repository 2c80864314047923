"""Environment markers, for the few choices that cannot be left to the solver."""

from collections.abc import Collection
from functools import cache

from packaging.markers import InvalidMarker, Marker

from .errors import BadInput

PYTHONS = tuple(f"3.{minor}" for minor in range(6, 20))
# A package that is forced under this marker is not installed, whatever asks for it.
NOWHERE = "sys_platform == 'never'"


@cache
def _parsed(marker: str) -> Marker:
    try:
        return Marker(marker)
    except InvalidMarker:
        raise BadInput(f"'{marker}' is not a marker. Write it like sys_platform == 'linux'.") from None


def applies(marker: str, python: str | None = None, extras: Collection[str] = ()) -> bool:
    """Whether a marker holds on this machine, with any of those extras and that minor Python, or else with any."""
    if not marker.strip():
        return True
    return any(
        _parsed(marker).evaluate({"python_version": minor, "python_full_version": f"{minor}.99", "extra": extra})
        for minor in ([python] if python else PYTHONS)
        for extra in ("", *extras)
    )


def marker_of(requirement: str) -> str:
    """After a URL, only a semicolon that follows a space starts the marker."""
    return requirement.partition(" ;" if "://" in requirement else ";")[2].strip()


def with_marker(requirement: str, *markers: str) -> str:
    """A requirement that has no marker yet, under all of these."""
    conditions = [marker for marker in markers if marker]
    if len(conditions) > 1:
        conditions = [f"({marker})" for marker in conditions]
    return f"{requirement} ; {' and '.join(conditions)}" if conditions else requirement
