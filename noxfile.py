"""bumpbench's own sessions. Nothing but Nox has to be installed."""

import runpy
from pathlib import Path

import nox

ROOT = Path(__file__).parent
PARALLEL = ("-n", "2", "--dist", "worksteal")
nox.options.sessions = ["lint", "typecheck", "tests"]


def install(session, extras="conda", *options):
    """Install the checkout, unless this environment already has it as pyproject.toml now stands."""
    # Modules are compiled on first use, since most are never imported. Forbidden that, every command would compile.
    session.env["PYTHONDONTWRITEBYTECODE"] = ""
    wanted = f"{ROOT} {extras}\n{(ROOT / 'pyproject.toml').read_text(encoding='utf-8')}"
    stamp = Path(session.virtualenv.location, "installed")
    if options or not stamp.exists() or stamp.read_text(encoding="utf-8") != wanted:
        session.install("--no-compile", "-e", f"{ROOT}[{extras}]", *options)
        stamp.write_text(wanted, encoding="utf-8")


add_sessions = runpy.run_path(str(ROOT / "cli/sessions.py"))["add_sessions"]
add_sessions(builds=ROOT / "matrix/examples/cuda-upgrade.toml", install=install)


@nox.session(reuse_venv=True)
def tests(session):
    """Run the unit tests and the core end-to-end tests. Those that need a Docker engine are skipped without one."""
    install(session, "test")
    session.run("pytest", *PARALLEL, "-m", "not (slow or on_request)", *session.posargs)


@nox.session(reuse_venv=True)
def e2e(session):
    """Run the end-to-end tests that `tests` leaves out."""
    install(session, "test")
    session.run("pytest", *PARALLEL, "-m", "slow", *session.posargs)


@nox.session(reuse_venv=True)
def long(session):
    """Run the end-to-end tests that take too long for CI."""
    install(session, "test")
    session.run("pytest", *PARALLEL, "-m", "long", *session.posargs)


@nox.session(reuse_venv=True)
def lint(session):
    """Check all code with ruff."""
    session.install("ruff")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session(reuse_venv=True)
def typecheck(session):
    """Check the source with strict mypy, and its imports with import-linter."""
    # Both tools follow the mapped folders only through the links of a strict editable install.
    install(session, "typecheck", "--config-settings", "editable_mode=strict")
    session.run("mypy", "-p", "bumpbench")
    session.run("lint-imports", "--no-cache")


@nox.session(reuse_venv=True)
def calibrate(session):
    """Measure false alarms, detections and time to a verdict, beside an earlier commit, asv and pyperf: -- --help"""
    install(session)
    session.install("asv==0.6.6")
    session.run("python", "benchmarks/calibrate.py", *session.posargs)


@nox.session(reuse_venv=True)
def real_work(session):
    """Measure verdicts on real suites, models, commands and long calls, beside an earlier commit: -- --help"""
    install(session)
    session.install("asv==0.6.6", "nox")
    session.run("python", "benchmarks/real_work.py", *session.posargs)


@nox.session(reuse_venv=True)
def gate(session):
    """Count how often --check is green with a planted slowdown, and with none: -- --help"""
    install(session)
    session.run("python", "benchmarks/gate.py", *session.posargs)


@nox.session(reuse_venv=True)
def harmless(session):
    """Replay public bumps that slowed nothing, with `init` and `pr --check`: -- --help"""
    install(session)
    session.run("python", "benchmarks/harmless.py", *session.posargs)


@nox.session(reuse_venv=True)
def applications(session):
    """Replay real bumps of applications with plain `pr --check`: -- --help"""
    install(session)
    session.run("python", "benchmarks/applications.py", *session.posargs)


@nox.session(reuse_venv=True)
def cleared(session):
    """Clear comparisons by their code across real releases, and then time them at length: -- --help"""
    install(session)
    session.run("python", "benchmarks/cleared.py", *session.posargs)


@nox.session(reuse_venv=True)
def ordinary_tests(session):
    """Replay public applications' bumps, plant slowdowns in them, and compare identical sides: -- --help"""
    install(session)
    session.run("python", "benchmarks/ordinary_tests.py", *session.posargs)


