"""conda environments from conda-forge, and a pixi.lock that pixi writes."""

import shutil
import subprocess

import pytest
from support.own_images import branch_off
from support.user import lacking

pytestmark = pytest.mark.environments
ENVIRONMENT = """
    channels: [conda-forge]
    dependencies:
      - python=3.11
      - numpy=2.2
      - libopenblas=0.3.30=*{}*
      - pip:
          - opt-einsum==3.3.0
    variables:
      ANSWER: 42
    """
BENCH = """
    import ctypes, os, time, numpy, opt_einsum
    blas = ctypes.CDLL(os.environ["CONDA_PREFIX"] + "/lib/libopenblas.so.0")
    IS_SLOW = blas.openblas_get_parallel() == 1  # pthreads
    def time_product():
        time.sleep(0.02 if IS_SLOW else 0.002)
        assert numpy.__file__.startswith(os.environ["CONDA_PREFIX"]) and os.environ["ANSWER"] == "42"
        return opt_einsum.contract("ij,jk", numpy.eye(9), numpy.eye(9))
    """


def test_another_build_of_one_version_is_a_change_and_pip_leaves_condas_packages_alone(anywhere, online):
    online.backend = anywhere.backend
    online.write("bench.py", BENCH)
    online.write("environment.yml", ENVIRONMENT.format("openmp"))
    branch_off(online)
    online.write("environment.yml", ENVIRONMENT.format("pthreads"))
    run = online("pr", "--base", "main", "-b", "bench.py", "--threshold=60%", "--check")
    assert run.status == 1, run.stdout + run.stderr
    assert [each["packages"] for each in run.records("blame")[-1]["culprits"]] == [["libopenblas (conda)"]]
    assert any(pin.startswith("libopenblas=0.3.30=openmp") for pin in run.records("blame")[-1]["fix"]["pins"])
    old, new = (run.cells[side]["packages"] for side in ("old", "new"))
    assert old["libopenblas (conda)"].startswith("0.3.30 openmp")
    assert new["libopenblas (conda)"].startswith("0.3.30 pthreads")
    assert [name for name in new if "(conda)" not in name] == ["opt-einsum"]


def test_the_pip_part_may_name_an_extra_index(online, url):
    text = "dependencies:\n  - python=3.11\n  - pip:\n      - --extra-index-url {}\n      - toytorch==2.4.0"
    online.write("bench.py", "import toytorch\ndef time_nothing(): pass")
    online.write("environment.yml", text.format(url("cpu")))
    branch_off(online)
    online.write("environment.yml", text.format(url("cu121")))
    run = online("pr", "--base", "main", "-b", "bench.py", "--threshold=300%")
    assert run.status == 0, run.stdout + run.stderr
    assert [cell["loaded"]["toytorch"] for cell in run.cells.values()] == ["2.4.0+cpu", "2.4.0+cu121"]


def test_an_axis_of_match_specs_and_a_misspelt_package(online):
    online.write("bench.py", "import six\ndef time_nothing(): pass")
    online.write("m.toml", 'conda = ["six"]\nmatrix.conda.six = ["1.16", ">=1.17,<1.18"]\nbenchmark.file = "bench.py"')
    run = online("run", "m.toml", "--threshold=300%")
    assert [cell["loaded"]["six"] for cell in run.cells.values()] == ["1.16.0", "1.17.0"], run.stdout
    online.write("m.toml", 'conda = ["scikit-laern"]')
    refused = online("build", "m.toml")
    assert (refused.status, "no channel has scikit-laern" in refused.stderr) == (2, True), refused.stderr


def test_a_bump_in_a_pixi_lock(online):
    if not shutil.which("pixi"):
        lacking("no pixi")

    def lock(six):
        workspace = '[workspace]\nchannels = ["conda-forge"]\nplatforms = ["linux-64"]\nconda-pypi-map = {}\n'
        packages = (
            f'[dependencies]\npython = "3.11.*"\nsix = "{six}.*"\n[pypi-dependencies]\npython-dateutil = "==2.9.0"'
        )
        online.write("pixi.toml", workspace + packages)
        variables = online.variables | {"PIXI_CACHE_DIR": online.variables["BUMPBENCH_CACHE"] + "/pixi"}
        done = subprocess.run(["pixi", "lock"], cwd=online.folder, env=variables, capture_output=True, text=True)
        assert not done.returncode, done.stderr

    online.write("bench.py", "import dateutil.parser\ndef time_nothing(): pass")
    lock("1.16")
    branch_off(online)
    lock("1.17")
    run = online("pr", "--base", "main", "-b", "bench.py", "--threshold=300%")
    assert [cell["loaded"]["six"] for cell in run.cells.values()] == ["1.16.0", "1.17.0"], run.stdout + run.stderr
    assert run.cells["new"]["packages"]["python-dateutil"].startswith("2.9.0")
