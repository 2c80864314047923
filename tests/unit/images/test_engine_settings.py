"""What is asked of an engine, and what is made of its answers."""

import pytest

from bumpbench.images.backends.docker.containers import gpu_options
from bumpbench.images.backends.docker.engine import build_failure
from bumpbench.images.backends.docker.ssh import ssh_command
from bumpbench.images.gpus import Gpu
from bumpbench.matrix.model import Access

COMPILER = "error: command 'gcc' failed: No such file or directory"


@pytest.mark.parametrize(
    "output",
    [
        f"Step 3/3 : RUN pip\n\x1b[91m  {COMPILER}\nerror: failed-wheel-build\n\x1b[0m ---> Removed",
        f"#5 [2/2] RUN pip\n#5 1.25   {COMPILER}\n#5 1.30 ERROR: Failed building wheel\n#5 ERROR: process failed",
    ],
)
def test_a_failed_build_names_its_first_cause(output):
    assert build_failure("returned a non-zero code: 1", output, "").reason.endswith(COMPILER)


def test_a_rootless_engine_is_asked_for_no_more_locked_memory_than_it_may_give():
    (limit,) = gpu_options(Access(), [Gpu("0", "0", "", "")], memlock=8192)["ulimits"]
    assert (limit.soft, limit.hard) == (8192, 8192)


def test_an_ssh_address():
    assert " ".join(ssh_command("ssh://me@example.org:2222/run/d.sock")).endswith(
        "-l me -p 2222 -- example.org docker --host=unix:///run/d.sock system dial-stdio"
    )
