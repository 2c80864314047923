"""The built-in models in the real frameworks, and the harness's names in the real CuPy. `nox -s frameworks`"""

import json
import os
import subprocess
from pathlib import Path

import numpy
import pytest
from support import TESTS
from support.user import User

from bumpbench.harness.models.layers import parameter_count
from bumpbench.harness.workloads import MODELS
from bumpbench.harness.workloads.networks import NETWORKS

pytestmark = pytest.mark.frameworks

IN_CELL = TESTS / "in_cell"
FRAMEWORKS = {
    "chainer 7": '{ chainer = "7.8.1" }',
    "chainer 2": '{ chainer = "2.0.0b1", python = "3.6" }',
    "torch": '{ torch = "2.13.0" }',
    "mxnet": '{ mxnet = "1.9.1" }',
    "jax": '{ jax = "0.6.2" }',
}
MATRIX = f"""
python = "3.11"
matrix.framework = [{", ".join(FRAMEWORKS.values())}]
benchmark = [{{ use = "mlp", params = {{ device = "cpu" }} }}]
"""


def built(user, matrix):
    """The folder of each cell's environment."""
    done = user("build", user.write("m.toml", matrix))
    assert done.status == 0, done.stdout
    return [Path(line.split()[-1]) for line in done.stdout.splitlines() if " ok " in line]


@pytest.fixture(scope="module")
def trainer(tmp_path_factory, cache):
    return User(tmp_path_factory.mktemp("frameworks"), {**os.environ, "BUMPBENCH_CACHE": str(cache)})


@pytest.fixture(scope="module")
def trained(trainer):
    found = {}
    for name, folder in zip(FRAMEWORKS, built(trainer, MATRIX), strict=True):
        subprocess.run([folder / "bin/python", IN_CELL / "train.py", trainer.folder / "found.npz"], check=True)
        with numpy.load(trainer.folder / "found.npz") as arrays:
            found[name] = dict(arrays)
    return found


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize("model", MODELS)
def test_frameworks_agree_on_loss_and_gradients_and_the_loss_falls(trained, model, framework):
    reference = trained["chainer 7" if framework == "torch" else "torch"]
    losses, gradients = (trained[framework][f"{model}.{kind}"] for kind in ("losses", "gradients"))
    assert losses[-1] < losses[0]
    # The second loss shows that the update is the same too.
    assert losses[:2] == pytest.approx(reference[f"{model}.losses"][:2], rel=1e-3)
    assert gradients.size == parameter_count(NETWORKS[model](True))
    assert numpy.linalg.norm(gradients - reference[f"{model}.gradients"]) < 1e-3 * numpy.linalg.norm(gradients)


def test_one_run_compares_the_frameworks(trainer, trained):
    run = trainer("run", "m.toml", "--threshold=10000%")
    assert run.status == 0, run.stdout
    for metric in ("time", "forward", "backward"):
        outputs = [each["output"] for each in run.report["comparisons"] if each["metric"] == metric]
        assert outputs == ["same" if metric == "time" else "unchecked"] * 4
    assert "framework is chainer, then mxnet" in run.markdown


@pytest.mark.parametrize(("cupy", "has_cudnn"), [("13.6.0", True), ("14.0.0", False)])
def test_every_name_that_the_harness_uses_is_in_cupy(online, cupy, has_cudnn):
    libraries = ["nvidia-nccl-cu12==2.21.5", *["nvidia-cudnn-cu12==8.9.7.29"] * has_cudnn]
    (folder,) = built(online, f'python = "3.11"\npackages = {[f"cupy-cuda12x=={cupy}", *libraries]}')
    variables = {"LD_LIBRARY_PATH": ":".join(map(str, folder.glob("lib/*/site-packages/nvidia/*/lib")))}
    command = [folder / "bin/python", IN_CELL / "cupy_names.py"]
    outcomes = json.loads(subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=True).stdout)
    assert {"communicator.allReduce", "cudnn.convolution_forward", "xp.fft.fft", "begin.record"} <= outcomes.keys()
    absent = {name for name, found in outcomes.items() if not found}
    assert absent == {name for name in outcomes if name.startswith("cudnn.") and not has_cudnn}
