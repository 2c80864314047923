"""Many numbers as a few, in which every one of them still counts.

The numbers are cut into blocks. Each block gives one of its values, its largest size, and a sum. The sum is of sizes,
so that nothing cancels; with a weight for each place, so that order matters; and with half of the signed value, so that
a changed sign shows. NaNs and infinities would swallow a sum, so they count as zero, and their places are hashed.
"""

import hashlib
import itertools
import math
import operator
from typing import Any, Dict, Sequence

# Spread evenly from 1 to 2 by the golden ratio. Their count is prime, so they do not line up with an array's rows.
WEIGHTS = [1 + (place * 0.6180339887) % 1 for place in range(1021)]
# NumPy works on about this many elements at a time, so that a large array is never copied whole.
ELEMENTS_AT_ONCE = 2**18


def of_list(numbers: Sequence[float], blocks: int) -> Dict[str, Any]:
    if len(numbers) <= blocks:
        return {"values": list(numbers)}
    step = math.ceil(len(numbers) / blocks)
    special = hashlib.sha256()
    values, sums, peaks = [], [], []
    for number, start in enumerate(range(0, len(numbers), step)):
        block = numbers[start : start + step]
        values.append(block[number % len(block)])
        total = sum(block)
        if not math.isfinite(total):
            special.update(ascii([(at, x) for at, x in enumerate(block, start) if not math.isfinite(x)]).encode())
            block = [x if math.isfinite(x) else 0.0 for x in block]
            total = sum(block)
        sizes = list(map(abs, block))
        sums.append(sum(map(operator.mul, sizes, itertools.cycle(WEIGHTS))) + total / 2)
        peaks.append(max(sizes))
    return {"values": values, "sums": sums, "peaks": peaks, "hash": special.hexdigest()[:16]}


def of_array(flat: Any, blocks: int) -> Dict[str, Any]:
    """`flat` is a NumPy array of real numbers, with one dimension."""
    import numpy

    if flat.size <= blocks:
        return {"values": flat.astype(float).tolist()}
    step = math.ceil(flat.size / blocks)
    special = hashlib.sha256()
    sums, peaks = numpy.zeros((2, math.ceil(flat.size / step)))
    for start in range(0, flat.size, ELEMENTS_AT_ONCE):
        part = flat[start : start + ELEMENTS_AT_ONCE].astype(float)
        odd = numpy.flatnonzero(~numpy.isfinite(part))
        kinds = numpy.sign(numpy.nan_to_num(part[odd])).astype("int8")
        special.update((odd + start).tobytes() + kinds.tobytes())
        part[odd] = 0
        # The blocks that this part touches, and where each begins in it.
        touched = numpy.arange(start // step, (start + part.size - 1) // step + 1)
        edges = numpy.maximum(touched * step - start, 0)
        sizes = abs(part)
        with numpy.errstate(all="ignore"):
            sums[touched] += numpy.add.reduceat(sizes * numpy.resize(WEIGHTS, part.size) + part / 2, edges)
        peaks[touched] = numpy.maximum(peaks[touched], numpy.maximum.reduceat(sizes, edges))
    numbers = numpy.arange(sums.size)
    values = flat[numpy.minimum(numbers * step + numbers % step, flat.size - 1)].astype(float)
    return {"values": values.tolist(), "sums": sums.tolist(), "peaks": peaks.tolist(), "hash": special.hexdigest()[:16]}
