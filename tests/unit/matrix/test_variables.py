"""Which variables a cell, a build and a setup.py are given."""

import pytest

from bumpbench.matrix import variables

CREDENTIALS = """DB_PASS GH_PAT STRIPE_APIKEY GITHUB_TOKEN INPUT_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD
MYSQL_PWD npm_config_auth SSHPASS TOKEN_FOR_CI SIGNING_KEY_2 PIP_INDEX_URL UV_INDEX UV_EXTRA_INDEX_URL
AWS_ACCESS_KEY_ID UV_INDEX_CORP_USERNAME UV_INDEX_CORP_PASSWORD"""
SETTINGS = """DJANGO_SETTINGS_MODULE DB_HOST DATABASE_URL CI PATH PWD TOKENIZERS_PARALLELISM KEY_PREFIX AUTH_BACKEND
BYPASS GIT_CONFIG_KEY_0 GIT_AUTHOR_NAME SSH_AUTH_SOCK UV_INDEX_STRATEGY PIP_NO_INDEX PIP_FIND_LINKS"""


@pytest.mark.parametrize("name", (CREDENTIALS + " " + SETTINGS).split())
def test_credentials_are_withheld_and_settings_are_not(name, monkeypatch):
    monkeypatch.setenv(name, "value")
    is_setting = name in SETTINGS.split()
    assert (name in variables.inherited(), name not in variables.withheld()) == (is_setting, is_setting)


def test_a_token_is_known_by_its_value(monkeypatch):
    monkeypatch.setenv("DEPLOY", "ghp_" + "x" * 36)
    assert "DEPLOY" in variables.withheld()


def test_a_credential_that_the_user_names_is_given(monkeypatch):
    monkeypatch.setenv(f"{variables.GIVEN}DB_PASS", "")  # so that it is removed afterwards
    monkeypatch.setenv("DB_PASS", "opensesame")
    variables.give("DB_PASS", "opensesame")
    assert variables.inherited()["DB_PASS"] == "opensesame"
    assert "DB_PASS" not in variables.withheld()
