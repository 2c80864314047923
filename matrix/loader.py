"""Reading a matrix file, or a shipped example, into a Matrix."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from .axes import Axes, normal_key, read_axes
from .cells import expand
from .errors import BadInput, suggest
from .model import Access, Benchmark, Matrix, Pattern, Slurm
from .schema import BenchmarkTable, MatrixFile, MetricTable, Written, as_text
from .text import missing, read_text
from .units import known_unit

EXAMPLES = Path(__file__).parent / "examples"
MAX_NESTING = 32


def examples() -> dict[str, Path]:
    return {path.stem: path for path in sorted(EXAMPLES.glob("*.toml"))}


def locate(name: str) -> Path:
    """A file's path, or an example's name."""
    path = Path(name)
    if path.is_file():
        return path
    if name in examples():
        return examples()[name]
    if path.is_dir():
        raise BadInput(f"{name} is a folder. Give a matrix file, or one of the examples: {', '.join(examples())}.")
    if not path.suffix and "/" not in name:
        raise BadInput(f"'{name}' is neither a file nor an example. {suggest(name, examples())}")
    raise BadInput(missing(path))


def load(path: Path, python: str | None = None, packages: Sequence[str] = (), base: str | None = None) -> Matrix:
    """Read a matrix file. The other arguments replace or add to its keys, as the command line's options do."""
    text = read_text(path)
    try:
        document = _parse(text)
        if not document:
            raise BadInput("the file is empty. `bumpbench list` shows examples to start from.")
        file = _validate(document)
        image = file.image.model_copy(update={"base": base or file.image.base})
        file = file.model_copy(
            update={"python": python or file.python, "packages": [*file.packages, *packages], "image": image}
        )
        return _matrix(file, path)
    except BadInput as error:
        raise BadInput("\n".join(f"{path}: {line}" for line in str(error).splitlines())) from None


def _without_paste_marks(text: str) -> str:
    """Copying from a web page brings a code fence, and no-break spaces around a key. Line numbers stay."""
    text = re.sub(r"\A(\s*)```\w*(\n.*\n)```\s*\Z", r"\1\2", text, flags=re.DOTALL)
    return re.sub(r"(?m)^[^\S\n]*[\w.-]+[^\S\n]*=[^\S\n]*", lambda key: key[0].replace("\xa0", " "), text)


def _parse(text: str) -> dict[str, Any]:
    text = _without_paste_marks(text)
    try:
        document = tomllib.loads(text, parse_float=Written)
        level: list[Any] = [document]
        for _ in range(MAX_NESTING):
            level = [
                inner
                for each in level
                if isinstance(each, dict | list)
                for inner in (each.values() if isinstance(each, dict) else each)
            ]
        if level:
            raise RecursionError
        return document
    except RecursionError:
        raise BadInput(f"tables and lists are nested more than {MAX_NESTING} deep. Flatten them.") from None
    except ValueError as error:
        found = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(found[1]) - 1].strip() if found else ""
        hint = ""
        if re.search(r"[“”‘’]", line):
            hint = ' Use straight quotes (").'
        elif re.search(r"""(?<![\w."'=])\d+\.\d+\.\d""", line):
            hint = " Put a version with three parts in quotes."
        raise BadInput(f"not valid TOML: {error}{f': `{line[:100]}`' if line else ''}.{hint}") from None


def _validate(document: dict[str, Any]) -> MatrixFile:
    try:
        return MatrixFile.model_validate(document)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            where = "".join(f" {part + 1}" if isinstance(part, int) else f".{part}" for part in problem["loc"])
            message = problem["msg"].removeprefix("Value error, ").replace("a valid dictionary", "a table")
            problems.append(f"{where[1:]}: {message}" if where else message)
        raise BadInput("\n".join(problems)) from None


def _skip_notes(names: list[str], path: Path) -> tuple[str, ...]:
    more = f" and {len(names) - 1} more" if names[1:] else ""
    return (f"Not measured, because `skip` in {path.name} says so: {names[0]}{more}.",) if names else ()


