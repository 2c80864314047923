"""Dockerfiles and conda packages in a matrix file and as sides."""

import pytest

from bumpbench.matrix.dockerfiles import instructions, is_dockerfile, read_dockerfile, sources, with_build_options
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.loader import load
from bumpbench.matrix.sides import two_sides


def loaded(folder, text):
    (folder / "Dockerfile").write_text("FROM a AS slim\nFROM slim")
    (folder / "m.toml").write_text(text)
    return load(folder / "m.toml")


def test_names():
    assert all(
        map(is_dockerfile, ["Dockerfile", "a/Dockerfile.cu12.4", "gpu.dockerfile", "Dockerfile_x", "Containerfile"])
    )
    assert not any(
        map(is_dockerfile, ["Dockerfile.dockerignore", "Dockerfile.j2", "make_dockerfile.py", "dockerfiles"])
    )


def test_what_is_taken_from_the_context():
    text = """FROM a
        copy --chown=1:1 one.txt \\
            # a comment
            ./two/ /app/
        COPY --from=build /opt /opt
        ADD ["with space", "/x"]
        ADD https://example.org/a.tar /
        COPY pins-${CUDA}.txt /
        RUN --mount=type=cache,target=/c --mount=type=bind,source=uv.lock,target=uv.lock uv sync
        RUN <<EOF
        COPY not/this /
        EOF
        """
    assert list(sources(instructions(text))) == ["one.txt", "two", "with space", "pins-*.txt", "uv.lock"]


def test_layout_means_nothing_but_a_here_document_does():
    assert instructions("FROM a\r\n# b\r\nrun  x \\\r\n  y") == instructions("FROM a\nRUN x y")
    assert instructions("RUN <<E\nnumpy\nE") != instructions("RUN <<E\nscipy\nE")
    assert instructions('ENV A="x  y"') != instructions('ENV A="x y"')


@pytest.mark.parametrize(("copied", "context"), [("top.txt", "."), ("own.txt", "docker"), (".", ".")])
def test_the_context_is_where_the_copied_files_are(tmp_path, copied, context):
    (tmp_path / "docker").mkdir()
    (tmp_path / "top.txt").touch()
    (tmp_path / "docker/own.txt").touch()
    (tmp_path / "docker/Dockerfile").write_text(f"FROM a\nCOPY {copied} /x")
    assert read_dockerfile(tmp_path / "docker/Dockerfile", tmp_path).context == str(tmp_path / context)


def test_arguments_come_from_the_table_the_axes_and_the_options(tmp_path):
    text = 'image = { dockerfile = "Dockerfile", args.V = "{numpy}" }\nmatrix = { numpy = "2.1", arg.Cu = [1, 2] }'
    matrix = with_build_options(loaded(tmp_path, text), "slim", ["X=a=b"], None)
    assert matrix.cells[1].dockerfile.args == (("Cu", "2"), ("V", "2.1"), ("X", "a=b"))
    with pytest.raises(BadInput, match=r"no stage 'slin'. Did you mean"):
        with_build_options(matrix, "slin", [], None)
    with pytest.raises(BadInput, match=r"the axis arg.Cu"):
        with_build_options(matrix, None, ["Cu=3"], None)


def test_a_conda_axis_outranks_the_list(tmp_path):
    text = 'conda = ["scipy", "libopenblas=1"]\nmatrix.conda.libopenblas = ["=*=*openmp*", "0.3"]'
    assert [cell.conda for cell in loaded(tmp_path, text).cells] == [
        ("scipy", "libopenblas=*=*openmp*"),
        ("scipy", "libopenblas=0.3"),
    ]


def test_a_conda_axis_keeps_the_spelling_of_its_package(tmp_path):
    assert loaded(tmp_path, 'matrix.conda._openmp_mutex = "=*=*llvm"').cells[0].conda == ("_openmp_mutex=*=*llvm",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('matrix.dockerfile = ["Dockerfile.gone"]', "Dockerfile.gone"),
        ('matrix.dockerfile = ["m.toml"]', "no FROM line"),
        ('matrix.arg.A = ["1"]', "needs one"),
        ('image.target = "slim"', "are for a Dockerfile"),
        ('conda = ["six"]\nimage.dockerfile = "Dockerfile"', "built as written"),
        ('conda = ["numpy="]', "not a conda match spec"),
        ('matrix.conda.numpy = ["="]', "matrix.conda.numpy"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        loaded(tmp_path, text)


def test_a_package_with_a_dockerfiles_name_stays_a_package():
    assert two_sides("dockerfile-parse==1.0", "dockerfile", []).cells[0].packages == ("dockerfile-parse==1.0",)


def test_the_python_axis_outranks_a_conda_spec(tmp_path):
    assert loaded(tmp_path, 'conda = ["python=3.9"]\nmatrix.python = ["3.12"]').cells[0].conda == ("python=3.12",)
