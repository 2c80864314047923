"""From a command's options to a checked matrix."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bumpbench.harness.workloads import BUILTINS
from bumpbench.matrix.cells import at
from bumpbench.matrix.conda import with_channel_note
from bumpbench.matrix.cuda.check import check_matrix, with_torch_stack
from bumpbench.matrix.cuda.stack import check_has_cuda
from bumpbench.matrix.dockerfiles import with_build_options
from bumpbench.matrix.errors import BadInput, suggest
from bumpbench.matrix.loader import command_benchmark, examples, file_benchmark
from bumpbench.matrix.model import RUNNING_PYTHON, Benchmark, Cell, Matrix
from bumpbench.matrix.requirements import Wanted
from bumpbench.matrix.selection import OWN_FILE, extra_packages, unchecked_matrix
from bumpbench.matrix.sides import two_sides
from bumpbench.matrix.text import missing, parse_duration
from bumpbench.matrix.thresholds import parse_accepted, parse_thresholds
from bumpbench.matrix.variables import give
from bumpbench.options import BenchmarkOptions, MeasureOptions, ReportOptions
from bumpbench.pulls.dependencies import read_file
from bumpbench.pulls.formats.locks import is_universal
from bumpbench.pulls.formats.pixi_lock import PixiLock
from bumpbench.pulls.pythons import allowed_python
from bumpbench.pulls.tools import Tools

from .catalogue import check_benchmarks, with_numpy
from .pytest_entries import named_tests, with_defaults_for_tests, with_pytest

CPU_EXAMPLE = "cpu-upgrade"
# Without a file, the first of these that fits the card and the driver is run.
GPU_EXAMPLES = ("torch-cuda13", "torch-cuda12", "cuda-upgrade", "cuda11-upgrade")

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "Pipfile.lock")


def default_file(doing: str = "running") -> tuple[str, str]:
    """The matrix to run when none is named, and why."""
    from bumpbench.images.gpus import for_machine, selected_gpus

    if Path(OWN_FILE).is_file():
        return OWN_FILE, f"No file was named, so {doing} {OWN_FILE} from this folder."
    gpus = selected_gpus(None)
    if not gpus:
        return (
            CPU_EXAMPLE,
            f"No file was named and this machine has no NVIDIA GPU, so {doing} the example {CPU_EXAMPLE}.",
        )
    opening = f"No file was named and this machine has a GPU ({gpus[0].name}, driver {gpus[0].driver})"
    for name in GPU_EXAMPLES:
        cells = for_machine(read_matrix(str(examples()[name]), None, None, None), gpus).cells
        if sum(cell.status == "ok" for cell in cells) >= 2:
            return name, f"{opening}, so {doing} the example {name}."
    return CPU_EXAMPLE, f"{opening}, but no example's CUDA runs on it, so {doing} the example {CPU_EXAMPLE}."


def read_matrix(
    file: str, python: str | None, packages: Sequence[str] | None, image: str | None, instead: Sequence[Benchmark] = ()
) -> Matrix:
    """`instead` takes the place of the file's benchmarks."""
    matrix = unchecked_matrix(file, python, packages, image)
    return checked(replace(matrix, benchmarks=tuple(instead) or matrix.benchmarks))


def read_benchmarks(subject: BenchmarkOptions, required: bool = True) -> list[Benchmark]:
    benchmarks = [named_benchmark(name) for name in dict.fromkeys(subject.bench or ())]
    benchmarks += named_tests(subject)
    if subject.command:
        benchmarks.append(_command(subject.command, subject))
    elif subject.metric or subject.reader or subject.source or subject.output:
        raise BadInput("--metric, --reader, --source and --output are for a command. Add one at the end: -- COMMAND")
    if required and not benchmarks:
        raise BadInput(
            "there is nothing to measure. Give -b with a Python file, a folder or a built-in, "
            "--tests with a folder of tests, or -- COMMAND."
        )
    return benchmarks


def _command(words: Sequence[str], subject: BenchmarkOptions) -> Benchmark:
    metrics = {}
    for written in subject.metric or ():
        found = re.fullmatch(r"(\w+)\[(.+?)(?:, *(higher|lower))?\]=(.+)", written)
        if not found:
            raise BadInput(
                f"--metric: '{written}' is not NAME[UNIT]=REGEX. Write it like 'speed[samples/s]=Speed: (\\S+)'."
            )
        metrics[found[1]] = {"unit": found[2], "better": found[3], "regex": found[4]}
    keys = {"metrics": metrics, "reader": subject.reader, "source": subject.source, "output": subject.output}
    # One word is a line for the shell, and several are a program with its arguments.
    return command_benchmark(keys | {"command": words[0] if len(words) == 1 else shlex.join(words)}, Path.cwd())


