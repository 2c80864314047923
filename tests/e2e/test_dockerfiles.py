"""The user's own Dockerfile as a cell, on a real engine."""

import pytest
from support.own_images import BENCH, branch_off, dockerfile, write_wheels

pytestmark = pytest.mark.engine
WIDE = "--threshold=60%"


@pytest.fixture
def project(user, engine, index):
    user.backend = "auto"
    write_wheels(user.folder, index)
    user.write("bench.py", BENCH)
    return user


def pr(user, *options):
    return user("pr", "--base", "main", "-b", "bench.py", WIDE, "--check", *options)


def culprits(run):
    return [culprit["packages"] for blame in run.records("blame") for culprit in blame["culprits"]]


@pytest.mark.long
def test_a_pin_inside_a_run_fails_the_check_and_is_named(project):
    project.write("docker/Dockerfile", dockerfile("motor==1.0.0 gear==1.0.0"))
    branch_off(project)
    project.write("docker/Dockerfile", "# Only a comment.\n" + dockerfile("motor==1.0.0   gear==1.0.0"))
    assert "No dependency change" in pr(project).stdout
    project.write("docker/Dockerfile", dockerfile("motor==2.0.0 gear==1.0.0"))
    run = pr(project)
    assert run.status == 1, run.stdout + run.stderr
    assert culprits(run) == [["motor"]]
    assert "because of motor 1.0.0 → 2.0.0" in run.markdown


def test_a_from_line_fails_the_check_and_names_the_package_in_it(project, engine):
    for tag, packages in (("1", "motor==1.0.0 gear==1.0.0"), ("2", "motor==2.0.0 gear==1.5.0")):
        project.write("base", dockerfile(packages))
        engine.images.build(
            path=str(project.folder), dockerfile="base", tag=f"bumpbench-layer:test-{tag}", network_mode="none", rm=True
        )
    project.write("Dockerfile", "FROM bumpbench-layer:test-1\nUSER nobody")
    branch_off(project)
    project.write("Dockerfile", "FROM bumpbench-layer:test-2\nUSER nobody")
    run = pr(project)
    assert run.status == 1, run.stdout + run.stderr
    assert culprits(run) == [["motor"]]
    assert [run.cells[side]["packages"]["gear"] for side in ("old", "new")] == ["1.0.0", "1.5.0"]


def test_blame_says_where_an_image_cannot_be_taken_apart(project):
    project.write("bench.py", "import os\nN = int(os.environ['STEPS'])\ndef time_work():\n    sum(range(N))")
    project.write("a.Dockerfile", "FROM bumpbench-base:latest\nENV STEPS=20000 API_TOKEN=hunter2")
    project.write("b.Dockerfile", "FROM bumpbench-base:latest\nENV STEPS=200000 API_TOKEN=hunter2")
    run = project("blame", "a.Dockerfile", "b.Dockerfile", "-b", "bench.py", WIDE)
    assert culprits(run) == [["STEPS (env)", "the rest of the image"]], run.stdout + run.stderr
    assert "cannot be taken apart" in run.markdown
    assert "hunter2" not in "".join(path.read_text() for path in run.folder.rglob("*") if path.is_file())


@pytest.mark.long
def test_a_stage_an_argument_and_the_environment_that_the_entry_point_activates(project):
    text = """
        FROM bumpbench-base:latest AS slim
        ARG WHEEL
        COPY wheels /wheels
        RUN python3 -m venv --without-pip /opt/app
        RUN python3 -m zipfile -e /wheels/$WHEEL /opt/app/lib/python3*/site-packages
        ENTRYPOINT ["/opt/app/bin/python", "-m", "http.server"]
        FROM slim
        RUN echo "E: this stage is broken" && false
        """
    project.write("Dockerfile", text)
    wheels = [f"motor-{version}-py3-none-any.whl" for version in ("1.0.0", "1.0.1")]
    project.write(
        "m.toml", f'matrix.dockerfile = ["Dockerfile"]\nmatrix.arg.WHEEL = {wheels}\nbenchmark.file = "bench.py"'
    )
    broken = project("run", "m.toml", out="broken")
    assert broken.status == 3
    assert {cell["reason"] for cell in broken.cells.values()} == {"the image did not build: E: this stage is broken"}
    run = project("run", "m.toml", "--target", "slim", WIDE)
    assert [cell["loaded"]["motor"] for cell in run.cells.values()] == ["1.0.0", "1.0.1"], run.stdout + run.stderr
    assert project("run", "m.toml", "--target", "slim", WIDE).status == 0  # it continues
