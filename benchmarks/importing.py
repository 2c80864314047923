"""The importers on other tools' real files, NumPy's own asv suite, and the cost of a large report.

FOLDER holds the third-party result files named below: nox -s importing -- [FOLDER] [--part PART]
"""

import argparse
import itertools
import json
import math
import os
import random
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

ASV = "asv/ci-linux/{}-virtualenv-py3.13-django5.1-djc-core-html-parser.json"
FIRST_RENDER = "Components vs Django.{}_render_lg_first('django')"
PASSES = {
    "caffe_output_alexnet": (42.405, 86.2657, 128.729),
    "caffe_output_overfeat": (142.054, 287.975, 430.114),
    "caffe_output_vgg_a": (222.822, 457.345, 680.247),
    "caffe_output_googlenet": (146.263, 338.261, 484.671),
    "chainer_out_alexnet": (40.734, 136.19462533, 177.92862533),
    "chainer_out_overfeat": (135.0104, 484.542720032, 620.553120032),
    "chainer_out_vgga": (251.623, 632.762717485, 885.385717485),
    "chainer_out_googlenet": (189.4594, 497.450345063, 687.909745063),
}
TOTALS = {"torch_output": (80.96, 268.52, 529.29, 470.77), "torch_output_cudnn_fp16": (71.66, 242.64, 471.85, 462.22)}
# File, benchmark (None for all), metric, and statistics of its samples.
EXPECTED = [
    (ASV.format("42bd4063"), "Other.timeraw_import_time", "time", {"mean": 0.20660263900003883}),
    (ASV.format("42bd4063"), FIRST_RENDER.format("timeraw"), "time", {"mean": 0.06341982600002893}),
    (ASV.format("5d597de4"), "Other.timeraw_import_time", "time", {"mean": 0.17627943799999457}),
    (ASV.format("5d597de4"), FIRST_RENDER.format("peakmem"), "memory", {"mean": 54743040}),
    ("pyperf/mult_list_py36.json", "[1,2]*1000", "time", {"count": 60, "mean": 3.704373e-06, "median": 3.697173e-06}),
    ("pyperf/mult_list_py38.json", "[1,2]*1000", "time", {"count": 60, "mean": 3.182870e-06, "median": 3.162649e-06}),
    ("pyperf/telco.json", None, "time", {"count": 120, "mean": 0.02253075, "median": 0.02250360}),
    ("pyperf/track_memory.json", None, "memory", {"count": 3, "mean": 7368704, "median": 7364608}),
    ("pytest-benchmark/pytest_several_units.json", "bench.py::test_fib_20", "time", {"mean": 0.003611916368852473}),
    ("pytest-benchmark/pytest_several_units.json", "bench.py::test_sleep_2", "median", {"mean": 2.005124843}),
    ("google-benchmark/googlecpp_output.json", "fib_10", "time", {"mean": 214.9898e-9}),
    ("google-benchmark/googlecpp_output.json", "fib_20", "cpu_time", {"mean": 27364.903e-9}),
    ("nvbench/test_ref.trimmed.json", "simple(Device=0)", "time", {"mean": 0.0010034715849794225}),
    ("nvbench/test_cmp.trimmed.json", "simple(Device=0)", "time", {"mean": 0.0010034006580799991}),
    *((f"nvbench/test_{side}.trimmed.json", None, "time", {"count": 92 - 38}) for side in ("ref", "cmp")),
    ("chainer-logreport/log", None, "interval", {"count": 118, "median": 7.930308}),
    ("chainer-logreport/log", None, "elapsed", {"mean": 956.8247516}),
    ("mxnet/resnet-164.head.log", None, "speed", {"count": 70, "mean": 690.6187, "median": 694.74}),
    ("mxnet/resnet-164.head.log", None, "epoch", {"mean": 72.9265}),
    *(
        (f"convnet/{file}.log", None, metric, {"mean": ms / 1000})
        for file, figures in PASSES.items()
        for metric, ms in zip(("forward", "backward", "total"), figures, strict=True)
    ),
    *(
        (f"convnet/{file}.log", name, "total", {"mean": ms / 1000})
        for file, figures in TOTALS.items()
        for name, ms in zip(("alexnet", "overfeat", "vgg_a", "googlenet"), figures, strict=True)
    ),
]
RELEASES = ("2.2.6", "2.3.0")
ONLY = r"^bench_(scalar|overrides|itemselection\.PutMask|core\.Core\.time_(array_l|ones|eye|hstack))"
COMMAND = [sys.executable, "-m", "bumpbench"]


def formats(folder):
    from bumpbench import api

    wrong = []
    for file, benchmark, metric, expected in EXPECTED:
        samples = api.load(folder / file).samples
        values = samples[(samples.metric == metric) & (samples.benchmark == (benchmark or samples.benchmark))].value
        wrong += [
            (file, metric, key)
            for key, want in expected.items()
            if not math.isclose(values.agg(key), want, rel_tol=1e-6)
        ]
    figures, files = sum(len(entry[3]) for entry in EXPECTED), len({entry[0] for entry in EXPECTED})
    print(f"{figures} figures in {files} files; wrong: {wrong or 'none'}")
    return not wrong


