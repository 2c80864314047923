"""The bumpbench command with shorter and fewer rounds. The tests plant large changes, and assert no times."""

import atexit
import gc
import importlib

SHORTER = {
    "study.measure.policy.TRIAL_WARM_SECONDS": 0.03,
    "study.measure.policy.CONTROL_SECONDS": 0.08,
    "study.measure.policy.LONG_ROUND_SECONDS": 0.01,
    "study.measure.policy.BRIEF_ROUND_SECONDS": 0.01,
    "study.measure.needs.CHEAP_ROUND_SECONDS": 0.0,  # so a comparison that is cleared gets no further rounds
    "pulls.fitting.TRIAL_SECONDS": 20,
}

# Collecting garbage during the imports and at exit takes a large part of a short command's processor time.
gc.set_threshold(200_000)
atexit.register(gc.freeze)
for place, value in SHORTER.items():
    file, name = place.rsplit(".", 1)
    module = importlib.import_module(f"bumpbench.{file}")
    assert hasattr(module, name), f"{place} is gone"
    setattr(module, name, value)
importlib.import_module("bumpbench.main").main()
