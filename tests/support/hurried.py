"""The bumpbench command with shorter and fewer rounds. The tests plant large changes, and assert no times."""

import atexit
import gc
import importlib
import os

os.environ["BUMPBENCH_PACE"] = "hurried"
# Collecting garbage during the imports and at exit takes a large part of a short command's processor time.
gc.set_threshold(200_000)
atexit.register(gc.freeze)
importlib.import_module("bumpbench.main").main()
