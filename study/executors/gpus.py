"""Running jobs side by side on this machine's GPUs."""

import math
import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace

from bumpbench.images.gpus import Gpu

from .jobs import Job

CANCEL_SECONDS = 2
# A lane reads its job from standard input, and ends when that closes: also when we are killed.
LANE = """
import os, pickle, signal, sys, threading
job, cores = pickle.load(sys.stdin.buffer)
os.sched_setaffinity(0, cores)
threading.Thread(target=lambda: (os.read(0, 1), os.kill(os.getpid(), signal.SIGTERM)), daemon=True).start()
job()
"""


class Lanes:
    """One job at a time on each GPU, with an equal share of the cores."""

    longest_pause = 0.1

    def __init__(self, gpus: Sequence[Gpu], groups: int) -> None:
        cores = sorted(os.sched_getaffinity(0))
        count = min(len(gpus), len(cores), groups)
        size = len(cores) // count
        self.lanes = [(gpus[n], cores[n * size : (n + 1) * size]) for n in range(count)]
        self.budget_share = 1 / math.ceil(groups / count)
        self.running: dict[int, tuple[str, subprocess.Popen[bytes]]] = {}

    def start(self, jobs: Sequence[Job]) -> list[Job]:
        free = [lane for lane in range(len(self.lanes)) if lane not in self.running]
        for lane, job in zip(free, jobs, strict=False):
            (gpu, cores), matrix = self.lanes[lane], job.request.matrix
            budget = matrix.budget and matrix.budget * self.budget_share
            matrix = replace(matrix, budget=budget, access=replace(matrix.access, gpus=(gpu.address,)))
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", LANE], stdin=subprocess.PIPE, bufsize=0, start_new_session=True
            )
            self.running[lane] = job.name, process
            pickle.dump((replace(job, request=replace(job.request, matrix=matrix)), cores), process.stdin)  # type: ignore[arg-type]
        return list(jobs[: len(free)])

    def alive(self) -> set[str]:
        for lane in [lane for lane, (_, process) in self.running.items() if process.poll() is not None]:
            self.running.pop(lane)[1].communicate()
        return {name for name, _ in self.running.values()}

    def cancel(self) -> None:
        for _, process in self.running.values():
            process.terminate()
        for _, process in self.running.values():
            try:
                process.wait(CANCEL_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
        self.alive()
