"""Distinct values among mostly distinct int64 ids."""

import numpy as np

ids = np.random.RandomState(0).randint(0, 10**9, 80_000).astype(np.int64)


def time_unique():
    return int(np.unique(ids).size)
