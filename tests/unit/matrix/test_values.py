"""No variable's value is kept, and a harmless one garbles nothing."""

import base64
import hashlib
import json
import random
import string
from urllib.parse import quote

import pytest

from bumpbench.matrix import values
from bumpbench.matrix.secrets import masked, masked_json, masked_message, masked_reply, redacted, redacted_command

SPELLINGS = [str, repr, json.dumps, quote, lambda text: repr(text.encode())]


@pytest.mark.parametrize("seed", range(30))
def test_any_value_of_any_variable_is_hidden_however_it_is_spelled(seed, monkeypatch):
    chance = random.Random(seed)
    letters = chance.choice([string.ascii_lowercase, string.hexdigits, string.printable[:95] + "é", string.digits])
    name, value = "".join(chance.choices(string.ascii_uppercase, k=9)), "".join(chance.choices(letters, k=20))
    monkeypatch.setenv(name, value)
    for spell in SPELLINGS:
        hidden = masked_message(f"got {spell(value)}.")
        assert f"${{{name}}}" in hidden and len(hidden) <= len(name) + 11
        assert masked_message(hidden) == masked(hidden) == hidden


@pytest.mark.parametrize(
    "value",
    [
        "host=db user=me password=hunter22",
        "Server=db;Uid=me;Pwd=hunter22;",
        "postgres://me:hunter22@db/app",
        "amqp://me:hunter%32%32@db",
        '{"user": "me", "apiKey": "hunter22"}',
        "-Xmx1g -Ddb.password='hunter22'",
    ],
)
def test_a_password_within_a_value_is_hidden_alone(value, monkeypatch):
    monkeypatch.setenv("DB", value)
    assert masked_message("wrong: hunter22 for me") == "wrong: ${DB} for me"


def test_a_value_that_is_cut_short_or_in_a_header_is_hidden(monkeypatch):
    monkeypatch.setenv("ANY", value := "q7Rw2ZkP9xLm4TbV8nYc3HdF6sJg")
    assert masked_message(f"assert '{value[:12]}...{value[-13:]}' == ''") == "assert '${ANY}...${ANY}' == ''"
    for user in ("a", "ab", "abc"):
        assert len(masked(base64.b64encode(f"{user}:{value}".encode()).decode())) < 18


def test_a_generated_value_is_hidden_in_names_too(monkeypatch):
    monkeypatch.setenv("ANY", "q7Rw2ZkP9x")
    assert masked_json({"test_a[q7Rw2ZkP9x]": 1}) == {"test_a[${ANY}]": 1}


@pytest.mark.parametrize("value", ["benchmark", "inconclusive", "sqlalchemy", "2.0.36rc1", "12345678", "a/test_a.py"])
def test_a_value_like_a_word_is_hidden_in_messages_and_spoils_no_name(value, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", value)
    reply = {value: value, "name": f"test_a[{value}]"}
    assert masked_json(masked_reply(reply)) == reply
    assert masked_reply({"reason": f"not {value}"}) == {"reason": "not ${DB_PASSWORD}"}


def test_short_values_paths_harmless_names_and_labels_stay(monkeypatch, tmp_path):
    monkeypatch.setattr(values, "_labels", set())
    for name, value in {"A": "true", "B": str(tmp_path), "GITHUB_SHA": "9f3a77c01b", "C": "1d4e8a90bc"}.items():
        monkeypatch.setenv(name, value)
    assert masked_message(text := f"true {tmp_path} 9f3a77c01b") == text
    assert masked("lib-1d4e8a90bc") == "lib-${C}"
    values.keep_labels(["lib-1d4e8a90bc"])
    assert masked("lib-1d4e8a90bc") == "lib-1d4e8a90bc"


@pytest.mark.parametrize("url", ["https://me:hunter2@db.example/", "https://db.example/?pwd=hunter2"])
def test_a_masked_password_cannot_be_guessed_without_the_users_cache(url, monkeypatch, tmp_path):
    monkeypatch.setenv("BUMPBENCH_CACHE", str(tmp_path / "mine"))
    mine = masked(url)
    assert (tmp_path / "mine/salt").stat().st_mode & 0o077 == 0
    assert hashlib.sha256(b"hunter2").hexdigest()[:6] not in mine + redacted(url)
    monkeypatch.setenv("BUMPBENCH_CACHE", str(tmp_path / "theirs"))
    assert masked(url) != mine
    (tmp_path / "mine").rename(tmp_path / "later")
    monkeypatch.setenv("BUMPBENCH_CACHE", str(tmp_path / "later"))
    assert masked(url) == mine


def test_the_command_that_repeats_a_run_holds_no_value(monkeypatch):
    monkeypatch.setenv("DB_PASS", "hunter2")
    words = ["pr", "--env", "A=b=c", "--env=D=e", "--prepare=login hunter2", "--", "tool", "--env", "F=g"]
    assert redacted_command(words) == "pr --env A --env=D '--prepare=login ${DB_PASS}' -- tool --env F=g"
