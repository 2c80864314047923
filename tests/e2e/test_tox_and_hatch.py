"""The environments of tox and Hatch, as the real tools report them."""

import textwrap

import pytest

from bumpbench.pulls.dependencies import read_recipe
from bumpbench.pulls.tools import Tools

TOX = """
    [tox]
    envlist = py{311,312}-np{1,2}
    requires = tox-absent-plugin
    [shared]
    deps = shared>=1  # a comment
    [testenv]
    deps =
        {[shared]deps}
        -r{toxinidir}/more.txt
        np1: numpy==1.26
        !np1: numpy>=2
        py31{1,3}-np2, other: old ; python_version < "3.12"
        tool=={env:UNSET_VERSION:3}
    [testenv:{a,b}]
    deps = own
    extras = fast
"""
TOX_TOML = """
    [tool.tox]
    requires = ["tox-absent-plugin"]
    [tool.tox.env_run_base]
    deps = ["base"]
    [tool.tox.env.a]
    deps = [{ replace = "ref", of = ["tool", "tox", "env_run_base", "deps"], extend = true }, "own"]
"""
HATCH = """
    [env]
    requires = ["hatch-absent-plugin"]
    [envs.default]
    dependencies = ["base==1"]
    [envs.more]
    extra-dependencies = ["own"]
    features = ["fast"]
    [envs.most]
    template = "more"
    dependencies = ["base==2"]
    [envs.apart]
    detached = true
    extra-dependencies = ["own"]
    [envs.many]
    dependencies = ["base=={matrix:release}"]
    matrix = [{ release = ["3", "4"] }]
"""
COMMON = {"shared>=1", "included", "tool==3"}


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(textwrap.dedent(text))
        return tmp_path / name

    write("more.txt", "included")
    write("pyproject.toml", '[project]\nname = "p"\nversion = "1"\noptional-dependencies.fast = ["speedup"]')
    return write


@pytest.fixture
def read(tool, tmp_path):
    def read(choice):
        tools = Tools(lambda requirements: tool(choice.partition(":")[0]).parents[1])
        return read_recipe(tmp_path, (), [choice], tools).packages

    return read


@pytest.mark.parametrize(
    ("name", "text", "choice", "packages"),
    [
        ("tox.ini", TOX, "tox:testenv", {*COMMON, "numpy>=2"}),
        ("tox.ini", TOX, "tox:py312-np1", {*COMMON, "numpy==1.26"}),
        ("tox.ini", TOX, "tox:py311-np2", {*COMMON, "numpy>=2", 'old ; python_version < "3.12"'}),
        ("tox.ini", TOX, "tox:b", {"own", "speedup"}),
        ("setup.cfg", "[tox:tox]\nenvlist = a\n[testenv]\ndeps = own", "tox:a", {"own"}),
        ("pyproject.toml", TOX_TOML, "tox:a", {"base", "own"}),
        ("pyproject.toml", '[tool.tox]\nlegacy_tox_ini = """\n[testenv:a]\ndeps = own\n"""', "tox:a", {"own"}),
        ("hatch.toml", HATCH, "hatch:more", {"base==1", "own", "speedup"}),
        ("hatch.toml", HATCH, "hatch:most", {"base==2", "own", "speedup"}),
        ("hatch.toml", HATCH, "hatch:apart", {"own"}),
        ("hatch.toml", HATCH, "hatch:many.4", {"base==4"}),
        ("tox.toml", 'requires = ["tox-absent-plugin"]\nenv.a.deps = ["own"]', "tox:a", {"own"}),
    ],
)
def test_an_environment_has_what_its_tool_would_install(write, read, tmp_path, name, text, choice, packages):
    write(name, text)
    before = set(tmp_path.iterdir())
    assert set(read(choice)) == packages
    assert set(tmp_path.iterdir()) == before


def test_a_folder_of_the_project_in_hatch(write, read, tmp_path):
    (tmp_path / "plugin").mkdir()
    write("hatch.toml", '[envs.default]\ndependencies = ["plugin[a] @ {root:uri}/plugin"]')
    assert read("hatch:default") == [f"{tmp_path}/plugin[a]"]
