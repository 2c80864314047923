"""The mount namespace in which the cells of a large project run. harness/user/overlays.py says why."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence

from .interface import harness_folder


class Namespace:
    def __init__(self, scratch: str, folders: Sequence[str]) -> None:
        self.scratch, self.folders = scratch, folders
        self.holder: subprocess.Popen[bytes] | None = None
        self.words: list[str] | None = None
        self.starting = threading.Lock()

    def entry(self) -> list[str]:
        """The words that start a command in it. There are none if it is not needed or not allowed."""
        with self.starting:
            if self.words is None:
                self.words = self._start()
            return self.words

    def _start(self) -> list[str]:
        if not (self.folders and (nsenter := shutil.which("nsenter"))):
            return []
        command = [sys.executable, "-IS", str(harness_folder() / "launch.py"), "-m", "user.overlays"]
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        self.holder = subprocess.Popen(
            [*command, self.scratch, *self.folders], stdin=pipe, stdout=pipe, stderr=quiet, start_new_session=True
        )
        as_user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        words = [nsenter, f"--target={self.holder.pid}", "--mount", "--wd", *as_user]
        assert self.holder.stdout
        if self.holder.stdout.readline() and not subprocess.run([*words, "true"], capture_output=True).returncode:
            return words
        self.close()
        return []

    def close(self) -> None:
        if self.holder:
            self.holder.communicate()
        self.holder = None
