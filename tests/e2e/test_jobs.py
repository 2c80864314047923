"""Groups side by side: on two stand-in GPUs, and on a real Slurm."""

import json
import os
import shutil
import signal
import subprocess

import pytest
from support.cluster import PROGRAMS, cluster
from support.user import lacking
from support.waiting import marked_processes, rounds_in, wait_for

MATRIX = """
matrix.env.ROW = ["a", "b"]
matrix.motor = ["1.0.0", "2.0.0"]
compare.threshold = "60%"
slurm = { partition = "both", time = "10m", account = "lab" }
benchmark.file = "bench.py"
"""
BENCH = """
import os, time, motor
while os.path.exists(".shared/stall"):
    time.sleep(0.05)
def time_work():
    motor.work()
    return os.environ.get("CUDA_VISIBLE_DEVICES")
"""
ON_SLURM = "run", "m.toml", "--executor", "slurm"


def verdicts(run):
    return {
        (each["baseline"], each["candidate"]): each["verdict"]
        for each in run.report["comparisons"]
        if each["metric"] == "time"
    }


EXPECTED = {(f"env.ROW-{row}_motor-1.0.0", f"env.ROW-{row}_motor-2.0.0"): "slower" for row in "ab"}


@pytest.fixture
def two_gpus(user):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    listing = "\\n".join(f"{n}, GPU-000{n}, Card, 580.65.06, 9.0" for n in range(2))
    user.write("bin/nvidia-smi", f"#!/bin/sh\nprintf '{listing}\\n'").chmod(0o755)
    user.variables["PATH"] = f"{user.folder}/bin:{os.environ['PATH']}"
    user.variables.pop("CUDA_VISIBLE_DEVICES", None)


def test_jobs_end_with_the_run_and_a_run_without_rounds_starts_afresh(user, two_gpus):
    user.write("m.toml", MATRIX + f'env.MARK = "{user.folder}/mark"')
    user.write("bench.py", "import time\nopen('.shared/stalled', 'w')\ntime.sleep(500)")
    user.share()
    with user.start("run", "m.toml") as process:
        wait_for((user.folder / ".shared/stalled").exists)
        process.terminate()
        assert process.wait(60) == 3
    wait_for(lambda: not marked_processes(f"{user.folder}/mark"))
    user.write("bench.py", "raise ImportError")
    assert "1 benchmark failed" in user("run", "m.toml").stdout


@pytest.mark.core
def test_each_group_gets_a_gpu_and_cores_of_its_own(user, two_gpus):
    # Neither group gets past its import until the other is there too.
    meeting = """
        place = f"{os.environ['CUDA_VISIBLE_DEVICES']} {min(os.sched_getaffinity(0))}"
        open(f".shared/{os.environ['ROW']}.seen", "w").write(place)
        while not (os.path.exists(".shared/a.seen") and os.path.exists(".shared/b.seen")):
            time.sleep(0.05)
        """
    user.share()
    user.write("bench.py", BENCH + meeting.replace("\n        ", "\n"))
    run = user("run", user.write("m.toml", MATRIX))
    assert (run.status, verdicts(run)) == (0, EXPECTED), run.stderr
    assert [(each["nodes"], each["output"]) for each in run.report["comparisons"][:2]] == [
        (["GPU 0"], "same"),
        (["GPU 1"], "same"),
    ]
    places = [(user.folder / f".shared/{row}.seen").read_text().split() for row in "ab"]
    assert all(one != other for one, other in zip(*places, strict=True))


@pytest.fixture(scope="module")
def slurm():
    if os.getuid() or not all(map(shutil.which, PROGRAMS)):
        lacking("no Slurm; as root, install slurmctld, slurmd, slurm-client and munge")
    with cluster() as variables:
        yield variables


@pytest.fixture
def submitter(user, slurm):
    def command(*words):
        return subprocess.run(words, env=user.variables, capture_output=True, text=True, check=True).stdout.split()

    user.variables |= slurm
    user.write("m.toml", MATRIX)
    user.write("bench.py", BENCH)
    user.share()
    user.slurm = command
    return user


@pytest.mark.slurm
def test_a_cluster_run_is_the_local_one_although_a_job_is_killed(submitter):
    local = submitter("run", "m.toml", out="local")
    with submitter.start(*ON_SLURM) as process:
        wait_for(lambda: rounds_in(submitter.folder / "out"))
        submitter.write(".shared/stall", "")
        victim = submitter.slurm("squeue", "-hr", "--states=R", "-o", "%i")[0]
        before = {path: path.read_text() for path in submitter.folder.glob("out/samples/*.jsonl")}
        submitter.slurm("scancel", "--signal=KILL", victim)
        wait_for(lambda: victim not in submitter.slurm("squeue", "-hr", "-o", "%i"))
        (submitter.folder / ".shared/stall").unlink()
    run = submitter("report", "out")
    assert (process.returncode, run.status, len(before)) == (0, 0, 2)
    assert run.report["cells"] == local.report["cells"]
    assert verdicts(run) == verdicts(local) == EXPECTED
    assert all(path.read_text().startswith(text) for path, text in before.items())
    assert victim not in json.loads((run.folder / "slurm/jobs.json").read_text()).values()
    assert {node for each in run.report["comparisons"] for node in each["nodes"]} == {"one", "two"}
    assert "Measured on one" in run.markdown


