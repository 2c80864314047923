"""The API's keywords: natural Python values, clear refusals, and the command that repeats a call."""

from pathlib import Path

import pytest

from bumpbench import api
from bumpbench.api.inputs import with_rules
from bumpbench.api.keywords import command_line, measure_options
from bumpbench.matrix.model import Matrix
from bumpbench.options import BenchmarkOptions


def rules(**keywords):
    return with_rules(Matrix("", "m.toml", {}, (), (), None), measure_options(keywords))


@pytest.mark.parametrize(("budget", "seconds"), [(600, 600), (0.5, 0.5), ("10m", 600), (1e-5, 1e-5)])
def test_a_budget_is_seconds_or_text(budget, seconds):
    assert rules(budget=budget).budget == seconds


@pytest.mark.parametrize(("threshold", "fraction"), [(0.07, 0.07), ("5%", 0.05), (1e-9, 1e-9), (None, 0.02)])
def test_a_threshold_is_a_fraction_or_text(threshold, fraction):
    assert rules(threshold=threshold).threshold == fraction


def test_rules_for_single_benchmarks_may_be_mappings():
    matrix = rules(threshold={"time_load": 0.1}, accept={"time_save": "3x"})
    assert (matrix.threshold, matrix.thresholds, matrix.accept) == (0.02, {"time_load": 0.1}, {"time_save": 3})


def test_one_string_is_one_value_and_not_its_letters():
    given = measure_options({"only": "time_*", "packages": Path("requirements.txt"), "out": "runs/a"})
    assert (given.only, given.packages, given.out) == (["time_*"], ["requirements.txt"], Path("runs/a"))


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"backend": "dokcer"}, "Did you mean 'docker'"),
        ({"budjet": 3}, "Did you mean 'budget'"),
        ({"budget": 0}, "not a duration"),
        ({"threshold": 5}, 'Write "5%"'),
        ({"threshold": -0.1}, "not a threshold"),
        ({"tolerance": -1}, "zero or more"),
        ({"python": 3.10}, 'like "3.10"'),
        ({"benchmarks": []}, "nothing to measure"),
        ({"benchmarks": "python_lop"}, "Did you mean 'python_loop'"),
    ],
)
def test_bad_input_is_raised_before_anything_starts(tmp_path, monkeypatch, capsys, keywords, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(api.BadInput, match=words):
        api.compare("motor==1", "motor==2", **{"benchmarks": ["python_loop"], **keywords})
    assert not list(tmp_path.iterdir())
    assert capsys.readouterr() == ("", "")


def test_the_repeating_command_has_the_options_but_no_folder_and_no_password():
    given = measure_options(
        {"out": "here", "check": True, "budget": 90, "packages": ["https://me:secret@example.org/a.whl"]}
    )
    line = command_line(["compare", "a==1", "a==2 b"], BenchmarkOptions(command=["python", "-V"]), given)
    assert line == "bumpbench compare a==1 'a==2 b' --check --with https://example.org/a.whl --budget 90 -- python -V"
