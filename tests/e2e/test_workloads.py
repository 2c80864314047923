"""The built-in benchmarks, on the real frameworks and the real NVRTC."""

import pytest

from bumpbench.images.gpus import local_gpus


@pytest.mark.long
def test_the_three_models_train_and_agree_across_releases(online):
    online.write(
        "m.toml",
        """
        python = "3.11"
        env.OMP_NUM_THREADS = "1"
        matrix.stack = [{ chainer = "6.7.0", numpy = "1.23.5" }, { chainer = "7.8.1", numpy = "1.26.4" }]
        benchmark = [
          { use = "resnet50", params = { device = "cpu" } },
          { use = "lstm", params = { device = "cpu" } },
          { use = "mlp", params = { device = "cpu" } },
          { use = "mlp", params = { device = "gpu" }, name = "on_gpu" },
        ]
        """,
    )
    run = online("run", "m.toml", "--threshold", "200%", CUDA_VISIBLE_DEVICES="")
    assert run.status == 0, run.stdout
    assert {name: each["output"] for name, each in run.comparisons().items()} == dict.fromkeys(
        ["resnet50", "lstm", "mlp"], "same"
    )
    assert run.results()["on_gpu", "chainer-7.8.1_numpy-1.26.4"]["reason"] == "no GPU"
    assert " samples/s | " in run.markdown
    assert "This is the small model" in run.markdown
    assert run.cells["chainer-7.8.1_numpy-1.26.4"]["loaded"]["openblas"] == "0.3.23"


def test_nvrtc_compiles_without_a_gpu_and_is_asked_for_its_version(online):
    bench = online.write(
        "m.toml",
        """
        packages = ["nvidia-cuda-nvrtc-cu12==12.4.127"]
        [[benchmark]]
        use = "nvrtc_compile"
        """,
    )
    run = online("run", bench)
    assert run.status == 0, run.stdout
    assert run.cells["default"]["loaded"]["nvrtc"] == "12.4"
    assert "nvrtc" in run.cells["default"]["used"]


@pytest.mark.skipif(bool(local_gpus()), reason="this machine has a GPU")
def test_the_default_example_follows_the_hardware(tmp_path, monkeypatch):
    from bumpbench.api.inputs import default_file

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert default_file()[0] == "cpu-upgrade"
    stand_in = tmp_path / "nvidia-smi"
    stand_in.write_text("#!/bin/sh\necho '0, GPU-0000, NVIDIA H100, 580.65.06, 9.0'")
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert default_file()[0] == "torch-cuda13"
