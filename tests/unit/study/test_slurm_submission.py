"""What goes into a Slurm job."""

import os

from bumpbench.matrix.model import Slurm
from bumpbench.study.executors.slurm import outside_allocation, sbatch_options


def test_a_false_option_is_left_out():
    assert sbatch_options(Slurm(options={"exclusive": False, "requeue": True, "nice": 0})) == {
        "requeue": True,
        "nice": 0,
    }


def test_only_the_variables_of_an_allocation_are_hidden(monkeypatch):
    given = {"SLURM_JOB_ID": "7", "SLURM_MEM_PER_CPU": "9", "SLURM_CONF": "/a", "SBATCH_ACCOUNT": "lab"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    with outside_allocation():
        assert given.keys() & os.environ.keys() == {"SLURM_CONF", "SBATCH_ACCOUNT"}
    assert given.items() <= os.environ.items()
