from pathlib import Path

from bumpbench.pulls.discovery import Suites, find_suites

PROJECT = """
[build-system]
[project]
name = "app"
dependencies = ["attrs"]
optional-dependencies = { all = ["numpy>=2", "scipy", "pyyaml"], fast = ["numpy>=2"] }
[dependency-groups]
test = ["pytest>=8", "pytest-codspeed ; os_name == 'posix'"]
docs = ["sphinx", "jsonschema>=4"]
"""


def test_suites_get_the_extras_and_declared_packages_that_they_import(tmp_path):
    files = {
        "pyproject.toml": PROJECT,
        "tests/conftest.py": "import jsonschema",
        "tests/test_plain.py": "import sphinx",
        "tests/benchmarks/test_a.py": "import attr, os\nimport undeclared\ndef test_a(benchmark): pass",
        "tests/benchmarks/__init__.py": "def time_of_day(): pass",
        "asv/bench_b.py": "from numpy.linalg import norm\ndef time_b(): pass",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert find_suites(tmp_path, [tmp_path / name for name in files]) == Suites(
        paths=(Path("asv/bench_b.py"), Path("tests/benchmarks")),
        extras=("fast",),
        packages=("pytest", 'pytest-codspeed ; os_name == "posix"', "jsonschema"),
    )
