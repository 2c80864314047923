"""The project's own pytest options, without those that would disturb a measurement or that no plugin here knows."""

import glob
import importlib
import os
import re
import tempfile
import time
import types
from typing import Any, Dict, Iterator, List

import pytest

from .pytest_files import FIXTURES

# They time tests themselves, trace them, move them to other processes, reseed them, or keep threads or files open.
BLOCKED = (
    *("benchmark", "pytest_benchmark", "pytest_benchmark.plugin", "codspeed", "pytest_codspeed.plugin", "speed"),
    *("xdist", "xdist.plugin", "xdist.looponfail", "pytest_forked", "run-parallel", "pytest_cov", "memray", "testmon"),
    *("timeout", "faulthandler", "randomly", "random_order", "rerunfailures", "sugar", "html", "pytest_reportlog"),
)
MARKERS = (
    *("benchmark", "codspeed_benchmark", "timeout", "flaky", "xdist_group", "no_cover", "forked", "limit_memory"),
    *("limit_leaks", "random_order", "thread_unsafe", "parallel_threads", "iterations"),
)
# What a conftest.py may ask, to learn whether benchmarks are wanted.
FLAGS = {
    "--benchmark-only": True,
    "--benchmark-enable": True,
    "--codspeed": True,
    "--benchmark-skip": False,
    "--benchmark-disable": False,
}


def _timer(name: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(importlib.import_module("time" if module == "pep418" else module), function)


def _switch(word: str) -> bool:
    return word.lower() in ("on", "true", "yes")


# The two plugins' other options, which an ini file may set and a test may read.
SWITCH: Dict[str, Any] = {"action": "store_true"}
LISTED: Dict[str, Any] = {"action": "append", "nargs": "?", "default": []}
OPTIONS: Dict[str, Dict[str, Any]] = {
    **dict.fromkeys(FLAGS, SWITCH),
    **{"--benchmark-" + name: SWITCH for name in ("disable-gc", "save-data", "verbose", "quiet")},
    **{"--benchmark-" + name: LISTED for name in ("histogram", "cprofile-dump")},
    **{"--benchmark-" + name: {} for name in ("save", "json", "columns", "time-unit", "cprofile")},
    "--benchmark-min-time": {"default": "0.000005"},
    "--benchmark-max-time": {"default": "1.0"},
    "--benchmark-min-rounds": {"type": int, "default": 5},
    "--benchmark-precision": {"type": float},
    "--benchmark-confidence": {"type": float, "default": 0.99},
    "--benchmark-timer": {"type": _timer, "default": time.perf_counter},
    "--benchmark-calibration-precision": {"type": int, "default": 10},
    "--benchmark-warmup": {"type": _switch, "nargs": "?", "const": True, "default": False},
    "--benchmark-warmup-iterations": {"type": int, "default": 100000},
    "--benchmark-autosave": {"action": "store_const", "const": True},
    "--benchmark-compare": {"nargs": "?", "const": True, "default": []},
    "--benchmark-compare-fail": {"nargs": "+"},
    "--benchmark-storage": {"default": "file://./.benchmarks"},
    "--benchmark-sort": {"default": "min"},
    "--benchmark-group-by": {"default": "group"},
    "--benchmark-name": {"default": "normal"},
    "--codspeed-mode": {},
    "--codspeed-warmup-time": {"type": float},
    "--codspeed-max-time": {"type": float},
    "--codspeed-max-rounds": {"type": int},
}


def arguments(files: List[str]) -> List[str]:
    cache = os.path.join(tempfile.gettempdir(), "pytest-cache")
    overrides = ("required_plugins=", "log_cli=false", "log_file=", "cache_dir=" + cache)
    words = ["--capture=no", "-qq", "--color=no"]
    words += [word for name in BLOCKED for word in ("-p", "no:" + name)]
    words += [word for override in overrides for word in ("-o", override)]
    return words + files


def _plain(plugin: str) -> str:
    return re.sub(r"^pytest_|\.plugin$", "", plugin)


def _unknown(parser: Any, words: List[str]) -> List[str]:
    return list(parser.parse_known_and_unknown_args(words)[1])


def _hide_rival_fixtures(session: Any) -> None:
    """Another plugin's `benchmark` would take the place of ours. Only one that builds on ours may."""
    plugins = session.config.pluginmanager.get_plugins()
    modules = {getattr(plugin, "__name__", type(plugin).__module__) for plugin in plugins}
    own = __name__.rpartition(".")[0] + "."
    rivals = {name for name in modules if not name.startswith(own) and name.rpartition(".")[2] != "conftest"}
    find = session._fixturemanager.getfixturedefs

    def is_rival(definition: Any) -> bool:
        return definition.func.__module__ in rivals and set(FIXTURES).isdisjoint(definition.argnames)

    def without_rivals(name: str, node: Any) -> Any:
        found = find(name, node)
        return tuple(each for each in found if not is_rival(each)) if found and name in FIXTURES else found

    session._fixturemanager.getfixturedefs = without_rivals


class Options:
    def __init__(self, paths: List[str]) -> None:
        self.paths = paths

    def pytest_addhooks(self, pluginmanager: Any) -> None:
        """A `-p NAME` in the ini file would load a plugin although it is blocked."""
        consider = pluginmanager.consider_pluginarg
        blocked = set(map(_plain, BLOCKED))
        pluginmanager.consider_pluginarg = lambda name: None if _plain(name) in blocked else consider(name)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any, parser: Any, args: List[str]) -> Iterator[None]:
        # A conftest.py may ask for the plugins, and skip its benchmarks without them.
        for name in ("benchmark", "codspeed"):
            early_config.pluginmanager._name2plugin.pop(name)
            early_config.pluginmanager.register(types.ModuleType(name), name)
        yield  # now the conftest.py files have added their own options
        groups = (parser._anonymous, *parser._groups)
        taken = {name for group in groups for option in group.options for name in option.names()}
        for flag in sorted(OPTIONS.keys() - taken):
            parser.addoption(flag, **OPTIONS[flag])
        unknown = _unknown(parser, args)
        args[:] = [word for word in args if word not in unknown]
        for key in early_config._get_unknown_ini_keys():
            parser.addini(key, "An option of a plugin that is not loaded.")

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        usual = [path for pattern in config.getini("testpaths") for path in sorted(glob.glob(pattern, recursive=True))]
        config.args[:] = usual if usual and self.paths == [os.getcwd()] else self.paths
        for flag, value in FLAGS.items():
            setattr(config.option, flag[2:].replace("-", "_"), value)
        config.option.usepdb = config.option.showlocals = False
        config.option.maxfail = 0
        for marker in MARKERS:
            config.addinivalue_line("markers", marker)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: Any) -> None:
        manager = session.config.pluginmanager
        # pytest refuses a conftest.py with hooks that no plugin declares, such as pytest-benchmark's or xdist's.
        manager.check_pending = lambda: None
        _hide_rival_fixtures(session)
        logging = manager.get_plugin("logging-plugin")
        if logging:
            logging.log_file_handler.close()  # it holds /dev/null open
