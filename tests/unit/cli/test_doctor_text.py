"""What `doctor` says about a machine."""

from dataclasses import replace
from pathlib import Path

from bumpbench.api.machine import Disk, Engine, Facts, NoEngine
from bumpbench.commands.doctor import describe_facts, describe_noise
from bumpbench.study.measure.noise import Noise

BARE = Facts("Xeon", 2, 8, (), None, NoEngine("no engine answers"), Disk(Path("/cache"), 12 * 10**9), has_conda=False)


def test_a_bare_machine_is_told_what_it_lacks_and_what_follows():
    assert dict(describe_facts(BARE)) == {
        "CPU": "Xeon, 2 cores, 8 GiB",
        "GPU": "none",
        "Driver": "none; GPU benchmarks will be skipped",
        "Engine": "no engine answers; runs will use virtualenvs",
        "Disk": "12 GB free in /cache",
        "conda-forge": "needs the `conda` extra, for CUDA before 11.8",
    }


def test_an_engine_is_described_with_its_base_image_and_its_disk():
    engine = Engine("27.1", ("nvidia", "runc"), "bumpbench-base:latest", Disk(Path("/images"), 3 * 10**9))
    facts = dict(describe_facts(replace(BARE, engine=engine)))
    assert facts["Engine"] == "Docker 27.1, runtimes: nvidia, runc"
    assert (facts["Base image"], facts["Image disk"]) == ("bumpbench-base:latest", "3 GB free in /images")


def test_a_remote_engine_without_a_base_image():
    facts = dict(describe_facts(replace(BARE, engine=Engine("27.1", ("runc",), None, None))))
    assert "bumpbench base-image" in facts["Base image"]
    assert "Image disk" not in facts


def test_noise_is_a_figure_only_with_enough_rounds():
    assert describe_noise(Noise(40, 0.0123)).startswith("a change of 1.2% in a minute (from 40 rounds")
    assert describe_noise(Noise(2, None)) == "unknown: only 2 rounds fitted. Give a larger --budget"
