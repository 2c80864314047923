"""Scale float32 data by a NumPy float64 scalar. NumPy 2 (NEP 50) changes the dtype and the value."""

import numpy as np

signal = (np.arange(100_000) % 1000).astype(np.float32)
gain = np.float64(0.1)


def time_promotion():
    for _ in range(20):
        level = np.sqrt(signal * gain)
    return level[777]
