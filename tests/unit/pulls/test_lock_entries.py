"""Shapes of lock entries that the end-to-end tests' real locks do not have."""

from bumpbench.matrix.markers import applies, marker_of
from bumpbench.pulls.dependencies import read_file


def poetry_package(name, version, python="*", more=""):
    return f'[[package]]\nname = "{name}"\nversion = "{version}"\npython-versions = "{python}"\n{more}\n'


def read_poetry(folder, dependencies, *packages):
    (folder / "pyproject.toml").write_text(f"[tool.poetry.dependencies]\n{dependencies}")
    (folder / "poetry.lock").write_text("".join(packages) + '[metadata]\nlock-version = "2.0"')
    return read_file(folder / "poetry.lock")


def test_of_two_versions_that_fit_a_python_the_newest_that_its_users_allow_is_taken(tmp_path):
    needs = """[package.dependencies]\nnumpy = [{ version = "<1.25", markers = "python_version == '3.9'" }]"""
    wanted = read_poetry(
        tmp_path,
        'numpy = "*"\nvision = "*"',
        poetry_package("numpy", "1.24.4", ">=3.8"),
        poetry_package("numpy", "1.26.0", ">=3.9"),
        poetry_package("vision", "1", more=needs),
    )
    chosen = [
        [each.split()[0] for each in wanted.constraints if "numpy" in each and applies(marker_of(each), python)]
        for python in ("3.8", "3.9", "3.11")
    ]
    assert chosen == [["numpy==1.24.4"], ["numpy==1.24.4"], ["numpy==1.26.0"]]


def test_a_url_package_of_another_platform_is_not_installed(tmp_path):
    source = '[package.source]\ntype = "url"\nurl = "https://files.example/{}-1-py3-none-any.whl"'
    needs = """[package.dependencies]\nwin = { version = "*", markers = "os_name == 'nt'" }\nany = "*\""""
    wanted = read_poetry(
        tmp_path,
        'top = "*"',
        poetry_package("top", "1", more=needs),
        *(poetry_package(name, "1", more=source.format(name)) for name in ("win", "any")),
    )
    assert wanted.packages == ["top", "any @ https://files.example/any-1-py3-none-any.whl"]
