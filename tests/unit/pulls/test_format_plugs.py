import pytest
from support.project_tools import NO_TOOLS

from bumpbench.matrix.errors import BadInput
from bumpbench.pulls.dependencies import is_dependency_file, read_file, recipes
from bumpbench.pulls.suspects import unreadable

UV = '[[package]]\nname = "a"\nversion = "1.0"\nsource = { registry = "https://index.example/simple" }\n'
POETRY = '[[package]]\nname = "a"\nversion = "1.0"\n[metadata]\nlock-version = "2.0"\n'
PROJECT = '[project]\nname = "p"\ndependencies = ["a>=1"]\n[project.optional-dependencies]\nmore = ["b"]\n'


@pytest.mark.parametrize(
    ("name", "text", "packages", "constraints"),
    [
        ("uv.lock", UV, ["a==1.0"], ["a==1.0"]),
        ("poetry.lock", POETRY, ["a==1.0"], ["a==1.0"]),
        ("renamed.lock", POETRY, ["a==1.0"], ["a==1.0"]),
        ("requirements.lock", "a==1.0\n", ["a==1.0"], []),
        ("pylock.toml", '[[packages]]\nname = "a"\nversion = "1.0"\n', ["a==1.0"], []),
        ("requirements.txt", "a==1.0  # café\n", ["a==1.0"], []),
        ("constraints.txt", "a==1.0\n", [], ["a==1.0"]),
        ("pyproject.toml", PROJECT + '[tool.uv]\nconstraint-dependencies = ["c<2"]\n', ["a>=1"], ["c<2"]),
    ],
)
def test_each_format_is_read(tmp_path, name, text, packages, constraints):
    (tmp_path / name).write_text(text, encoding="utf-8")
    wanted = read_file(tmp_path / name, NO_TOOLS)
    assert (wanted.packages, set(wanted.constraints)) == (packages, set(constraints))


def test_a_lock_without_its_project_is_refused_where_only_its_tool_can_choose(tmp_path):
    (tmp_path / "poetry.lock").write_text('[[package]]\nname = "a"\nversion = "2.0"\n' + POETRY)
    with pytest.raises(BadInput, match=r"which a it installs.*--install"):
        read_file(tmp_path / "poetry.lock", NO_TOOLS)


def test_a_damaged_project_is_named(tmp_path):
    (tmp_path / "pyproject.toml").write_text("project = 3\n")
    with pytest.raises(BadInput, match=r"pyproject\.toml cannot be read"):
        read_file(tmp_path / "pyproject.toml", NO_TOOLS)


def test_the_most_exact_recipe_comes_first_and_changed_files_follow(tmp_path):
    for name in ("pyproject.toml", "requirements.txt", "uv.lock"):
        (tmp_path / name).touch()
    changed = ["requirements.in", "sub/poetry.lock", "requirements.txt", "constraints.txt", "pylock.gpu.toml", "a.txt"]
    assert list(recipes(tmp_path, changed)) == [
        ("uv.lock",),
        ("requirements.txt", "constraints.txt"),
        ("pyproject.toml", "constraints.txt"),
        ("uv.lock", "constraints.txt"),
        ("pylock.gpu.toml",),
        ("sub/poetry.lock",),
        ("uv.lock", "requirements.in"),
    ]
    assert [name for name in changed if not is_dependency_file(name)] == ["a.txt"]


def test_only_files_that_can_change_a_python_environment_are_called_unreadable(tmp_path):
    (tmp_path / "pixi.lock").touch()
    suspects = ["Cargo.lock", "conda.recipe/meta.yaml", "sub/pixi.toml", "runtime.txt"]
    harmless = ["docs/meta.yaml", "web/yarn.lock", "pixi.toml", "uv.lock", "notes.txt"]
    assert unreadable([*suspects, *harmless], tmp_path) == suspects
