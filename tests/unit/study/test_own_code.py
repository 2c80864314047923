"""Which edits keep a run from being continued."""

import pytest

from bumpbench.matrix.loader import load
from bumpbench.study.store.continuing import edited_code
from bumpbench.study.store.own_code import own_code


@pytest.mark.parametrize(
    ("is_repository", "name", "counts"),
    [
        (False, "bench/helper.py", True),
        (False, "bench/deep/er/run.sh", True),
        (False, "app.py", True),
        (False, "app/__init__.py", True),
        (False, "other_project/main.py", False),
        (True, "src/app/fast.so", True),
        (True, "README.md", False),
        (True, "env/lib/module.py", False),
        (True, ".tox/module.py", False),
    ],
)
def test_an_edit_counts_if_a_benchmark_may_run_the_file(tmp_path, is_repository, name, counts):
    for each in (name, "bench/bench.py", "env/pyvenv.cfg", *[".git/HEAD"] * is_repository):
        (tmp_path / each).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / each).write_text("1")
    (tmp_path / "m.toml").write_text('benchmark.file = "bench/bench.py"')
    matrix = load(tmp_path / "m.toml")
    before = own_code(matrix)
    (tmp_path / name).write_text("2")
    assert bool(edited_code(before, own_code(matrix))) == counts
