"""Checking a matrix against the built-in benchmarks and the readers."""

import re
from dataclasses import replace

from bumpbench.harness.workloads import BUILTINS, Parameter
from bumpbench.matrix.cuda.stack import family
from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.matrix.model import Cell, Matrix, Param
from bumpbench.matrix.requirements import name_of
from bumpbench.matrix.schema import as_text
from bumpbench.reports.importers import READERS

# Packages that bring NumPy with them.
WITH_NUMPY = {"numpy", "chainer", "mxnet", "cupy"}


def check_benchmarks(matrix: Matrix) -> None:
    """Refuse unknown built-ins, parameters and values before anything is built."""
    for each in matrix.benchmarks:
        if each.reader and each.reader not in READERS:
            raise BadInput(f"{matrix.origin}: there is no reader '{each.reader}'. {suggest(each.reader, READERS)}")
    varied = {(key, type(value), value) for cell in matrix.cells for key, value in cell.params.items()}
    builtins = [benchmark for benchmark in matrix.benchmarks if benchmark.kind == "builtin"]
    for benchmark in builtins:
        where = f"{matrix.origin}: benchmark {matrix.benchmarks.index(benchmark) + 1}"
        if benchmark.target not in BUILTINS:
            raise BadInput(f"{where}.use: no built-in '{benchmark.target}'. {suggest(benchmark.target, BUILTINS)}")
        known = BUILTINS[benchmark.target].parameters
        for key, value in benchmark.params.items():
            if key not in known:
                raise BadInput(f"{where}.params: {benchmark.target} has no parameter '{key}'. {suggest(key, known)}")
            _check_value(known[key], value, f"{where}.params.{key}")
        for key, _, value in varied:
            if key in known:
                _check_value(known[key], value, f"{matrix.origin}: matrix.param.{key}")
    if builtins and len(builtins) == len(matrix.benchmarks):
        taken = {key for benchmark in builtins for key in BUILTINS[benchmark.target].parameters}
        if unused := {key for key, _, _ in varied} - taken:
            key = min(unused)
            raise BadInput(f"{matrix.origin}: matrix.param.{key}: no benchmark takes it. {suggest(key, taken)}")


def with_numpy(matrix: Matrix) -> Matrix:
    """Add NumPy to the cells that lack it, if a built-in needs it to generate its data.

    PyTorch's compiler imports setuptools on a CPU, and declares that only from Python 3.12 on. So that is added too.
    """
    compiles = any(each.target == "compile_time" or each.params.get("compile") for each in matrix.benchmarks)
    modules = {BUILTINS[each.target].module for each in matrix.benchmarks if each.kind == "builtin"}

    def completed(cell: Cell) -> Cell:
        named = {family(name or "")[0] for name in (*cell.pins, *map(name_of, cell.packages))}
        lacks = named.isdisjoint(WITH_NUMPY) and ("arrays" in modules or "torch" in named)
        added = ["numpy"] if lacks else []
        if (compiles or cell.params.get("compile")) and "torch" in named and "setuptools" not in named:
            added.append("setuptools")
        return replace(cell, packages=(*cell.packages, *added))

    return (
        replace(matrix, cells=tuple(map(completed, matrix.cells)))
        if modules & {"arrays", "training", "operators", "transformer"}
        else matrix
    )


def _check_value(parameter: Parameter, value: Param, where: str) -> None:
    if parameter.choices:
        if not any(type(value) is type(choice) and value == choice for choice in parameter.choices):
            choices = ", ".join(f'"{each}"' if isinstance(each, str) else as_text(each) for each in parameter.choices)
            raise BadInput(f"{where}: {value!r} is not one of {choices}.")
    elif parameter.kind is str and isinstance(value, str) and not re.fullmatch(parameter.form[0], value):
        raise BadInput(f'{where}: {value!r} has the wrong form. Write it like "{parameter.form[1] or "TEXT"}".')
    elif type(value) is not parameter.kind or (isinstance(value, int) and value < 1):
        raise BadInput(f"{where}: {value!r} is not {'a whole number above zero' if parameter.kind is int else 'text'}.")


def needs_several_gpus(matrix: Matrix) -> bool:
    defaults = [BUILTINS[each.target].parameters.get("gpus") for each in matrix.benchmarks if each.kind == "builtin"]
    counts = [
        *(each.params.get("gpus") for each in matrix.benchmarks),
        *(cell.params.get("gpus") for cell in matrix.cells),
    ]
    return any(count not in (None, 1) for count in (*counts, *(each.default for each in defaults if each)))