def _matrix(file: MatrixFile, path: Path) -> Matrix:
    folder = path.absolute().parent
    axes = read_axes(file.matrix)
    benchmarks = [_benchmark(table, folder, f"benchmark {n}") for n, table in enumerate(file.benchmark, 1)]
    return Matrix(
        title=file.title or path.stem,
        origin=str(path),
        axes={axis: tuple(choice.label for choice in choices) for axis, choices in axes.items()},
        cells=expand(file, axes, folder),
        benchmarks=_with_distinct_names(benchmarks),
        compare_axis=_compare_axis(file.compare.axis, axes),
        threshold=file.compare.threshold,
        has_threshold="threshold" in file.compare.model_fields_set,
        memory_threshold=file.compare.memory_threshold,
        budget=file.compare.budget,
        tolerance=file.compare.tolerance,
        schedule=file.compare.schedule,
        basis=file.compare.basis,
        skip=tuple(file.compare.skip),
        notes=_skip_notes(file.compare.skip, path),
        thresholds=file.compare.thresholds,
        accept=file.compare.accept,
        slurm=Slurm(
            **file.slurm.model_dump(exclude={"time", "gpus"}),
            gpus=None if file.slurm.gpus == "0" else file.slurm.gpus,
            seconds=file.slurm.time,
        ),
        access=Access(
            gpus=None if file.gpu.devices in (None, ["all"]) else tuple(file.gpu.devices or ()),
            cdi=file.gpu.cdi,
            parallel=file.gpu.parallel,
            shm_size=file.gpu.shm_size,
            data=_data(file.data, folder),
        ),
    )


def _data(table: Mapping[str, str], folder: Path) -> dict[str, str]:
    data = {}
    for name, location in table.items():
        path = (folder / os.path.expanduser(location)).resolve()
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise BadInput(f"data.{name}: the key names an environment variable. Use letters, digits and _.")
        if not path.exists():
            raise BadInput(f"data.{name}: {missing(path)}")
        data[name] = str(path)
    return data


def _compare_axis(named: str | None, axes: Axes) -> str | None:
    if named is None:
        return next((axis for axis in reversed(axes) if len(axes[axis]) > 1), None)
    for axis in axes:
        if normal_key(axis) == normal_key(named):
            if len(axes[axis]) < 2:
                raise BadInput(f"compare.axis: '{named}' has one value, so nothing would be compared. Give it another.")
            return axis
    raise BadInput(f"compare.axis: '{named}' is not an axis. {suggest(named, axes)}")


def _benchmark(table: BenchmarkTable, folder: Path, where: str) -> Benchmark:
    if table.test_command and not (table.use or table.file or table.tests or table.command):
        table = table.model_copy(update={"tests": "."})
    for key in ("test_command", "prepare"):
        if getattr(table, key) and not table.tests:
            raise BadInput(f"{where}.{key}: it goes with `tests`. Remove the key, or give it a [[benchmark]] of tests.")
    if [bool(table.use), bool(table.file), bool(table.tests), bool(table.command)].count(True) != 1:
        raise BadInput(f"{where}: give exactly one of `use`, `file`, `tests` and `command`.")
    for key in ("metrics", "source", "reader", "output"):
        if getattr(table, key) and not table.command:
            raise BadInput(f"{where}.{key}: only a `command` has output to read. Remove the key.")
    if table.use:
        benchmark = Benchmark("builtin", table.use, table.name or table.use)
    elif table.command:
        for key in table.params:
            if f"{{{key}}}" not in table.command:
                raise BadInput(
                    f"{where}.params.{key}: the command has no {{{key}}} to put it in. Add that, or remove the key."
                )
        metrics = {name: _pattern(name, metric, f"{where}.metrics.{name}") for name, metric in table.metrics.items()}
        benchmark = Benchmark("command", table.command, table.name or table.command, {}, str(folder), metrics)
        benchmark = replace(benchmark, source=table.source, reader=table.reader, output=table.output)
    else:
        path = (folder / os.path.expanduser(table.file or table.tests or "")).resolve()
        if not path.exists():
            raise BadInput(f"{where}.{'file' if table.file else 'tests'}: {missing(path)}")
        benchmark = replace(file_benchmark(path, table.name), tests=bool(table.tests))
        if table.test_command or table.prepare or (table.tests and path == folder.resolve()):
            benchmark = replace(
                benchmark, test_command=table.test_command, prepare=table.prepare, folder=str(folder.resolve())
            )
    if table.flush_l2 and table.tests:
        raise BadInput(f"{where}.flush_l2: tests run as pytest runs them, with no flush. Remove the key.")
    if table.flush_l2 and table.command:
        raise BadInput(f"{where}.flush_l2: a `command` has no calls to flush the cache between. Remove the key.")
    benchmark = replace(benchmark, params=table.params, tolerance=table.tolerance, flush_l2=table.flush_l2)
    if table.setup == "once":
        if not table.file:
            raise BadInput(f"{where}.setup: only the benchmarks in a `file` have a setup. Remove the key.")
        benchmark = replace(benchmark, setup_once=True)
    if table.imports:
        if not (table.file or table.tests) or not (folder / table.imports).is_dir():
            raise BadInput(f"{where}.imports: it goes with `file` or `tests`, and names a folder that is there.")
        benchmark = with_imports(benchmark, (folder / table.imports).resolve())
    return replace(benchmark, timeout=table.timeout, warmup=table.warmup, threshold=table.threshold)


