"""Counting the statements that tests send to a database, and the connections that they open.

A statement is counted where it reaches sqlite3 or psycopg. With any other driver it is counted in Django or SQLAlchemy.
"""

import collections
import functools
import os
import re
import sys
from typing import Any, Callable, Dict, Tuple

from ..protocol import Message
from .importlib_bootstrap import Imports

COUNTED_DRIVERS = ("sqlite3", "pysqlite", "aiosqlite", "psycopg", "psycopg2", "psycopg_async")
# A statement's sender is the nearest caller outside these and the standard library.
CARRIERS = re.compile(
    r"/(django/(db|utils)|sqlalchemy|sqlmodel|flask_sqlalchemy|psycopg2?|aiosqlite|urllib3|requests|httpcore|httpx|anyio)/"
)
OURS, STANDARD = os.path.dirname(__file__), os.path.dirname(os.__file__)
VALUES = re.compile(
    r"""\b[eE]'(?:[^'\\]|\\.|'')*'?|'(?:[^']|'')*'?|(\$[A-Za-z_]*\$).*?(?:\1|$)|/\*.*?\*/|--[^\n]*"""
    r"""|%(?:\(\w+\))?s|\$\d+|(?<![\w"`])\d[\w.]*|(?<=SAVEPOINT )\S+|(?<=[=<>] )"[^"]*"(?!\.)""",
    re.S,
)
LONGEST = 300


@functools.lru_cache(maxsize=4096)
def without_values(statement: str) -> str:
    text = " ".join(VALUES.sub("?", statement).split())
    text = re.sub(r"\(\?(, ?\?)*\)(, ?\(\?(, ?\?)*\))*", "(?)", text)
    return re.sub(r"^SELECT .{60,}? FROM ", "SELECT … FROM ", text)[:LONGEST]


@functools.lru_cache(maxsize=None)
def _is_carrier(file: str) -> bool:
    is_standard = file.startswith(STANDARD) and "-packages/" not in file
    return is_standard or file.startswith((OURS, "<")) or bool(CARRIERS.search(file))


class Counts:
    """Of the test that is running."""

    def __init__(self) -> None:
        # At any time since the process began.
        self.has_connected = False
        self.reset()

    def reset(self) -> None:
        # By the metric, what was sent or connected to, and the module and function that did it.
        self.made: Dict[Tuple[str, str, str, str], int] = collections.defaultdict(int)

    def add(self, metric: str, what: Any) -> None:
        self.has_connected = self.has_connected or metric == "connections"
        frame = sys._getframe()
        while frame.f_back and _is_carrier(frame.f_code.co_filename):
            frame = frame.f_back
        if not isinstance(what, str):  # bytes, or one of psycopg's composed statements
            what = what.decode(errors="replace") if isinstance(what, bytes) else "a composed statement"
        function = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)
        self.made[metric, what, frame.f_globals.get("__name__", ""), function] += 1

    def summary(self) -> Message:
        made: Dict[Tuple[str, str, str], int] = collections.defaultdict(int)
        for (metric, what, module, function), count in list(self.made.items()):
            made[metric, without_values(what) if metric == "queries" else what, module + "." + function] += count
        return {"made": [dict(zip(("metric", "statement", "sender"), key), count=n) for key, n in made.items()]}


