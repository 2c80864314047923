"""A real Slurm of two nodes on loopback, each with a core of its own."""

import contextlib
import os
import socket
import subprocess
import tempfile
from pathlib import Path

from support.waiting import wait_for

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
NODES = ("one", "two")
SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillWait=5
StateSaveLocation={folder}
SlurmctldPidFile={folder}/controller.pid
SlurmctldLogFile={folder}/controller.log
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
SlurmdLogFile={folder}/%n.log
NodeName=one NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=1
NodeName=two NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=1
PartitionName=both Nodes=one,two Default=YES
PartitionName=single Nodes=one
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def cluster():
    """Yields the variables that point Slurm's commands at it."""
    with tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp") as name, contextlib.ExitStack() as running:
        folder = Path(name)
        folder.chmod(0o755)
        ports, variables = [free_port() for _ in range(3)], {"SLURM_CONF": f"{folder}/slurm.conf"}
        (folder / "slurm.conf").write_text(
            SETTINGS.format(folder=folder, host=socket.gethostname().split(".")[0], ports=ports)
        )
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "key").chmod(0o400)

        def start(*command):
            quiet = subprocess.DEVNULL
            process = running.enter_context(
                subprocess.Popen(command, env=os.environ | variables, stdout=quiet, stderr=quiet)
            )
            running.callback(process.terminate)

        def said(*command):
            return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True).stdout

        files = {"key-file": "key", "socket": "munge.socket", "pid-file": "munge.pid", "seed-file": "seed"}
        start("munged", "--foreground", "--force", *(f"--{key}={folder / file}" for key, file in files.items()))
        wait_for((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        cores = sorted(os.sched_getaffinity(0))
        for node, core in zip(NODES, (cores[0], cores[-1]), strict=True):
            start("taskset", "-c", str(core), "slurmd", "-D", "-N", node)
        wait_for(lambda: said("sinfo", "-hN", "-p", "both", "-o", "%t").split() == ["idle"] * 2)
        try:
            yield variables
        finally:
            said("scancel", "--user=root")
            wait_for(lambda: not said("squeue", "-h"))
