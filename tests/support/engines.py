"""Engines, an SSH server and certificates that a test starts for itself, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.user import lacking
from support.waiting import wait_for


def run(*words, **keywords):
    done = subprocess.run(list(map(str, words)), capture_output=True, **keywords)
    assert not done.returncode, done.stderr
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def answers(host):
    return not subprocess.run(["docker", "-H", host, "version"], capture_output=True).returncode


@contextmanager
def serving(folder, program, *words, variables=None):
    if not shutil.which(program):
        lacking(f"no {program}")
    with (folder / f"{program}.log").open("wb") as log:
        command = [shutil.which(program), *map(str, words)]
        process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | (variables or {}))
    try:
        yield
    finally:
        process.terminate()
        process.wait()


@contextmanager
def short_folder():
    """The path of a socket must be short."""
    folder = Path(tempfile.mkdtemp(prefix="e", dir="/tmp"))
    try:
        yield folder
    finally:
        for line in reversed(Path("/proc/mounts").read_text().splitlines()):
            if line.split()[1].startswith(f"{folder}/"):
                subprocess.run(["umount", line.split()[1]])
        shutil.rmtree(folder, ignore_errors=True)


def certificate(folder):
    """One that signs itself, and so serves the authority, the server and the client."""
    names = "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"
    run(
        "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names, "-keyout", "key", "-out", "cert", cwd=folder
    )
    return folder / "cert", folder / "key"


@contextmanager
def dockerd(folder, port):
    host, (cert, key) = f"unix://{folder}/socket", certificate(folder)
    places = [f"--data-root={folder}/data", f"--exec-root={folder}/exec", f"--pidfile={folder}/pid"]
    tls = [
        f"--host=tcp://127.0.0.1:{port}",
        "--tlsverify",
        f"--tlscacert={cert}",
        f"--tlscert={cert}",
        f"--tlskey={key}",
    ]
    network = ["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"]
    with serving(folder, "dockerd", f"--host={host}", *places, *tls, *network):
        wait_for(lambda: answers(host))
        yield host


@contextmanager
def podman(folder):
    host = f"unix://{folder}/socket"
    settings = '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n'
    (folder / "containers.conf").write_text(
        f'{settings}[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "file"\n'
    )
    places = [f"--root={folder}/data", f"--runroot={folder}/run", f"--tmpdir={folder}/tmp"]
    (folder / ".config/containers").mkdir(parents=True)
    (folder / ".config/containers/policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
    variables = {"CONTAINERS_CONF": str(folder / "containers.conf"), "HOME": str(folder)}
    with serving(folder, "podman", *places, "system", "service", "--time=0", host, variables=variables):
        wait_for(lambda: answers(host))
        yield host


@contextmanager
def sshd(folder, engine_host):
    """Gives its URL, and a folder with an `ssh` that reads the test's configuration and not the user's."""
    port = free_port()
    for name in ("server", "client"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name)
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/server\nAuthorizedKeysFile {folder}/client.pub\n"
        f"PidFile none\nStrictModes no\nUsePAM yes\nPasswordAuthentication no\nSetEnv DOCKER_HOST={engine_host}\n"
    )
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'server.pub').read_text()}")
    (folder / "ssh_config").write_text(
        f"IdentityFile {folder}/client\nUserKnownHostsFile {folder}/known\nBatchMode yes\n"
    )
    (folder / "bin").mkdir()
    (folder / "bin/ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/ssh_config "$@"\n')
    (folder / "bin/ssh").chmod(0o755)
    Path("/run/sshd").mkdir(exist_ok=True)
    with serving(folder, "sshd", "-D", "-e", "-f", folder / "sshd_config"):
        wait_for(lambda: b"listening" in (folder / "sshd.log").read_bytes())
        yield f"ssh://127.0.0.1:{port}", folder / "bin"
