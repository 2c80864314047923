"""Units as people write them."""

import pytest

from bumpbench.matrix.units import known_unit


@pytest.mark.parametrize(
    ("written", "kind", "size", "higher"),
    [
        ("µs", "s", 1e-6, False),
        ("Seconds", "s", 1, False),
        ("ms/iter", "s/iter", 1e-3, False),
        ("MiB", "B", 2**20, False),
        ("GB/s", "B/s", 1e9, True),
        ("Gbit/s", "B/s", 1.25e8, True),
        ("images per second", "image/s", 1, True),
        ("TFLOPS", "flop/s", 1e12, True),
    ],
)
def test_units(written, kind, size, higher):
    assert vars(known_unit(written)) == {"kind": kind, "size": size, "higher_is_better": higher}
