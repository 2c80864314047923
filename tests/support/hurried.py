"""The bumpbench command with shorter rounds and controls. The tests plant large changes, and assert no times."""

import atexit
import gc
import importlib

# Collecting garbage during the imports and at exit takes a large part of a short command's processor time.
gc.set_threshold(200_000)
atexit.register(gc.freeze)
policy = importlib.import_module("bumpbench.study.measure.policy")
policy.TRIAL_WARM_SECONDS, policy.CONTROL_SECONDS = 0.03, 0.08
policy.LONG_ROUND_SECONDS = policy.BRIEF_ROUND_SECONDS = 0.01
importlib.import_module("bumpbench.main").main()
