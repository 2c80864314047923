"""perf, for what py-spy cannot see: the threads and processes that run no Python, such as a BLAS or XLA pool."""

import os
import re
import shutil
import subprocess
from typing import Dict, List

from . import frames
from .frames import Raw
from .interface import Profiler, Recording, Unavailable

SAMPLES_A_SECOND = 499
FRAME = re.compile(r"^\s+[0-9a-f]+ (.*) \((.*)\)$", re.M)


class NativeThreads(Profiler):
    follows_commands = True

    def start(self) -> None:
        if not shutil.which("perf"):
            raise Unavailable("it is not on the PATH")
        self.path = os.path.join(self.folder, "perf.data")
        command = ["perf", "record", "--quiet", "--no-buildid", "--event=cpu-clock:u", "-g", "--output", self.path]
        # perf records for as long as this command runs, which is until its input is closed.
        command += ["--freq", str(SAMPLES_A_SECOND), "--pid", str(os.getpid()), "--", "sh", "-c", "echo; read line"]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        assert self.process.stdout
        if not self.process.stdout.readline():
            self.process.communicate()
            raise Unavailable("it is not permitted here; see kernel.perf_event_paranoid")

    def stop(self, seconds: float) -> Recording:
        self.process.communicate(b"\n")
        command = ["perf", "script", "--input", self.path, "--fields", "tid,ip,sym,dso", "--no-inline"]
        text = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL).stdout
        threads: Dict[str, List[List[Raw]]] = {}
        for sample in filter(str.strip, text.decode(errors="replace").split("\n\n")):
            stack = [(file, 0, name) for name, file in reversed(FRAME.findall(sample)) if file.startswith("/")]
            threads.setdefault(sample.split()[0], []).append(stack)
        threads.pop(str(os.getpid()), None)
        native = [
            stack
            for stacks in threads.values()
            if not any(re.search(r"/(lib)?python[\d.]*t?(\.so[.\d]*)?$", raw[0]) for each in stacks for raw in each)
            for stack in stacks
        ]
        return dict(frames.recording((stack, 1 / SAMPLES_A_SECOND) for stack in native), samples=len(native))
