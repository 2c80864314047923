"""`pr` never takes a git call that failed, or the branch itself as its base, for no change."""

import pytest
from support.repository import Repository

from bumpbench.matrix.errors import BadInput
from bumpbench.pulls.git import find_base, usual_base

pytestmark = pytest.mark.core


@pytest.fixture
def remote(user, monkeypatch):
    """Its branch `bump` is checked out, and has the bump two commits back."""
    monkeypatch.delenv("GITHUB_BASE_REF", raising=False)
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    user.variables.pop("GIT_NO_LAZY_FETCH", None)
    user.folder /= "remote"
    user.folder.mkdir()
    repository = Repository(user)
    repository.git("config", "uploadpack.allowFilter", "true")
    repository.write("requirements.txt", "motor==1.0.0")
    repository.commit("bump")
    repository.write("requirements.txt", "motor==1.0.1")
    repository.commit()
    repository.commit()
    return repository


def clone(remote, *options):
    remote.git("clone", *options, remote.folder.as_uri(), "../clone")
    remote.folder = remote.user.folder = remote.folder.with_name("clone")
    return remote


@pytest.mark.parametrize("kind", ["blob:none", "tree:0"])
def test_a_partial_clone_whose_remote_is_gone_is_an_error(remote, kind):
    local = clone(remote, f"--filter={kind}")
    local.folder.with_name("remote").rename(local.folder.with_name("gone"))
    done = local.user("pr", "--check", "--base", "origin/main", "-b", "benchmarks/bench.py")
    assert done.status == 2
    assert "does not appear to be a git repository" in " ".join(done.stderr.split())


def test_a_damaged_index_is_an_error(remote):
    (remote.folder / ".git/index").write_text("damaged")
    with pytest.raises(BadInput, match="index file"):
        find_base(remote.folder, "main").changed()


@pytest.mark.parametrize("then", ["status", "commit --allow-empty -m more", "checkout --detach", "checkout -b mine"])
def test_a_clone_whose_origin_head_is_the_branch_is_compared_with_main(remote, then):
    local = clone(remote)
    local.git(*then.split())
    assert usual_base(local.folder) == "origin/main"


def test_a_default_branch_of_another_name_is_the_base(remote):
    local = clone(remote)
    local.git("checkout", "-b", "mine")
    local.commit()
    assert usual_base(local.folder) == "origin/bump"


def test_commits_on_main_that_are_not_pushed_are_all_compared(remote):
    local = clone(remote)
    local.git("checkout", "main")
    local.git("merge", "bump")
    assert usual_base(local.folder) == "origin/main"
