"""`list`: the built-in benchmarks and the shipped examples."""

from bumpbench.harness.workloads import BUILTINS, Parameter
from bumpbench.matrix.loader import examples, load
from bumpbench.matrix.schema import as_text

from .display import print_table


def _values(parameter: Parameter) -> str:
    values = "|".join(map(as_text, parameter.choices)) or ("N" if parameter.kind is int else "TEXT")
    return values if parameter.default is None else f"{values} ({as_text(parameter.default)})"


def print_catalogue() -> None:
    rows = [
        [name, builtin.summary, ", ".join(f"{key}={_values(each)}" for key, each in builtin.parameters.items())]
        for name, builtin in BUILTINS.items()
    ]
    print_table(["built-in", "measures", "parameters (default)"], rows)
    print()
    rows = [
        [name, load(path).title, path.read_text().splitlines()[0].removeprefix("# Needs: ")]
        for name, path in examples().items()
    ]
    print_table(["example", "title", "needs"], rows)
