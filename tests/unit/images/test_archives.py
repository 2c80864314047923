"""Archives that are damaged or out of reach."""

import hashlib
import socket
import tarfile

import pytest

from bumpbench.images.errors import CellError
from bumpbench.images.resolve.archives import unpacked
from bumpbench.matrix.model import Archive


def test_an_archive_that_cannot_be_had_fails_with_its_cause(tmp_path, monkeypatch):
    monkeypatch.setenv("BUMPBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # the pauses between attempts
    with tarfile.open(tmp_path / "cut.tgz", "w:gz") as tar:
        tar.add(tarfile.__file__, "libcudnn.so.7")
    cut = (tmp_path / "cut.tgz").read_bytes()[:-2000]
    (tmp_path / "cut.tgz").write_bytes(cut)
    with pytest.raises(CellError, match="not a whole tar archive"):
        unpacked(Archive("cudnn", "7", str(tmp_path / "cut.tgz"), hashlib.sha256(cut).hexdigest()))
    with socket.socket() as unanswered, pytest.raises(CellError, match="cannot be fetched"):
        unanswered.bind(("127.0.0.1", 0))
        unpacked(Archive("cudnn", "7", f"http://127.0.0.1:{unanswered.getsockname()[1]}/a.tgz", "0" * 64))