def read_sides(old: str, new: str, subject: BenchmarkOptions, given: MeasureOptions) -> Matrix:
    benchmarks = read_benchmarks(subject)
    packages = extra_packages(given.packages)
    files = (Path(side.strip()) for side in (new, old) if len(side) < 4096)
    projects = [path.absolute().parent for path in files if path.name in PROJECT_FILES or is_universal(path)]
    python = given.python or (allowed_python(RUNNING_PYTHON, projects) if projects else None)
    return checked(two_sides(old, new, benchmarks, python, packages, given.image, _project_file))


def project_tools() -> Tools:
    from bumpbench.images.tools import project_tool

    return Tools(project_tool)


def _project_file(text: str) -> str | Wanted:
    """Read a side that names a pyproject.toml or a lock file. Any other text is returned as it is."""
    path = Path(text.strip())
    known = len(text) < 4096 and (path.name in PROJECT_FILES or is_universal(path) or _is_conda(path))
    return read_file(path.absolute(), project_tools()) if known else text


def _is_conda(path: Path) -> bool:
    if path.suffix not in (".yml", ".yaml"):
        return PixiLock().can_read(path)
    if not read_file(path.absolute(), project_tools()).conda:
        raise BadInput(f"{path} lists no `dependencies`, so it is not a conda environment.")
    return True


def checked(matrix: Matrix) -> Matrix:
    """Refuse what is wrong in the matrix, and mark the cells whose CUDA stack cannot work."""
    check_benchmarks(matrix)
    matrix = with_channel_note(matrix)
    matrix = replace(matrix, cells=tuple(map(with_torch_stack, matrix.cells)))
    with at(matrix.origin):
        for cell in matrix.cells:
            check_has_cuda(cell)
        return check_matrix(with_pytest(with_numpy(matrix)))


def named_benchmark(name: str) -> Benchmark:
    path = Path(name)
    if name in BUILTINS and not path.is_file():
        return Benchmark("builtin", name, name)
    if path.exists():
        return file_benchmark(path.resolve())
    if path.suffix or "/" in name:
        raise BadInput(f"-b: {missing(path)}")
    raise BadInput(f"-b: '{name}' is neither a file nor a built-in. {suggest(name, BUILTINS)}")


def read_gate(given: ReportOptions) -> tuple[float | None, dict[str, float], dict[str, float]]:
    """The threshold, those of single benchmarks, and the accepted slowdowns."""
    if given.template:
        from bumpbench.reports.markdown import own_template

        own_template(given.template)  # so that a fault in it is found before anything is measured
    with at("--accept"):
        accept = parse_accepted(given.accept or ())
    with at("--threshold"):
        return *parse_thresholds(given.threshold or ()), accept


def given_variables(given: MeasureOptions) -> dict[str, str]:
    """Those of --env. From now on, builds and a project's tools get them too."""
    variables = {}
    for written in given.env or ():
        name, has_value, value = written.partition("=")
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise BadInput("--env: write it as NAME or NAME=VALUE, once for each variable.")
        if not has_value and name not in os.environ:
            raise BadInput(f"--env: {name} is not set. Set it, or write --env {name}=VALUE.")
        variables[name] = value if has_value else os.environ[name]
        give(name, variables[name])
    return variables


def _with_env(cell: Cell, variables: Mapping[str, str]) -> dict[str, str]:
    """They overrule the matrix file's, but not an axis, whose label would then be false."""
    labels = " ".join([*cell.axes, *cell.axes.values()])
    own = {name: value for name, value in cell.env.items() if re.search(rf"\b{re.escape(name)}\b", labels)}
    return {**cell.env, **variables, **own}


def with_rules(matrix: Matrix, given: MeasureOptions) -> Matrix:
    """The matrix with the thresholds, budget and tolerance of the options, which override the file's."""
    threshold, thresholds, accept = read_gate(given)
    matrix = with_build_options(matrix, given.target, given.build_arg or (), given.context)
    matrix = with_defaults_for_tests(matrix, has_threshold=bool(threshold) or matrix.has_threshold)
    with at("--budget"):
        budget = matrix.budget if given.budget is None else parse_duration(given.budget)
    if variables := given_variables(given):
        matrix = replace(matrix, cells=tuple(replace(cell, env=_with_env(cell, variables)) for cell in matrix.cells))
    if given.setup:
        once = given.setup == "once"
        entries = (replace(each, setup_once=once and each.is_apart) for each in matrix.benchmarks)
        matrix = replace(matrix, benchmarks=tuple(entries))
    return replace(
        matrix,
        threshold=threshold or matrix.threshold,
        thresholds={**matrix.thresholds, **thresholds},
        accept={**matrix.accept, **accept},
        budget=budget,
        basis=given.basis_over(matrix.basis),
        tolerance=matrix.tolerance if given.tolerance is None else given.tolerance,
    )


def check_installs(given: MeasureOptions, command: str) -> None:
    if given.backend == "current":
        raise BadInput(f"--backend current installs nothing, and {command} must. Use venv or docker.")
