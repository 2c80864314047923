"""The one rule for which of the user's variables reach other people's code: a cell, a build, an exporter, a setup.py.

They get all but credentials. Whatever they get, `values.py` keeps its value out of what a run writes.
"""

import os
import re

# PASS, KEY and the like count only as the last word, since KEY_PREFIX or AUTH_BACKEND is a setting.
CREDENTIAL_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|TOKENS?(_|$)|(API|ACCESS|PRIVATE|SIGNING|LICEN[CS]E|DEPLOY)_?KEY"
    r"|(^|_)(PASS|PAT|AUTH|AUTHORIZATION|BEARER|JWT|CREDS)$|_(KEY|PWD|PW)$|(DB|PG|SSH)PASS$",
    re.IGNORECASE,
)
# The tokens of GitHub, GitLab, PyPI, Slack, Stripe, Hugging Face and AWS say what they are, and so does a private key.
CREDENTIAL_VALUE = re.compile(
    r"(gh[pousr]_|github_pat_|glpat-|pypi-AgE|xox[abprs]-|[sr]k_live_|hf_|AKIA)[\w-]{16,}$|\s*-----BEGIN [A-Z ]*PRIVATE"
)
# An index's address may hold a login or a token. Installers get it in a settings file.
INDEX_NAME = re.compile(r"(PIP|UV)_(\w+_)?(INDEX|INDEX_URL)|(UV_INDEX|POETRY_HTTP_BASIC)_\w+_USERNAME")
LINKS_NAME = re.compile(r"(PIP|UV)_FIND_LINKS")

# Marks the variables of --env among our own, where the jobs that we start find them without a file.
GIVEN = "BUMPBENCH_GIVEN_"
WITHHOLDING = "Variables that look like credentials are withheld"


def is_credential(name: str, value: str) -> bool:
    is_index = INDEX_NAME.fullmatch(name) or (LINKS_NAME.fullmatch(name) and "://" in value)
    is_switch = name == "PIP_NO_INDEX"
    return bool(CREDENTIAL_NAME.search(name) or CREDENTIAL_VALUE.match(value) or is_index) and not is_switch


def give(name: str, value: str) -> None:
    """Hand on a variable that the user asked for by name, credential or not. Its value is hidden like any other."""
    os.environ[GIVEN + name] = value


def given() -> dict[str, str]:
    return {name.removeprefix(GIVEN): value for name, value in os.environ.items() if name.startswith(GIVEN)}


def inherited() -> dict[str, str]:
    """The environment for a process that runs other people's code."""
    own = {name: value for name, value in os.environ.items() if not name.startswith(GIVEN)}
    return {name: value for name, value in own.items() if not is_credential(name, value)} | given()


def withheld() -> list[str]:
    """The names of the user's variables that `inherited` leaves out."""
    return sorted(name for name in os.environ.keys() - inherited().keys() if not name.startswith(GIVEN))