@nox.session(reuse_venv=True)
def builds(session):
    """Measure the disk and time of building a CUDA matrix. Takes about 15 minutes and 30 GB."""
    install(session)
    session.run("python", "benchmarks/builds.py", *session.posargs)


@nox.session(reuse_venv=True)
def frameworks(session):
    """Check the built-ins against Chainer, PyTorch, MXNet and CuPy. Needs 5 GB."""
    install(session, "test")
    session.run("pytest", "-m", "frameworks", *session.posargs)


@nox.session(reuse_venv=True)
def null_gpu(session):
    """Run Chainer, CuPy, PyTorch, JAX and TensorFlow on a stand-in for the driver, or on the CPU. Needs 30 GB."""
    install(session, "test")
    session.run("pytest", "-m", "null_gpu", *session.posargs)


@nox.session(reuse_venv=True)
def overhead(session):
    """Measure what a built-in model adds to a hand-written training loop."""
    install(session)
    session.run("python", "benchmarks/overhead.py", *session.posargs)


@nox.session(reuse_venv=True)
def slowdowns(session):
    """Run bisect, blame and explain on real slowdowns."""
    install(session)
    session.run("python", "benchmarks/slowdowns.py", *session.posargs)


@nox.session(reuse_venv=True)
def causes(session):
    """Check that the conclusion names the known function, build or commit of public slowdowns."""
    install(session)
    session.run("python", "benchmarks/causes.py", *session.posargs)


@nox.session(reuse_venv=True)
def watching(session):
    """Replay markupsafe's releases through `watch`, count false alerts, and time the report of a history."""
    install(session)
    session.run("python", "benchmarks/watching.py", *session.posargs)


@nox.session(reuse_venv=True)
def projects(session):
    """Run the unchanged pytest benchmarks of cattrs and yarl across two versions of a dependency: -- [PROJECT]"""
    install(session)
    session.run("python", "benchmarks/projects.py", *session.posargs)


@nox.session(reuse_venv=True)
def importing(session):
    """Check the importers on real files and NumPy's asv suite, and measure a large report: -- [FOLDER]"""
    install(session)
    session.install("asv==0.6.6")
    session.run("python", "benchmarks/importing.py", *session.posargs)


@nox.session(reuse_venv=True)
def reporting(session):
    """Measure the report of 500 and of 5,000 benchmarks."""
    install(session)
    session.run("python", "benchmarks/reporting.py")


@nox.session(reuse_venv=True)
def walkthroughs(session):
    """Run the commands of docs/walkthroughs.md on real releases. Needs 6 GB."""
    install(session, "test")
    session.run("pytest", "-m", "walkthroughs", *session.posargs)


@nox.session(reuse_venv=True)
def slurm(session):
    """Start a real Slurm of two nodes on loopback, and run matrices on it. Needs root, Slurm and munge."""
    install(session, "test")
    session.run("pytest", "-m", "slurm", *session.posargs)


@nox.session(reuse_venv=True)
def environments(session):
    """conda environments, compilers, and engines behind SSH and TLS. Needs root, dockerd, Podman, sshd and pixi."""
    install(session, "test")
    session.run("pytest", "-m", "environments", *session.posargs)


@nox.session(reuse_venv=True)
def large_project(session):
    """Measure what the cells' copies of 50,000 files and 2 GB add to a run. Needs 5 GB."""
    install(session)
    session.run("python", "benchmarks/large_project.py")


@nox.session(reuse_venv=True)
def overnight(session):
    """Kill runs at random, and measure 200 cells and two Slurm nodes. Takes about 15 minutes."""
    install(session, "slurm")
    session.run("python", "benchmarks/overnight.py", *session.posargs)


@nox.session(reuse_venv=True)
def stacks(session):
    """Build and verify CUDA 9.2 to 13 in Docker and without. Needs 40 GB."""
    install(session, "test")
    session.run("pytest", "-m", "stacks", *session.posargs)
