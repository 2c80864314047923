import pytest
from support.project_tools import NO_TOOLS

from bumpbench.matrix.errors import BadInput
from bumpbench.pulls.dependencies import read_file, recipes
from bumpbench.pulls.formats.pixi_lock import PLATFORM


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
    wanted = read_file(tmp_path / name, NO_TOOLS)
    assert (wanted.conda, wanted.packages) == ([f"https://conda.example/{PLATFORM}/a-1.10-0.conda#bb"], ["c==1.10"])
    assert len(read_file(tmp_path / name, NO_TOOLS, ["docs"]).conda) == 2


@pytest.mark.parametrize(
    ("text", "words"), [("version: 1", "damaged"), ("package:\n" + locked("a", platform="win-64"), "locks nothing for")]
)
def test_a_conda_lock_that_cannot_be_installed_says_why(tmp_path, text, words):
    (tmp_path / "conda-lock.yml").write_text(text)
    with pytest.raises(BadInput, match=words):
        read_file(tmp_path / "conda-lock.yml", NO_TOOLS)
