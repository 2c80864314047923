"""Counting queries and connections, and two sides on one database."""

import pytest
from support.postgres import postgres, programs
from support.suites import LITTLE, MUCH, compare, ran, slower
from support.user import lacking


@pytest.fixture(scope="module")
def server():
    if not programs():
        lacking("no PostgreSQL")
    with postgres() as running:
        yield running


def counts(done):
    """By test: its queries and its connections."""
    return {test.rpartition(".")[2]: tuple(timing[2:4]) for test, timing in ran(done).items()}


ASKS = "def work(ask):\n    for n in range({}): ask(f\"select {{n}}, 'a private value'\")"
DRIVERS = """
import socket, sqlite3, unittest
import psycopg, psycopg2.extras, quiet, sqlalchemy
URL = "postgresql://postgres@127.0.0.1:{port}/postgres"
engine = sqlalchemy.create_engine("sqlite://")
engine.connect().close()

class T(unittest.TestCase):
    def test_sqlite(self):
        db = sqlite3.connect(":memory:")
        db.execute("create table t (n)")
        db.cursor().executemany("insert into t values (?)", [(1,), (2,)])
        quiet.work(db.execute)
    def test_psycopg(self):
        with psycopg.connect(URL) as db:
            db.execute("select 1")
            db.cursor().execute("select %s", [2])
    def test_psycopg2(self):
        db = psycopg2.connect(URL, cursor_factory=psycopg2.extras.RealDictCursor)
        cursor = db.cursor()
        cursor.execute("select 1 as n")
        self.assertEqual(cursor.fetchone(), dict(n=1))
    def test_sqlalchemy(self):
        with engine.connect() as db:
            db.execute(sqlalchemy.text("select 1"))
    def test_socket(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            socket.create_connection(listener.getsockname()).close()
"""


def test_each_statement_counts_once_and_a_rise_is_slower(online, server):
    packages = ["psycopg[binary]", "psycopg2-binary", "sqlalchemy"]
    done = compare(online, ASKS.format(1), ASKS.format(4), DRIVERS.format(port=server[0]), packages=packages)
    assert counts(done) == {
        "test_sqlite": (3, 0),
        "test_sqlalchemy": (1, 0),
        "test_socket": (0, 1),
        "test_psycopg": (2, 1),
        "test_psycopg2": (1, 1),
    }, done.stdout
    assert (done.status, slower(done, "queries")) == (1, {"test_it.T.test_sqlite"}), done.stdout
    assert "quiet.work sends “select ?, ?” 4 times; with the old versions, once." in done.markdown
    assert not [file for file in done.folder.rglob("*") if file.is_file() and b"private value" in file.read_bytes()]


DJANGO = {
    "manage.py": """
        import os, sys
        from django.core.management import execute_from_command_line
        os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"
        execute_from_command_line(sys.argv)
    """,
    "shop/__init__.py": "",
    "shop/models.py": "from django.db import models\nclass Item(models.Model): name = models.TextField(unique=True)",
    "shop/runner.py": """
        from django.test.runner import DiscoverRunner
        class Runner(DiscoverRunner):
            def __init__(self, **options): super().__init__(**options | {"parallel": 2, "keepdb": True})
    """,
    "shop/tests.py": """
        import quiet
        from django.test import TestCase, TransactionTestCase
        from .models import Item
        class Quick(TestCase):
            @classmethod
            def setUpTestData(cls): Item.objects.create(name="only one")
            def test_first(self): quiet.work()
            def test_second(self): self.assertEqual(Item.objects.count(), 1)
        class Emptying(TransactionTestCase):
            def test_it(self): Item.objects.create(name="only one"); quiet.work()
    """,
}
SETTINGS = (
    "INSTALLED_APPS = ['shop']\nSECRET_KEY = 'x'\nTEST_RUNNER = 'shop.runner.Runner'\nDATABASES = dict(default={})"
)


def test_manage_py_gets_a_postgresql_database_for_each_side_and_harms_no_other(online, server):
    port, ask = server
    for name in "shop", "test_shop":
        ask(f"create database {name}")
        ask("create table kept as select 7 as n", name)
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": "shop", "USER": "postgres", "HOST": "127.0.0.1"}
    files = DJANGO | {"shop/settings.py": SETTINGS.format(database | {"PORT": port})}
    done = compare(online, LITTLE, MUCH, files, packages=["django<5.3", "psycopg[binary]"])
    assert (done.status, done.report["tests"]["timed"], done.report["tests"]["why_apart"]) == (1, 3, None), done.stdout
    assert [each["purpose"] for each in done.records("pass")].count("check") == 0
    assert sorted(ask("select datname from pg_database where datname like '%shop%'")) == ["shop", "test_shop"]
    assert ask("select n from kept", "shop") == ask("select n from kept", "test_shop") == ["7"]


@pytest.mark.long
def test_a_django_test_case_is_timed_under_pytest_with_a_sqlite_file_for_each_side(online, tmp_path_factory):
    file = tmp_path_factory.mktemp("database") / "test.sqlite3"
    file.write_text("the user's own")
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:", "TEST": {"NAME": str(file)}}
    ini = "[pytest]\nDJANGO_SETTINGS_MODULE = shop.settings\npython_files = tests.py\naddopts = --reuse-db"
    files = DJANGO | {"shop/settings.py": SETTINGS.format(database), "pytest.ini": ini}
    done = compare(online, LITTLE, MUCH, files, packages=["django<5.3", "pytest-django"])
    assert (done.status, done.report["tests"]["timed"], done.report["tests"]["why_apart"]) == (1, 3, None), done.stdout
    assert counts(done)["test_second"][0] >= 1
    assert [(each.name, each.read_text()) for each in file.parent.iterdir()] == [(file.name, "the user's own")]


UNIQUE_ROW = """
import unittest, psycopg, quiet
def setUpModule():
    T.db = psycopg.connect("postgresql://postgres@127.0.0.1:{port}/postgres", autocommit={commits})
    T.db.execute("insert into {table} values (1)")
def tearDownModule():
    T.db.execute("delete from {table}")
    T.db.close()
class T(unittest.TestCase):
    def test_a(self): quiet.work(10)
    def test_b(self): quiet.work(10)
    def test_c(self): quiet.work(10)
"""


@pytest.mark.parametrize("commits", [True, pytest.param(False, id="holds a lock")])
@pytest.mark.long
def test_a_unique_row_in_a_shared_database_is_not_blamed_on_the_upgrade(online, server, commits):
    port, ask = server
    ask(f"create table only_{commits} (n int primary key)")
    tests = UNIQUE_ROW.format(port=port, commits=commits, table=f"only_{commits}")
    done = compare(online, LITTLE, LITTLE, tests, packages=["psycopg[binary]"])
    assert (done.status, done.report["tests"]["timed"], done.report["tests"]["broken"]) == (0, 3, []), done.stdout
    assert "collide" in done.report["tests"]["why_apart"]
