"""The jobs of real_work.py. Each writes its files into a folder, for sides that differ or are identical."""

import json
import shutil
import statistics
import sys
import tarfile
import timeit
from dataclasses import dataclass

import suites
from engines import ROOT
from peers import output
from planted import NUMPY, write_wheel
from suites import SAME, SLOW, TWIN

from bumpbench.images.resolve.index import download, source_archive

EXAMPLES = ROOT / "matrix/examples"
# The whole command must end within the target, so its start and its report come off the budget.
START_AND_REPORT = 4
PYDANTIC, CORES = "2.12.4", ("2.41.4", "2.41.5")
# Each call goes on for a fifth of the processor time that it took.
A_FIFTH_SLOWER = """

import functools, os, time

def slowed(call):
    @functools.wraps(call)
    def slower(*arguments):
        began, result = time.process_time(), call(*arguments)
        end = time.process_time() + (0.2 * (time.process_time() - began) if os.environ["SIDE"] == "slow" else 0)
        while time.process_time() < end:
            pass
        return result
    return slower

{0} = slowed({0})
"""


@dataclass(frozen=True)
class Job:
    # The text of its matrix file. Without one, it is what `nox -s matrix` runs.
    matrix: str | None
    # The benchmarks that were made slower. None where the change is a real one, whose effect is not known.
    slowed: frozenset[str] | None = frozenset()
    # Whether it is timed from a fresh clone, with nothing built or downloaded.
    cold: bool = False
    # The peer that can measure it too, and the packages that it needs for that.
    peer: str | None = None
    packages: tuple[str, ...] = ()


def _replaced(text, old, new):
    assert old in text, f"{old} is no longer there"
    return text.replace(old, new)


def _planted(place, code, identical, slowed, seconds, threshold="2%", peer=None, packages=()):
    (place / "bench.py").write_text(code, encoding="utf-8")
    entry = 'name = "time_work"\ncommand = "python bench.py"' if peer == "hyperfine" else 'file = "bench.py"'
    matrix = f"""
        packages = {json.dumps(packages)}
        matrix.planted = {json.dumps([SAME, TWIN if identical else SLOW])}
        compare = {{ threshold = "{threshold}", budget = "{seconds - START_AND_REPORT}s" }}
        [[benchmark]]
        {entry}
        """
    return Job(matrix, frozenset(() if identical else slowed), peer=peer, packages=packages)


def _sized_work(place, seconds):
    """Sized on the script itself, over several seconds, since the machine's speed changes."""
    size = 40_000
    code = _replaced(suites.WORK.format(size=size), "import planted", "class planted: SLOW = False")
    took = statistics.median(timeit.repeat(lambda: output(sys.executable, "-Sc", code, cwd=place), number=1, repeat=9))
    return suites.WORK.format(size=round(size * seconds / took))


def command(place, identical):
    """A command of 1 s, 4% slower."""
    return _planted(place, _sized_work(place, 1.0), identical, ["time_work"], 60, peer="hyperfine")


def call(place, identical):
    """A call of 0.5 s, 4% slower."""
    return _planted(place, _sized_work(place, 0.5), identical, ["time_work"], 60)


def sleep(place, identical):
    """A command that sleeps 0.5 s, against 0.75 s."""
    return _planted(place, suites.SLEEP, identical, ["time_work"], 60, peer="hyperfine")


def pandas(place, identical):
    """40 pandas benchmarks, four of them 10% slower."""
    packages = (suites.PANDAS, NUMPY)
    return _planted(place, suites.pandas_suite(), identical, suites.SLOWED_OPERATIONS, 90, "5%", "asv", packages)


def many(place, identical):
    """500 small functions, ten of them ten times slower."""
    return _planted(place, suites.many_functions(), identical, suites.SLOWED_FUNCTIONS, 180 - START_AND_REPORT)


def matrix(place, identical):
    """`nox -s matrix` in a fresh clone, cold."""
    if not identical:
        return Job(None, None, cold=True)
    text = (EXAMPLES / "cpu-upgrade.toml").read_text(encoding="utf-8")
    text = _replaced(text, 'numpy = ["1.23.5", "1.26.4"]', 'numpy = ["1.26.4"]\nenv.SIDE = ["base", "twin"]')
    return Job(_replaced(text, 'axis = "numpy"', 'axis = "env.SIDE"'), cold=True)


def pydantic(place, identical):
    """pydantic's own benchmarks, on two releases of pydantic-core."""
    source, version = place / f"pydantic-{PYDANTIC}", f"{PYDANTIC}.post1"
    download(source_archive("pydantic", PYDANTIC).url, place / "source.tar.gz")
    with tarfile.open(place / "source.tar.gz") as archive:
        archive.extractall(place, filter="data")
    # A release accepts only one pydantic-core. This one takes any, so that nothing else differs between the sides.
    files = {str(path.relative_to(source)): path.read_bytes() for path in sorted(source.glob("pydantic/**/*.py"))}
    check = b"__pydantic_core_version__ == _COMPATIBLE_PYDANTIC_CORE_VERSION"
    files["pydantic/version.py"] = _replaced(files["pydantic/version.py"], check, b"True")
    requires = ("pydantic-core", "annotated-types", "typing-extensions", "typing-inspection")
    write_wheel(place.parent / "wheels", "pydantic", version, requires=requires, files=files)
    shutil.rmtree(source / "pydantic")
    shutil.copytree(source, place, dirs_exist_ok=True)
    shutil.rmtree(source)
    packages = [f"pydantic=={version}", "email-validator", "faker", "jsonschema", "pytest-benchmark"]
    sides = f"planted = {json.dumps([SAME, TWIN])}" if identical else f"pydantic-core = {json.dumps(CORES)}"
    text = f"""
        packages = {json.dumps([*packages, f"pydantic-core=={CORES[1]}"] if identical else packages)}
        matrix.{sides}
        compare = {{ threshold = "2%", budget = "180s" }}
        benchmark.file = "tests/benchmarks"
        """
    return Job(text, frozenset() if identical else None)


def models(place, identical, new_side="twin"):
    """The example transformers-upgrade."""
    shutil.copytree(EXAMPLES / "models", place / "models", dirs_exist_ok=True)
    text = (EXAMPLES / "transformers-upgrade.toml").read_text(encoding="utf-8")
    if not identical:
        return Job(text, None)
    text = _replaced(text, '["4.57.1", "5.0.0"]', f'["5.0.0"]\nenv.SIDE = ["base", "{new_side}"]')
    return Job(_replaced(text, "[compare]", '[compare]\naxis = "env.SIDE"'))


def slowed_models(place, identical):
    """The same on one release, with a benchmark of each file made 20% slower."""
    text = models(place, True, "twin" if identical else "slow").matrix
    slowed = {"at_import": "time_embed", "in_setup": "Writer.time_generate"}
    for file, name in slowed.items():
        with (place / f"models/{file}.py").open("a", encoding="utf-8") as code:
            code.write(A_FIFTH_SLOWER.format(name))
    return Job(text, frozenset(() if identical else (f"{file}.{name}" for file, name in slowed.items())))


JOBS = {job.__name__: job for job in (matrix, pydantic, pandas, models, slowed_models, call, command, sleep, many)}