def _counting(method: Any, count: Callable[..., None]) -> Any:
    """`count` is given the arguments of each call."""

    @functools.wraps(method)
    def counted(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        count(*arguments, **keywords)
        return method(*arguments, **keywords)

    return counted


def _wrap(owner: Any, names: str, count: Callable[..., None]) -> None:
    for name in names.split():
        if name in vars(owner):
            setattr(owner, name, _counting(getattr(owner, name), count))


class Drivers:
    def __init__(self, counts: Counts) -> None:
        self.counts = counts
        self.cursor_class = functools.lru_cache(maxsize=None)(self._cursor_class)

    def statement(self, cursor: Any, *arguments: Any, **keywords: Any) -> None:
        self.counts.add("queries", next(iter([*arguments, *keywords.values()]), ""))

    def connection(self, *_: Any, **__: Any) -> None:
        """libpq opens its socket itself."""
        self.counts.add("connections", "PostgreSQL")

    def _cursor_class(self, base: Any) -> Any:
        """A class that is written in C cannot be changed, so it gets a subclass."""
        if not isinstance(base, type) or hasattr(base, "is_counted"):
            return base
        names = [name for name in ("execute", "executemany", "executescript", "callproc") if hasattr(base, name)]
        methods = {name: _counting(getattr(base, name), self.statement) for name in names}
        return type(base.__name__, (base,), dict(methods, is_counted=True, __module__=base.__module__))

    def sqlite3(self, module: Any) -> None:
        connect, plain, cursor_class = module.connect, module.Connection, self.cursor_class

        def through_cursor(name: str) -> Any:
            return lambda self, *arguments: getattr(cursor(self), name)(*arguments)

        def cursor(self: Any, factory: Any = module.Cursor) -> Any:
            return plain.cursor(self, cursor_class(factory))

        methods = {name: through_cursor(name) for name in ("execute", "executemany", "executescript")}
        counted = type("Connection", (plain,), dict(methods, cursor=cursor, __module__="sqlite3"))

        @functools.wraps(connect)
        def connected(*arguments: Any, **keywords: Any) -> Any:
            own = keywords.get("factory", plain)
            if len(arguments) < 6 and isinstance(own, type) and not issubclass(own, counted):
                keywords["factory"] = counted if own is plain else type(own.__name__, (own, counted), {})
            return connect(*arguments, **keywords)

        module.connect = connected

    def psycopg2(self, module: Any) -> None:
        connect, plain, cursor_class = module._connect, module.extensions.connection, self.cursor_class

        def cursor(self: Any, name: Any = None, cursor_factory: Any = None, *rest: Any, **keywords: Any) -> Any:
            factory = cursor_class(cursor_factory or self.cursor_factory or module.extensions.cursor)
            return plain.cursor(self, name, factory, *rest, **keywords)

        counted = type("connection", (plain,), {"cursor": cursor})

        def connected(dsn: Any, connection_factory: Any = None, **keywords: Any) -> Any:
            self.connection()
            own = connection_factory or plain
            if isinstance(own, type):
                own = counted if own is plain else type(own.__name__, (own, counted), {})
            return connect(dsn, connection_factory=own, **keywords)

        module._connect = connected

    def psycopg(self, module: Any) -> None:
        for name in ("Cursor", "AsyncCursor", "ServerCursor", "AsyncServerCursor"):
            _wrap(getattr(module, name), "execute executemany stream", self.statement)
        for each in (module.Connection, module.AsyncConnection):
            each.connect = classmethod(_counting(each.connect.__func__, self.connection))
        module.connect = module.Connection.connect

    def django(self, module: Any) -> None:
        def count(cursor: Any, statement: Any, *_: Any, **__: Any) -> None:
            if not getattr(cursor.db.Database, "__name__", "").startswith(COUNTED_DRIVERS):
                self.counts.add("queries", statement)

        _wrap(module.CursorWrapper, "_execute _executemany", count)

    def sqlalchemy(self, module: Any) -> None:
        def count(dialect: Any, cursor: Any, statement: Any, *_: Any, **__: Any) -> None:
            if dialect.driver not in COUNTED_DRIVERS:
                self.counts.add("queries", statement)

        _wrap(module.DefaultDialect, "do_execute do_executemany do_execute_no_params", count)

    def sockets(self, module: Any) -> None:
        def count(socket: Any, address: Any) -> None:
            self.counts.add("connections", str(address[0]) if isinstance(address, tuple) else "a local socket")

        for name in ("connect", "connect_ex"):
            setattr(module.socket, name, _counting(getattr(module.socket, name), count))


def install(imports: Imports, counts: Counts) -> None:
    drivers = Drivers(counts)
    imports.after("sqlite3.dbapi2", drivers.sqlite3)
    imports.after("psycopg2", drivers.psycopg2)
    imports.after("psycopg", drivers.psycopg)
    imports.after("django.db.backends.utils", drivers.django)
    imports.after("sqlalchemy.engine.default", drivers.sqlalchemy)
    imports.after("socket", drivers.sockets)
