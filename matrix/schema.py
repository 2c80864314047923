"""The keys of a matrix file and the type of each."""

import datetime
import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, model_validator

from .errors import suggest
from .model import DEFAULT_BASE, RUNNING_PYTHON, Param
from .text import parse_duration, parse_threshold
from .thresholds import parse_limit


class Written(str):
    """An unquoted decimal, kept as it was typed: 3.10 is not 3.1."""


def as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | int | float):
        return str(value).strip()
    raise ValueError("expected one value here. Put it in quotes.")


def as_param(value: object) -> Param:
    if isinstance(value, Written):
        return float(value)
    return value if isinstance(value, bool | int | float) else as_text(value)


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def as_day(value: object) -> str:
    try:
        return datetime.date.fromisoformat(str(value).strip()[:10]).isoformat()
    except ValueError:
        raise ValueError(f"'{value}' is not a day. Write it like 2025-09-01.") from None


def as_regex(value: object) -> str:
    try:
        groups = re.compile(str(value)).groups
    except re.error as error:
        raise ValueError(f"this is not a regex: {error}.") from None
    if groups != 1:
        raise ValueError("put exactly one group, (...), around what is to be read.")
    return str(value)


Text = Annotated[str, BeforeValidator(as_text)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
Value = Annotated[Param, BeforeValidator(as_param)]
Threshold = Annotated[float, BeforeValidator(lambda value: parse_threshold(as_text(value)))]
Duration = Annotated[float, BeforeValidator(lambda value: parse_duration(as_text(value)))]
Tolerance = Annotated[float, BeforeValidator(as_param), Field(ge=0)]
Lower = BeforeValidator(lambda value: as_text(value).lower())
Source = Annotated[Literal["auto", "wheels", "conda", "image"], Lower]


class Table(BaseModel):
    """A table whose keys may be in any case. An unknown key is refused, with the nearest right spelling."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    elsewhere: ClassVar[dict[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def known_keys(cls, data: object) -> object:
        if not isinstance(data, dict):
            raise ValueError("expected a table of keys here.")
        table = {key.strip().lower().replace("-", "_"): value for key, value in data.items()}
        if len(table) < len(data):
            raise ValueError("a key is given twice, in two spellings. Keep one.")
        unknown = [
            f"unknown key '{key}'. {cls.elsewhere.get(key) or suggest(key, cls.model_fields)}"
            for key in table
            if key not in cls.model_fields
        ]
        if unknown:
            raise ValueError(" ".join(unknown))
        return table


class OverrideTable(Table):
    when: dict[str, Any] = {}
    conda: Texts = []
    force: Texts = []
    packages: Texts = []
    build_constraints: Texts = []
    env: dict[str, Text] = {}
    params: dict[str, Value] = {}
    python: Text | None = None
    base: Text | None = None
    source: Source | None = None
    allow: Texts = []


class CompareTable(Table):
    axis: Text | None = None
    threshold: Threshold = 0.02
    memory_threshold: Threshold = 0.10
    budget: Duration | None = None
    thresholds: dict[str, Threshold] = {}
    accept: dict[str, Annotated[float, BeforeValidator(lambda value: parse_limit(as_text(value)))]] = {}
    tolerance: Tolerance | None = None
    schedule: Annotated[Literal["auto", "turns", "processes"], Lower] = "auto"
    basis: Annotated[Literal["clock", "any"], Lower] | None = None
    skip: Texts = []


class ImageTable(Table):
    base: Text = DEFAULT_BASE
    apt: Texts = []
    run: Texts = []
    dockerfile: Text | None = None
    context: Text | None = None
    target: Text | None = None
    args: dict[str, Text] = {}


class GpuTable(Table):
    devices: Texts | None = None
    cdi: bool = False
    parallel: bool = True
    shm_size: Annotated[Text, Field(pattern=r"^\d+[bkmgBKMG]?$")] = "1g"


def as_time_limit(value: object) -> float:
    """A duration, or Slurm's own `HH:MM:SS`. As in Slurm, a bare number is minutes."""
    text = str(value).strip()
    if clock := re.fullmatch(r"(?:(\d{1,3})-)?(\d{1,4}):(\d\d):(\d\d)", text):
        return float(
            sum(int(part or 0) * size for part, size in zip(clock.groups(), (86400, 3600, 60, 1), strict=True))
        )
    return parse_duration(f"{text}m" if text.isdigit() else text)


# It goes into a batch script, where a line break would start a command.
Word = Annotated[Text, Field(pattern=r"^[^\n\r]*$")]


class SlurmTable(Table):
    partition: Word | None = None
    account: Word | None = None
    gpus: Annotated[Text, Field(pattern=r"^([\w.-]+:)?\d+$")] | None = None
    cpus: Annotated[int, Field(ge=1)] | None = None
    memory: Word | None = None
    time: Annotated[float, BeforeValidator(as_time_limit), Field(gt=0)] = 3600
    options: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], StrictBool | Word] = {}


class ArchiveTable(Table):
    library: Annotated[Literal["cudnn", "nccl"], Lower]
    version: Text
    cuda: Text | None = None
    path: Text | None = None
    url: Text | None = None
    sha256: Annotated[str, Lower, Field(pattern="^[0-9a-f]{64}$")]


class MetricTable(Table):
    regex: Annotated[str, BeforeValidator(as_regex)]
    unit: Text
    better: Annotated[Literal["higher", "lower"], Lower] | None = None
    skip: Annotated[int, Field(ge=0)] = 0
    source: Text | None = None


class BenchmarkTable(Table):
    use: Annotated[str, Lower] | None = None
    file: Text | None = None
    tests: Text | None = None
    test_command: Text | None = None
    prepare: Text | None = None
    command: Text | None = None
    name: Text | None = None
    params: dict[str, Value] = {}
    metrics: dict[str, MetricTable] = {}
    tolerance: Tolerance | None = None
    timeout: Duration | None = None
    warmup: Duration | None = None
    flush_l2: bool = False
    source: Text | None = None
    threshold: Threshold | None = None
    imports: Text | None = None
    setup: Annotated[Literal["each", "once"], Lower] = "each"
    reader: Annotated[str, Lower] | None = None
    output: Annotated[str, BeforeValidator(as_regex)] | None = None


class MatrixFile(Table):
    elsewhere: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("cuda", "cudnn", "nccl", "cupy"), "Put it under [matrix]."),
        **dict.fromkeys(("axis", "threshold", "budget"), "Put it under [compare]."),
    }

    title: Text | None = None
    python: Text = RUNNING_PYTHON
    conda: Texts = []
    channels: Texts = []
    packages: Texts = []
    build_constraints: Texts = []
    as_of: Annotated[str, BeforeValidator(as_day)] | None = None
    env: dict[str, Text] = {}
    source: Source = "auto"
    allow: Texts = []
    matrix: dict[str, Any] = {}
    exclude: Annotated[list[dict[str, Any]], BeforeValidator(as_list)] = []
    override: Annotated[list[OverrideTable], BeforeValidator(as_list)] = []
    archive: Annotated[list[ArchiveTable], BeforeValidator(as_list)] = []
    compare: CompareTable = Field(default_factory=CompareTable)
    image: ImageTable = Field(default_factory=ImageTable)
    gpu: GpuTable = Field(default_factory=GpuTable)
    slurm: SlurmTable = Field(default_factory=SlurmTable)
    data: dict[str, Text] = {}
    benchmark: Annotated[list[BenchmarkTable], BeforeValidator(as_list)] = []
