"""A report that is too large to show unfolded."""

import random

import pytest

from bumpbench import api

MARKUP = "<img src=x onerror=document.title=1>|`@me"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """200 comparisons, of which 10 are slower and 10 faster."""
    folder, chance = tmp_path_factory.mktemp("large"), random.Random(0)
    factors = {0: 1.5, 1: 0.8}
    rows = [
        f"{MARKUP if n == 19 else f'bench{n}'},12.{cuda},{side},{chance.gauss(10, 0.02) * factors.get(n, 1) ** side},ms"
        for n in range(20)
        for cuda in range(10)
        for side in (0, 1)
        for _ in range(8)
    ]
    (folder / "t.csv").write_text("\n".join(["benchmark,cuda,libs,value,unit", *rows]))
    api.load(folder / "t.csv").write(folder)
    return folder