def asv_names(python, suite, scratch):
    """What asv's own discovery finds."""
    import asv

    subprocess.run(
        [python, Path(asv.__file__).with_name("benchmark.py"), "discover", suite, scratch / "asv.json"], check=True
    )
    return {
        entry["name"] + (f"({', '.join(values)})" if values else "")
        for entry in json.loads((scratch / "asv.json").read_text(encoding="utf-8"))
        for values in itertools.product(*entry["params"])
    }


def numpy_suite(_):
    from uv import find_uv_bin

    from bumpbench.images.backends.interface import harness_folder
    from bumpbench.images.resolve.index import download, source_archive

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        download(source_archive("numpy", RELEASES[0]).url, scratch / "source.tar.gz")
        with tarfile.open(scratch / "source.tar.gz") as archive:
            archive.extractall(
                scratch, [each for each in archive if "/benchmarks/benchmarks/" in each.name], filter="data"
            )
        suite = scratch / f"numpy-{RELEASES[0]}/benchmarks/benchmarks"
        uv, python = find_uv_bin(), scratch / "env/bin/python"
        subprocess.run([uv, "venv", "-q", "-p", sys.executable, scratch / "env"], check=True)
        packages = [f"numpy=={RELEASES[0]}", "packaging", "asv-runner"]
        subprocess.run([uv, "pip", "install", "-q", "--system-certs", "-p", python, *packages], check=True)
        theirs = asv_names(python, suite, scratch)
        with subprocess.Popen(
            [python, harness_folder() / "launch.py"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as harness:
            harness.stdin.write(json.dumps({"do": "discover", "path": str(suite)}).encode() + b"\n")
            harness.stdin.flush()
            ours = {entry["name"] for entry in json.loads(harness.stdout.readline())["benchmarks"]}
        print(f"asv discovers {len(theirs)} benchmarks; names that differ: {sorted(ours ^ theirs)[:9] or 'none'}")
        sides = [f"numpy=={release}" for release in RELEASES]
        options = ["--only", ONLY, "--with=packaging", "--backend=venv", "--threshold=25%", "--out", scratch / "out"]
        done = subprocess.run([*COMMAND, "compare", *sides, "-b", suite, *options], stdout=subprocess.DEVNULL)
        report = json.loads((scratch / "out/report.json").read_text(encoding="utf-8"))
    compared = {each["benchmark"] for each in report["comparisons"]}
    functions = {name.partition("(")[0] for name in compared}
    print(f"{len(compared)} of them compared, of {len(functions)} functions: {report['conclusion']}")
    return ours == theirs and len(compared) >= 30 and not done.returncode


def write_table(path, samples):
    """200 comparisons."""
    chance = random.Random(0)
    rows = (f"b{n % 50},12.{n // 50 % 4},{n // 200 % 2},{chance.gauss(5, 0.2):.5f},ms\n" for n in range(samples))
    with path.open("w", encoding="utf-8") as file:
        file.writelines(itertools.chain(["benchmark,cuda,libs,value,unit\n"], rows))


def write_run(path, samples):
    """The recorded run of the tests, with its rounds repeated under more names."""
    path.mkdir()
    recorded = Path(__file__).parent.parent / "tests/golden/format-1"
    (path / "run.json").write_text((recorded / "run.json").read_text(encoding="utf-8"), encoding="utf-8")
    records = [json.loads(line) for line in (recorded / "samples.jsonl").read_text(encoding="utf-8").splitlines()]
    each = sum(
        len(side["seconds"]) for record in records if record["kind"] == "round" for side in record["cells"].values()
    )
    own = [record for record in records if "benchmark" in record]
    copies = (record | {"benchmark": f"time_{n}"} for n in range(math.ceil(samples / each)) for record in own)
    ordered = itertools.chain((r for r in records[:-1] if "benchmark" not in r), copies, records[-1:])
    with (path / "samples.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in ordered)


def cost(path):
    start = time.monotonic()
    process = subprocess.Popen([*COMMAND, "report", path, "--out", f"{path}.out"], stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert not process.returncode
    return time.monotonic() - start, usage.ru_maxrss / 1000


def scale(_):
    print("| Input | 100,000 samples | 1,000,000 | Ratio |\n|---|--:|--:|--:|")
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for name, write in (("CSV", write_table), ("Run folder", write_run)):
            paths = [Path(scratch, f"{name} {samples}") for samples in (10**5, 10**6)]
            for path in paths:
                write(path, int(path.name.split()[-1]))
            small, large = (sorted(cost(path) for _ in range(3))[1] for path in paths)
            figures = " | ".join(f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, megabytes in (small, large))
            print(f"| {name} | {figures} | {large[0] / small[0]:.1f} |")
            passed &= small[0] < 3 and small[1] < 300 and large[0] <= 12 * small[0]
    return passed


def main():
    # `scale` comes first, since a child's peak memory starts from this process's.
    parts = {"scale": scale, "numpy": numpy_suite, "formats": formats}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--part", action="append", choices=parts, help="all of them by default")
    arguments = parser.parse_args()
    chosen = arguments.part or [name for name in parts if arguments.folder or name != "formats"]
    outcomes = [parts[name](arguments.folder) for name in parts if name in chosen]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