@pytest.mark.slurm
def test_a_detached_run_survives_a_requeue_and_is_collected_later(submitter):
    submitter.write(".shared/stall", "")
    assert "To collect them" in submitter(*ON_SLURM, "--detach").stdout
    wait_for(lambda: len(list(submitter.folder.glob("out/samples/*.jsonl"))) == 2)
    jobs = (submitter.folder / "out/slurm/jobs.json").read_text()
    requeued = next(iter(json.loads(jobs).values()))
    submitter.slurm("scontrol", "requeue", requeued)  # which is what pre-emption does
    wait_for(lambda: submitter.slurm("squeue", "-h", "-j", requeued, "-o", "%t") == ["PD"])
    # It would wait two minutes. Within the second in which its credential was revoked, Slurm would kill it for good.
    submitter.slurm("scontrol", "update", f"job={requeued}", "StartTime=now+3")
    assert submitter("report", "out").report["interrupted"]
    (submitter.folder / ".shared/stall").unlink()
    wait_for(lambda: not submitter.slurm("squeue", "-h"))
    assert not submitter("report", "out").report["interrupted"]
    run = submitter(*ON_SLURM)
    assert (run.status, verdicts(run), (run.folder / "slurm/jobs.json").read_text()) == (0, EXPECTED, jobs)


@pytest.mark.slurm
def test_jobs_submitted_from_an_allocation_do_not_inherit_it(submitter):
    submitter.write("bench.py", "import os\ndef time_look():\n    assert 'SLURM_MEM_PER_GPU' not in os.environ")
    submitter.write("m.toml", 'benchmark.file = "bench.py"\n[slurm]\npartition = "both"\noptions.exclusive = false')
    run = submitter(*ON_SLURM, SLURM_JOB_ID="999", SLURM_MEM_PER_GPU="9000", SLURM_NTASKS="64")
    assert run.status == 0, run.stdout + run.stderr


@pytest.mark.slurm
def test_neither_a_given_variable_nor_a_urls_password_reaches_a_file(submitter):
    submitter.write("bench.py", "import os\ndef time_look():\n    raise ValueError(os.environ['GH_PAT'])")
    unused = "packages = [\"gear @ https://me:hunter2@example.org/gear.zip ; os_name == 'nt'\"]\n"
    submitter.write("m.toml", unused + 'benchmark.file = "bench.py"\n[slurm]\npartition = "both"')
    run = submitter(*ON_SLURM, "--env", "GH_PAT=hunter2")
    assert "ValueError: ${GH_PAT}" in run.stdout
    assert [path for path in run.folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []


@pytest.mark.slurm
def test_cancelling_the_run_cancels_its_jobs(submitter):
    submitter.write(".shared/stall", "")
    with submitter.start(*ON_SLURM) as process:
        wait_for(lambda: list(submitter.folder.glob("out/samples/*.jsonl")))
        process.send_signal(signal.SIGINT)
    assert process.returncode == 3
    wait_for(lambda: not submitter.slurm("squeue", "-h"))
    with submitter.start(*ON_SLURM) as process:
        wait_for(lambda: submitter.slurm("squeue", "-hr", "-o", "%t") == ["R", "R"])
        assert submitter("cancel", "out").stdout.startswith("Cancelled 2")
        assert process.wait(100) == 3
    wait_for(lambda: not submitter.slurm("squeue", "-h"))
    refused = submitter("run", submitter.write("n.toml", MATRIX.replace("both", "none")), *ON_SLURM[2:], out="other")
    assert (refused.status, "invalid partition" in refused.stderr) == (2, True)


@pytest.mark.slurm
def test_apptainer_images_run_on_nodes_that_have_no_engine(submitter, engine):
    if not shutil.which("apptainer"):
        lacking("no apptainer")
    submitter.backend = "apptainer"
    assert submitter("build", "m.toml").status == 0
    submitter.write("m.toml", MATRIX.replace('account = "lab"', 'options.export = "ALL,DOCKER_HOST=unix:///none"'))
    run = submitter(*ON_SLURM)
    assert (run.status, verdicts(run)) == (0, EXPECTED), run.stdout
    assert all(cell["environment"].endswith(".sif") for cell in run.cells.values())
