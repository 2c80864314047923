from pathlib import Path

from support.project_tools import NO_TOOLS

from bumpbench.pulls.code import Code
from bumpbench.pulls.discovery import find_benchmarks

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
        "tests/test_plain.py": "import scipy",
        "tests/benchmarks/test_a.py": "import attr, os\nimport undeclared\ndef test_a(benchmark): pass",
        "tests/benchmarks/__init__.py": "def time_of_day(): pass",
        "asv/bench_b.py": "from numpy.linalg import norm\ndef time_b(): pass",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    paths, needs = find_benchmarks(Code(tmp_path, list(map(Path, files))), NO_TOOLS)
    assert (paths, needs.lists) == ([Path("asv/bench_b.py"), Path("tests/benchmarks")], ("test", "docs", "fast"))
    assert needs.added - needs.spare == {"pytest", "pytest-codspeed", "jsonschema", "numpy"}
