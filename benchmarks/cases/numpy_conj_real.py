"""Sum the conjugate of a real vector, as code that also accepts complex input would."""

import numpy as np

x = (np.arange(50_000) % 7).astype(np.float64)


def time_conj():
    return sum(float(x.conj()[:20_000].sum()) for _ in range(300))