def command_benchmark(keys: Mapping[str, object], folder: Path) -> Benchmark:
    """A benchmark from command-line options, given as the keys of a [[benchmark]]. Errors name the options."""
    try:
        return _benchmark(_validate({"benchmark": [keys]}).benchmark[0], folder, "benchmark 1")
    except BadInput as error:
        raise BadInput(re.sub(r"benchmark 1\.(metric|\w+)s?\.?", r"--\1 ", str(error)).replace(" :", ":")) from None


def file_benchmark(path: Path, name: str | None = None) -> Benchmark:
    """The benchmarks in a Python file or folder. A name goes in front of each of theirs."""
    return Benchmark("file", str(path), name or "", folder=str(path.parent))


def with_imports(benchmark: Benchmark, folder: Path) -> Benchmark:
    return replace(benchmark, imports=str(folder)) if benchmark.kind == "file" else benchmark


def _pattern(name: str, table: MetricTable, where: str) -> Pattern:
    if name in ("time", "first_call", "peak_memory", "gpu_memory"):
        raise BadInput(f"{where}: bumpbench measures '{name}' itself. Choose another name.")
    unit = known_unit(table.unit)
    if table.better is None and unit is None:
        raise BadInput(f'{where}: is more \'{table.unit}\' better or worse? Add better = "higher" or "lower".')
    higher = table.better == "higher" if table.better else bool(unit and unit.higher_is_better)
    return Pattern(table.regex, table.unit, higher, table.skip, table.source)


def _with_distinct_names(benchmarks: list[Benchmark]) -> tuple[Benchmark, ...]:
    """The same built-in with other parameters is told apart by the ones that differ."""
    counts = Counter(benchmark.name for benchmark in benchmarks)
    named: list[Benchmark] = []
    for benchmark in benchmarks:
        if benchmark.kind != "file" and counts[benchmark.name] > 1:
            twins = [other for other in benchmarks if other.name == benchmark.name]
            own = [
                f"{key}={as_text(value)}"
                for key, value in benchmark.params.items()
                if any(twin.params.get(key) != value for twin in twins)
            ]
            benchmark = replace(benchmark, name=f"{benchmark.name}({', '.join(own)})") if own else benchmark
        if any((other.name, other.target) == (benchmark.name, benchmark.target) for other in named) or (
            benchmark.name and benchmark.name in (other.name for other in named)
        ):
            raise BadInput(f"benchmark: '{benchmark.name or benchmark.target}' is listed twice. Give each a `name`.")
        named.append(benchmark)
    return tuple(named)
