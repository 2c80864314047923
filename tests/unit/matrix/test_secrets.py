import pytest

from bumpbench.images.lock import Package
from bumpbench.matrix import secrets
from bumpbench.matrix.secret_files import remove_secrets
from bumpbench.matrix.secrets import masked, redacted, remember, restored


@pytest.fixture(autouse=True)
def forgetful(monkeypatch):
    for name, empty in (("_index_tokens", set()), ("_variables", set()), ("_with_secrets", {})):
        monkeypatch.setattr(secrets, name, empty)
    monkeypatch.setenv("WORD", "opensesame")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "https://index.example/opensesame/simple")


@pytest.mark.parametrize(
    "url",
    [
        "http://me:opensesame@files.example/toy-1.whl",
        "https://opensesame@files.example/toy-1.whl",
        "https://me:open@opensesame@files.example/toy-1.whl",
        "https://files.example/toy-1.whl?private_token=opensesame&ref=main",
        "https://files.example/toy-1.whl?X-Amz-Signature=opensesame",
        "https://files.example/t/opensesame/toy-1.whl",
        "https://files.example/opensesameA1b2C3d4/toy-1.whl",
        "https://index.example/opensesame/files/toy-1.whl",
        "https://me:${WORD}@files.example/toy-1.whl",
        "https://files.example/${WORD}/toy-1.whl",
        "https://files.example/toy-1.whl?a=${WORD}",
        "https://files.example/toy-1.whl?accessKey=opensesame",
        "https://files.example/toy-1.whl?code=opensesame",
        "https://me:a/opensesame@files.example/toy-1.whl",
    ],
)
def test_a_secret_leaves_the_lock_and_comes_back_for_the_download(url):
    remember(f"toy @ {url}")
    whole = url.replace("${WORD}", "opensesame")
    line = Package("toy", "1", url=whole).line
    assert "opensesame" not in line + redacted(f'GET "{whole}" failed')
    assert redacted(line) == line
    assert restored(line) == f"toy @ {whole}"


def test_a_repository_keeps_its_login_at_another_commit():
    remember("toy @ git+https://me:opensesame@code.example/toy.git@v1")
    locked = "git+https://code.example/toy.git@abc git+https://code.example/toy.git2"
    assert restored(locked) == "git+https://me:opensesame@code.example/toy.git@abc git+https://code.example/toy.git2"


def test_two_files_stay_two():
    assert redacted("https://h.example/aB3aB3aB3aB3aB3a1/t.whl") != redacted(
        "https://h.example/aB3aB3aB3aB3aB3a2/t.whl"
    )


@pytest.mark.parametrize(
    "text",
    [
        "git+ssh://git@code.example/toy.git@v1",
        "https://files.example/packages/ab/cd/0123456789abcdef0123456789abcdef/Toy-1.0-py3-none-any.whl#sha256=ab",
        "file:///home/me/t/projects/aB3aB3aB3aB3aB3a1/toy",
        "see https://docs.example/page?topic=speed, or write to me@mail.example",
        "git+https://code.example:8443/toy.git@release.next git+https://code:8443/toy.git@main",
        "git+https://code.example:${PORT}/toy@v1#egg=toy&subdirectory=src",
        "http://localhost:4873/@scope.name/toy?author=me",
        "get(http://host:80),time,toy@main",
    ],
)
def test_what_is_no_secret_stays(text):
    assert redacted(text) == masked(text) == text


def test_a_copy_loses_its_secrets_and_keeps_its_code(tmp_path):
    key = "-----BEGIN OPENSSH PRIVATE KEY-----\nmadeupmadeupmadeup\n"
    files = dict.fromkeys(
        (".env", ".env.local", "prod.env.local", "id_rsa", "server.pem", ".netrc", ".aws/config"), "opensesame"
    )
    files |= {"deploy": key, "tokens.py": "x = 1", "more.txt": "toy @ https://me:opensesame@files.example/t.whl"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    said = remove_secrets(tmp_path)
    left = {path.name: path.read_text() for path in tmp_path.rglob("*") if path.is_file()}
    assert left == {"tokens.py": "x = 1", "more.txt": "toy @ https://files.example/t.whl"}
    assert len(said) == 9
