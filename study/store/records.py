"""The shape of a run folder's records, so that a damaged one is refused with its line and not met half-way."""

from functools import cache
from typing import Annotated, Any, NotRequired

from pydantic import Field, StrictBool, StrictInt, StrictStr, TypeAdapter
from typing_extensions import TypedDict

from bumpbench.matrix.model import Status
from bumpbench.study.answers import Blame, Explanation, History
from bumpbench.study.model import Metric, Record

Positive = Annotated[float, Field(strict=True, gt=1e-100, lt=1e100)]
Seconds = Annotated[float, Field(strict=True, ge=0, lt=1e100)]
Texts = dict[StrictStr, StrictStr]
Count = Annotated[int, Field(strict=True, ge=0)]


class Machine(TypedDict):
    host: StrictStr
    cpu: StrictStr
    cores: StrictInt
    memory_gib: StrictInt
    system: StrictStr
    gpus: list[StrictStr]
    driver: StrictStr | None


class Session(TypedDict):
    fresh: StrictBool
    title: StrictStr
    command: StrictStr
    started: StrictStr
    backend: StrictStr
    machine: Machine
    axes: list[StrictStr]
    compare_axis: StrictStr | None
    cells: dict[StrictStr, Texts]
    groups: list[Annotated[list[StrictStr], Field(min_length=1)]]
    threshold: Positive
    memory_threshold: Positive
    tolerances: dict[StrictStr, Seconds | None]
    fingerprints: Texts
    notes: list[StrictStr]
    thresholds: NotRequired[dict[StrictStr, Positive]]


class Outcome(TypedDict):
    status: Status
    reason: NotRequired[StrictStr | None]
    log: NotRequired[StrictStr | None]
    loaded: NotRequired[Texts]


class Cell(Outcome):
    id: StrictStr
    packages: Texts
    notes: list[StrictStr]
    definition: dict[StrictStr, Any]


class Check(Outcome):
    cell: StrictStr
    benchmark: StrictStr
    source: NotRequired[StrictStr]
    tolerance: NotRequired[Seconds | None]
    items: NotRequired[Positive | None]
    settings: NotRequired[dict[StrictStr, Any]]
    used: NotRequired[list[StrictStr]]
    metrics: NotRequired[list[Metric]]
    elapsed: NotRequired[Seconds]


class Side(TypedDict):
    calls: Annotated[int, Field(strict=True, gt=0, lt=10**12)]
    seconds: Annotated[list[Seconds], Field(min_length=1)]
    waited: list[Seconds]
    metrics: dict[StrictStr, list[Annotated[list[Positive], Field(min_length=1)]]]
    first_call: NotRequired[Seconds]
    peak_memory: NotRequired[Seconds]
    gpu_memory: NotRequired[Seconds]
    parts: NotRequired[dict[StrictStr, list[tuple[Count, Seconds]]]]


class Round(TypedDict):
    benchmark: StrictStr
    elapsed: Seconds
    schedule: StrictStr
    why: StrictStr | None
    cells: dict[StrictStr, Side]


class End(TypedDict):
    interrupted: StrictBool
    notes: list[StrictStr]


class Jobs(TypedDict):
    jobs: list[StrictStr]


class Job(TypedDict):
    job: StrictStr
    machine: Machine


class Done(TypedDict):
    job: StrictStr
    batch: StrictInt
    notes: list[StrictStr]


SHAPES = {
    "jobs": Jobs,
    "job": Job,
    "done": Done,
    "session": Session,
    "cell": Cell,
    "check": Check,
    "round": Round,
    "end": End,
    "history": History,
    "blame": Blame,
    "explanation": Explanation,
}


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(SHAPES[kind])


def check_record(record: Record) -> None:
    """Raises ValueError. Kinds and fields that are not known here pass."""
    kind = record.get("kind")
    if isinstance(kind, str) and kind in SHAPES:
        _adapter(kind).validate_python(record)
    if kind == "session":
        cells = record["cells"]
        if any(axes.keys() != set(record["axes"]) for axes in cells.values()) or record["compare_axis"] not in (
            None,
            *record["axes"],
        ):
            raise ValueError("its cells and its axes disagree")
        if record["compare_axis"] is None and any(len(group) > 1 for group in record["groups"]):
            raise ValueError("a group is compared along no axis")
        if any(cell not in cells for group in record["groups"] for cell in group):
            raise ValueError("a group has an unknown cell")
    if (
        kind == "round"
        and len({len(side[key]) for side in record["cells"].values() for key in ("seconds", "waited")}) > 1
    ):
        raise ValueError("its sides have different numbers of turns")
