import pytest

from bumpbench.harness.user import pytest_files


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize(
    ("text", "is_pytest"),
    [
        ("def test_a(benchmark): pass", True),
        ("class TestA:\n    async def test_a(\n self, x=f(),\n codspeed_benchmark: B,\n ) -> None:\n  pass", True),
        ("pytestmark = [pytest.mark.benchmark]", True),
        ("def bench_a(benchmark):\n    benchmark(list)", True),
        ("def test_a(timed): pass", True),
        ("def test_a(tmp_path): pass", False),
        ("def time_a(benchmark):\n    benchmark()", False),
    ],
)
def test_tests_are_recognised_by_their_content(tmp_path, text, is_pytest):
    write(tmp_path, {"conftest.py": "@pytest.fixture\ndef timed(benchmark): pass", "inner/any.py": text})
    assert bool(pytest_files.test_files(str(tmp_path))) == is_pytest


def test_a_class_may_inherit_its_benchmarks(tmp_path):
    files = {"base.py": "class A:\n def test_a(self, benchmark): pass", "test_b.py": "from base import A", "c.py": ""}
    write(tmp_path, files)
    assert pytest_files.test_files(str(tmp_path)) == [str(tmp_path / "base.py"), str(tmp_path / "test_b.py")]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, "a/b"),
        ({"a/conftest.py": ""}, "a"),
        ({"a/b/__init__.py": ""}, "a"),
        ({"pytest.ini": "", "a/pyproject.toml": ""}, ""),
        ({"tox.ini": "[tox]", "a/setup.cfg": "[tool:pytest]"}, "a"),
    ],
)
def test_pytest_starts_in_the_projects_folder(tmp_path, files, expected):
    write(tmp_path, {**files, "a/b/test_x.py": ""})
    assert pytest_files.project_folder(str(tmp_path / "a/b/test_x.py")) == str(tmp_path / expected)
