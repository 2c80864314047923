"""The bumpbench command with shorter trials and rounds. The tests plant large changes, and assert no times."""

import atexit
import gc
import importlib
import pkgutil

SHORTER = {"TRIAL_WARM_SECONDS": 0.05, "LONG_ROUND_SECONDS": 0.02, "BRIEF_ROUND_SECONDS": 0.02, "TURN_SECONDS": 0.002}


def shorten_rounds():
    """Set each constant in every module that defines or imports it."""
    package = importlib.import_module("bumpbench.study.measure")
    names = [found.name for found in pkgutil.iter_modules(package.__path__, "bumpbench.study.measure.")]
    modules = list(map(importlib.import_module, names))
    for name, seconds in SHORTER.items():
        holders = [module for module in modules if name in vars(module)]
        assert holders, f"no module in study/measure has {name}"
        for module in holders:
            setattr(module, name, seconds)


# Collecting garbage during the imports and at exit takes a large part of a short command's processor time.
gc.set_threshold(200_000)
atexit.register(gc.freeze)
shorten_rounds()
importlib.import_module("bumpbench.main").main()
