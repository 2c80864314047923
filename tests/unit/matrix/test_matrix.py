import codecs

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.matrices import FULL

from bumpbench.api.inputs import read_matrix
from bumpbench.matrix.cuda import stack
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.loader import examples
from bumpbench.matrix.sides import split_requirements
from bumpbench.matrix.text import parse_duration, parse_threshold


@pytest.fixture
def read(tmp_path):
    (tmp_path / "more.txt").write_text("# pinned\nidna==3.7 \\\n  --hash=sha256:00\n-c bounds.txt\n")
    (tmp_path / "bounds.txt").write_text("urllib3<2\n")

    def read(content):
        (tmp_path / "m.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_matrix(str(tmp_path / "m.toml"), None, None, None)

    return read


def test_cells_come_in_the_files_order_with_values_as_written(read):
    matrix = read(FULL)
    assert len(matrix.cells) == 16
    first = matrix.cells[0]
    assert first.axes == {
        "cuda": "12.1",
        "cupy": "13.6.0",
        "libs": "cudnn=8.8.1 nccl=2.18.3",
        "env.CUPY_TF32": "0",
        "param.autotune": "false",
    }
    assert first.python == "3.10"
    assert first.pins == {"cuda": "12.1", "cupy": "13.6.0", "cudnn": "8.8.1", "nccl": "2.18.3"}
    assert first.env == {"OMP_NUM_THREADS": "1", "CUPY_TF32": "0"}
    assert first.params == {"autotune": False}
    assert (first.packages, first.constraints) == (("six==1.16.0", "idna==3.7"), ("urllib3<2",))
    assert (first.as_of, matrix.threshold, matrix.budget) == ("2025-09-01", 0.03, 600)


def test_excluded_cells_stay_and_overrides_reach_into_bundles(read):
    cells = read(FULL).cells
    excluded = [cell for cell in cells if cell.status == "excluded"]
    assert [(cell.axes["cuda"], cell.axes["param.autotune"]) for cell in excluded] == [("12.1", "true")] * 4
    assert excluded[0].reason == "the matrix file excludes cuda = 12.1, param.autotune = true"
    assert all(bool(cell.force) == (cell.pins["cudnn"] == "8.9.7") for cell in cells)


def test_groups_differ_only_in_the_compared_axis(read):
    matrix = read('[matrix]\na = ["1", "2"]\nb = ["1", "2", "3"]\nc = ["1"]')
    assert matrix.compare_axis == "b"
    assert matrix.groups()[1] == ("a-2_b-1_c-1", "a-2_b-2_c-1", "a-2_b-3_c-1")


def test_values_that_make_the_same_file_name_get_distinct_ids(read):
    assert len({cell.id for cell in read('[matrix]\nenv.X = ["a/b", "a b", "a:b", "A:B"]').cells}) == 4


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + FULL.encode(),
        FULL.encode("utf-16"),
        FULL.encode("utf-16-le"),
        FULL.replace("\n", "\r\n").encode(),
        FULL.replace("title", "Title").replace("[matrix]", "[Matrix]").replace("cuda = [", "CUDA = [").encode(),
        FULL.replace('"12.4"', '" 12.4 "').replace("3%", "3 %").encode(),
    ],
    ids=["bom", "utf-16", "utf-16-bare", "crlf", "case", "spaces"],
)
def test_files_as_people_save_them(read, saved):
    assert read(saved) == read(FULL)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('# one\ntitle = "Größe"'.encode("cp1252"), "line 2 cannot be decoded as UTF-8. Save the file as UTF-8."),
        (FULL.encode("utf-16")[:-1], "cannot be decoded as UTF-16"),
        ('pakages = ["six"]', "unknown key 'pakages'. Did you mean 'packages'?"),
        ('[compare]\ntreshold = "2%"', "compare: unknown key 'treshold'. Did you mean 'threshold'?"),
        ('cuda = ["12.4"]', "Put it under [matrix]"),
        ("[matrix]\nnumpy = []", "matrix.numpy: the axis is empty"),
        ('[matrix]\nnumpy = ["1.0", 1.0]', "matrix.numpy: '1.0' is listed twice"),
        ("[matrix]\nnumpy = [1.26.4]", "Put a version with three parts in quotes"),
        ('[matrix]\nnumpy = ["newest"]', "matrix.numpy: 'newest' is not a version"),
        ("[matrix]\nparams.n = [1]", "Did you mean 'param'?"),
        ('[matrix]\ncudnn = ["8.9.7"]', "none is named. Add cuda"),
        ('[matrix]\nsix = ["1"]\nboth = [{ six = "2" }]', "'six' is also set by the axis 'six'"),
        ('[matrix]\nnumpy = ["1"]\n[compare]\naxis = "numpi"', "compare.axis: 'numpi' is not an axis. Did you mean"),
        ('[matrix]\ncuda = ["12.1"]\n[[exclude]]\ncuda = "12.2"', "exclude 1.cuda: the axis has no value '12.2'"),
        ('[[benchmark]]\nuse = "resnet-50"', "benchmark 1.use: no built-in 'resnet-50'. Did you mean 'resnet50'?"),
        ('[[benchmark]]\nuse = "mlp"\nparams = { batchsize = 1 }', "Did you mean 'batch_size'?"),
        ('[[benchmark]]\nuse = "mlp"\nparams = { device = "cuda" }', "params.device: 'cuda' is not one of"),
        ('[[benchmark]]\nuse = "mlp"\n[matrix]\nparam.autotun = [true]', "Did you mean 'autotune'?"),
        ('[[benchmark]]\nfile = "mor.txt"', "mor.txt does not exist. Did you mean 'more.txt'?"),
        ('[[benchmark]]\ncommand = "x"\nmetrics.a = { regex = "(.)", unit = "points" }', "better or worse?"),
        ('packages = ["numpy=1.0"]', "packages: 'numpy=1.0' is not a requirement"),
        ('packages = ["~nobody-at-all/x"]', "does not exist"),
        ('[matrix]\nsix = ["1"]\n[compare]\naxis = "six"', "'six' has one value"),
        ('[matrix]\nsix = ["1"]\n[[exclude]]\nsix = []', "can never match"),
        ('image.base = "python:{pyton}"', "Did you mean 'python'?"),
        ('[[benchmark]]\ncommand = "echo {bs}"\nparams.batch = 3', "the command has no {batch}"),
        ("# nothing", "the file is empty"),
        ('python = "2.7"', "Write 3.6 or later"),
        ("[compare]\nthreshold = 5", 'Write "5%"'),
        ("[matrix]\n" + "".join(f"env.V{n} = {list(range(10))}\n" for n in range(9)), "1,000,000,000 combinations"),
    ],
)
def test_bad_input_names_the_file_the_key_and_the_mend(read, content, words):
    with pytest.raises(BadInput) as raised:
        read(content)
    assert "m.toml: " in str(raised.value)
    assert words in str(raised.value)


@settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))
@given(
    line=st.sampled_from([line for line in FULL.splitlines() if "=" in line]),
    value=st.sampled_from(
        ["[]", "{}", "[[]]", "[{}]", "0", "-1.5", "true", '""', '"x y"', "{ a = [] }", "nan", "12:00:00"]
    ),
)
def test_any_wrong_value_gives_a_matrix_or_a_message(read, line, value):
    try:
        assert read(FULL.replace(line, f"{line.split('=')[0]}= {value}")).cells
    except BadInput as error:
        assert "m.toml: " in str(error)


@pytest.mark.parametrize("name", examples())
def test_every_example_has_cells_to_compare(name):
    matrix = read_matrix(name, None, None, None)
    assert matrix.benchmarks
    assert sum(cell.status == "ok" for cell in matrix.cells) >= 2


@pytest.mark.parametrize(
    ("cupy", "cuda", "wheel"),
    [
        ("13.6.0", "12.4", "cupy-cuda12x"),
        ("13.6.0", "11.8", "cupy-cuda11x"),
        ("14.0.0", "13.0", "cupy-cuda13x"),
        ("10.6.0", "11.2", "cupy-cuda112"),
        ("12.3.0", "11.1", "cupy-cuda111"),
        ("7.8.0", "9.2", "cupy-cuda92"),
        ("2.0.0", "8.0", "cupy"),
    ],
)
def test_cupy_wheel_follows_cuda(cupy, cuda, wheel):
    assert stack.cupy_wheel(cupy, cuda) == wheel


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        ("numpy==2.2.6 scipy>=1,<2", ["numpy==2.2.6", "scipy>=1,<2"]),
        ("numpy == 2.2.6, pandas[a,b]", ["numpy==2.2.6", "pandas[a,b]"]),
        ("old requirements.txt", ["-r old requirements.txt"]),
        ("six -r base.txt", ["six", "-r base.txt"]),
    ],
)
def test_sides_are_split_as_typed(text, entries):
    assert split_requirements(text) == entries


def test_thresholds_and_durations():
    assert [parse_threshold(text) for text in ("2%", "0.05", "2,5 %")] == [0.02, 0.05, 0.025]
    assert [parse_duration(text) for text in ("90", "10m", "1h30m", "2 min")] == [90, 600, 5400, 120]


@pytest.mark.parametrize(
    ("axis", "override"),
    [
        ('six = ["1.15.0", "1.16.0"]', 'force = ["six==1.14.0"]'),
        ('python = ["3.11", "3.12"]', 'python = "3.11"'),
        ('env.X = ["0", "1"]', 'env = { X = "0" }'),
        ("param.n = [1, 2]", "params = { n = 1 }"),
        ('cuda = ["12.1", "12.4"]', 'packages = ["cuda==12.1"]'),
    ],
)
def test_an_override_may_not_falsify_a_label(read, axis, override):
    with pytest.raises(BadInput, match=r"override 1: it sets .* in a cell whose axis says"):
        read(f"[matrix]\n{axis}\n[[override]]\n{override}")


def test_a_likely_misspelt_axis_gets_a_note_without_the_index(read):
    assert read('[matrix]\ncudn = ["8.9.7"]').notes == (
        "The axis 'cudn' is taken for a PyPI package. Did you mean 'cudnn'?",
    )


def test_a_file_that_was_pasted_from_a_web_page(read):
    pasted = '```toml\n[matrix]\nsix\xa0=\xa0["1.15", "1.16"]\n[[benchmark]]\nuse = "matmul"\n```\n'
    assert [cell.axes for cell in read(pasted).cells] == [{"six": "1.15"}, {"six": "1.16"}]
