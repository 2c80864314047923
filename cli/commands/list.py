"""`bumpbench list`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bumpbench.harness.workloads import Parameter

MEANINGS = {
    "batch_size": "for each GPU; the published one by default",
    "cudnn": "by default on wherever there is a GPU",
    "size": "by default full on a GPU and small on a CPU",
    "workspace": "MiB that cuDNN may use; the framework's own limit by default",
    "autocast": "float32 weights, with the arithmetic in dtype",
    "compile": "torch.compile; the compiling counts as the first call",
    "kibibytes": "the message's size, in place of mebibytes",
    "shape": "like 32x650x2600",
    "arch": "like compute_75",
}


def command() -> None:
    """Show the built-in benchmarks and the examples."""
    from bumpbench.display import print_table
    from bumpbench.harness.workloads import BUILTINS
    from bumpbench.matrix.loader import examples, load

    rows = [[name, builtin.summary, ", ".join(builtin.parameters)] for name, builtin in BUILTINS.items()]
    print_table(["built-in", "measures", "parameters"], rows)
    print()
    kinds = {(key, _values(each)): None for builtin in BUILTINS.values() for key, each in builtin.parameters.items()}
    rows = [[key, values, MEANINGS.get(key, "")] for key, values in sorted(kinds, key=lambda kind: kind[0])]
    print_table(["parameter", "values (default)", ""], rows)
    print()
    rows = [
        [name, load(path).title, path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# Needs: ")]
        for name, path in examples().items()
    ]
    print_table(["example", "title", "needs"], rows)


def _values(parameter: "Parameter") -> str:
    from bumpbench.matrix.schema import as_text

    values = "|".join(map(as_text, parameter.choices)) or ("N" if parameter.kind is int else "TEXT")
    return values if parameter.default is None else f"{values} ({as_text(parameter.default)})"
