"""The bumpbench command with shorter and fewer rounds. The tests plant large changes, and assert no times."""

import atexit
import gc
import importlib

SHORTER = {
    "policy.TRIAL_WARM_SECONDS": 0.03,
    "policy.CONTROL_SECONDS": 0.08,
    "policy.LONG_ROUND_SECONDS": 0.01,
    "policy.BRIEF_ROUND_SECONDS": 0.01,
    "needs.CHEAP_ROUND_SECONDS": 0.0,  # so a comparison that is cleared gets no further rounds
}

# Collecting garbage during the imports and at exit takes a large part of a short command's processor time.
gc.set_threshold(200_000)
atexit.register(gc.freeze)
for place, value in SHORTER.items():
    file, name = place.split(".")
    module = importlib.import_module(f"bumpbench.study.measure.{file}")
    assert hasattr(module, name), f"{place} is gone"
    setattr(module, name, value)
importlib.import_module("bumpbench.main").main()
