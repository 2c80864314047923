"""Whatever a file holds, its reader gives a result or a message. FUZZ=N tries N new cases of each instead."""

import json
import os
import shutil
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import GOLDEN
from support.imported_files import CAFFE, CLEAN, NVBENCH_STATES, TORCH, google_row
from support.matrices import FULL

from bumpbench import api
from bumpbench.api.inputs import read_matrix

FUZZ = int(os.environ.get("FUZZ", 0))
cases = settings(
    derandomize=not FUZZ,
    max_examples=FUZZ or 100,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
RECORDED = GOLDEN / "format-1"
PIECES = st.sampled_from([*'\n",;\t[]{}=.-#\0 0é', "1e999", "nan", "9" * 400, "(ms)", "value", "round,"]) | st.text(
    max_size=4
)
ODD = st.sampled_from([None, True, 0, -1, 1e308, 10**400, float("nan"), "", "x", [], [[]], [None], {}, {"x": 1}])
DOCUMENTS = [
    [{"iteration": n, "elapsed_time": 2.0 * n} for n in (1, 2, 3)],
    {"metadata": {"name": "f", "hostname": "h"}, "benchmarks": [{"runs": [{"values": [2, 4]}, {"values": [3]}]}]},
    {
        "machine_info": {"node": "h"},
        "benchmarks": [{"name": "f", "stats": {"mean": 2, "median": 1, "rounds": 1, "data": [7]}}],
    },
    {
        "context": {"host_name": "h"},
        "benchmarks": [google_row("iteration", 2), google_row("iteration", 4, error_occurred=True)],
    },
    {"benchmarks": [{"name": "f", "states": NVBENCH_STATES}]},
    {
        "result_columns": ["result", "params", "version"],
        "commit_hash": "c",
        "results": {"time_f": [[0.5, None], [["1", "2"]], "v"]},
    },
]


@st.composite
def edited(draw, texts):
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(PIECES) + text[start + draw(st.sampled_from([0, 1, 3, 40])) :]
    return text


def damaged(draw, value):
    """The same JSON, with one thing in it replaced or left out."""
    if not (isinstance(value, dict | list) and value) or not draw(st.integers(0, 7)):
        return draw(ODD)
    copy, key = value.copy(), draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[key] = damaged(draw, value[key])
    if not draw(st.integers(0, 7)):
        del copy[key]
    return copy


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("readers")


def report(folder, *inputs, **options):
    with suppress(api.BadInput):
        found = api.load(*inputs, **options)
        found.write(folder / "out")
        assert (found.comparisons.cost_ratio > 0).all()


@cases
@given(edited([FULL, FULL + '\n[slurm]\ntime = "1:00:00"\ngpus = 1\n[compare.accept]\na = "3x"']))
def test_matrix_files(folder, text):
    (folder / "more.txt").write_text("idna")
    (folder / "m.toml").write_text(text, errors="replace")
    with suppress(api.BadInput):
        assert read_matrix(str(folder / "m.toml"), None, None, None).cells


@cases
@given(
    edited(
        [CLEAN, CLEAN.replace(",", ";"), "v,a (ms),b (GB/s)\n1,2,3\n2,4,5\n", CAFFE, TORCH, "Speed: 7.5 samples/sec"]
    )
)
def test_tables_and_logs(folder, text):
    (folder / "new").write_text(text, errors="replace")
    (folder / "old").write_text(CAFFE)
    report(folder, folder / "new")
    report(folder, folder / "old", folder / "new")


@cases
@given(st.sampled_from(DOCUMENTS), st.data())
def test_other_tools_json(folder, document, data):
    (folder / "old").write_text(json.dumps(document))
    (folder / "new").write_text(json.dumps(damaged(data.draw, document)))
    report(folder, folder / "old", folder / "new")


@pytest.mark.parametrize(
    "document", [DOCUMENTS[2] | {"machine_info": {"node": []}}, DOCUMENTS[5] | {"commit_hash": [1]}]
)
def test_a_machine_or_commit_that_is_no_text_is_refused(folder, document):
    (folder / "new").write_text(json.dumps(document))
    with pytest.raises(api.BadInput, match="a name or a unit is no text"):
        api.load(folder / "new")


@cases
@given(st.data())
def test_run_folders(folder, data):
    records = list(map(json.loads, (RECORDED / "samples.jsonl").read_text().splitlines()))
    shutil.copytree(RECORDED, folder / "run", dirs_exist_ok=True)
    lines = damaged(data.draw, [*records[:12], records[-1]])
    (folder / "run/samples.jsonl").write_text(
        "".join(json.dumps(line) + "\n" for line in (lines if isinstance(lines, list) else [lines]))
    )
    report(folder, folder / "run", baseline=data.draw(st.sampled_from([None, "new"])))


@pytest.mark.parametrize("baseline", [None, "new"])
@pytest.mark.parametrize("line", [1, 2, 3, 4, 5, -1])
def test_a_run_folder_opens_once_a_damaged_line_is_deleted(tmp_path, line, baseline):
    shutil.copytree(RECORDED, tmp_path / "run")
    lines = (RECORDED / "samples.jsonl").read_text().splitlines(keepends=True)
    del lines[line]
    (tmp_path / "run/samples.jsonl").write_text("".join(lines))
    results = api.load(tmp_path / "run", baseline=baseline).results
    assert results.query("metric == 'time'").value.between(0.004, 0.02).any()
