"""The few libraries that must be told that two runs of the tests go on at once."""

import functools
from typing import Any

from .importlib_bootstrap import Imports
from .steps import Steps

# PostgreSQL cuts a name at 63 bytes.
LONGEST_STEM = 45


def _own_database(module: Any, side: str) -> None:
    """The name is one that only we use, so replacing a database of that name loses nothing of the user's."""
    creation = getattr(module, "DatabaseCreation", None) or module.BaseDatabaseCreation
    usual_name = creation._get_test_db_name

    def name(self: Any) -> Any:
        usual = str(usual_name(self))
        if self.connection.vendor != "sqlite":
            # While the tests run, the connection's own name is the test database's.
            return usual if usual.endswith(side) else "{}_{}".format(usual[:LONGEST_STEM], side)
        return usual if self.is_in_memory_db(usual) else "{}_{}".format(usual, side)

    creation._get_test_db_name = name


def _fresh_databases(module: Any) -> None:
    creation = module.BaseDatabaseCreation
    create, destroy = creation.create_test_db, creation.destroy_test_db

    def created(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if self.connection.vendor != "oracle" and len(arguments) < 2:  # Oracle's names are not changed
            keywords.update(autoclobber=True, keepdb=False)
        return create(self, *arguments, **keywords)

    def destroyed(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if self.connection.vendor == "oracle":
            return destroy(self, *arguments, **keywords)
        return destroy(self, *arguments[:2], **dict(keywords, keepdb=False))

    creation.create_test_db, creation.destroy_test_db = created, destroyed


def _serial_runner(module: Any) -> None:
    build = module.DiscoverRunner.build_suite

    def build_suite(self: Any, *arguments: Any, **keywords: Any) -> Any:
        self.parallel = 1
        return build(self, *arguments, **keywords)

    module.DiscoverRunner.build_suite = build_suite


def _freezing_aside(module: Any, steps: Steps) -> None:
    """freezegun walks every loaded module, so its cost says nothing about the test that uses it."""

    def aside(method: Any) -> Any:
        @functools.wraps(method)
        def wrapped(self: Any) -> Any:
            with steps.clock.setting_aside("shared"):
                return method(self)

        return wrapped

    for name in ("start", "stop"):
        setattr(module._freeze_time, name, aside(getattr(module._freeze_time, name)))


def install(imports: Imports, steps: Steps) -> None:
    own_database = functools.partial(_own_database, side=steps.settings["side"])
    imports.after("django.db.backends.base.creation", own_database)
    imports.after("django.db.backends.sqlite3.creation", own_database)
    imports.after("django.db.backends.base.creation", _fresh_databases)
    imports.after("django.test.runner", _serial_runner)
    imports.after("freezegun.api", lambda module: _freezing_aside(module, steps))
    # Both sides then draw the same examples.
    imports.after("hypothesis.core", lambda module: setattr(module, "global_force_seed", steps.settings["seed"]))
