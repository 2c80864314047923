"""conda-lock, tox and Hatch."""

import textwrap

import pytest

from bumpbench.matrix.errors import BadInput
from bumpbench.pulls.dependencies import choices, read_file, read_recipe, recipes
from bumpbench.pulls.formats.pixi_lock import PLATFORM

TOX = """
    [tox]
    envlist = py{311,312}-np{1,2}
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
    [testenv:odd]
    deps = {toxworkdir}/x
"""
TOX_TOML = """
    [tool.tox.env_run_base]
    deps = ["base"]
    [tool.tox.env.a]
    deps = [{ replace = "ref", of = ["tool", "tox", "env_run_base", "deps"], extend = true }, "own"]
"""
HATCH = """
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
"""
COMMON = {"shared>=1", "included", "tool==3"}


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(textwrap.dedent(text))
        return tmp_path / name

    write("more.txt", "included")
    write("pyproject.toml", '[project]\nname = "p"\noptional-dependencies.fast = ["speedup"]')
    return write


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
    ],
)
def test_an_environment_has_what_its_tool_would_install(write, tmp_path, name, text, choice, packages):
    write(name, text)
    assert choice in choices(tmp_path)
    assert set(read_recipe(tmp_path, (), [choice]).packages) == packages


def test_a_folder_of_the_project_in_hatch(write, tmp_path):
    (tmp_path / "plugin").mkdir()
    path = write("hatch.toml", '[envs.default]\ndependencies = ["plugin[a] @ {root:uri}/plugin"]')
    assert read_file(path).packages == [f"{tmp_path}/plugin[a]"]


def test_a_substitution_that_only_the_tool_knows_is_named(write):
    with pytest.raises(BadInput, match=r"only tox can fill in \{toxworkdir\} for the environment odd"):
        read_file(write("tox.ini", TOX), ["tox:odd"])


def locked(name, manager="conda", platform=PLATFORM, category="main"):
    return (
        f"- {{name: {name}, version: '1.10', manager: {manager}, platform: {platform}, category: {category},\n"
        f"   url: 'https://conda.example/{platform}/{name}-1.10-0.conda', hash: {{md5: aa, sha256: bb}}}}\n"
    )


@pytest.mark.parametrize("name", ["conda-lock.yml", "gpu.conda-lock.yaml"])
def test_conda_lock_gives_this_platforms_files(tmp_path, name):
    packages = [locked("a"), locked("b", platform="win-64"), locked("c", "pip"), locked("d", category="docs")]
    (tmp_path / name).write_text("version: 1\nmetadata:\n  content_hash: {}\npackage:\n" + "".join(packages))
    assert (name,) in recipes(tmp_path, [name])
    wanted = read_file(tmp_path / name)
    assert (wanted.conda, wanted.packages) == ([f"https://conda.example/{PLATFORM}/a-1.10-0.conda#bb"], ["c==1.10"])
    assert len(read_file(tmp_path / name, ["docs"]).conda) == 2


@pytest.mark.parametrize(
    ("text", "words"), [("version: 1", "damaged"), ("package:\n" + locked("a", platform="win-64"), "locks nothing for")]
)
def test_a_conda_lock_that_cannot_be_installed_says_why(write, text, words):
    with pytest.raises(BadInput, match=words):
        read_file(write("conda-lock.yml", text))
