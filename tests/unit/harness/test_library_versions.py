"""Version numbers as CUDA libraries encode them."""

import pytest

from bumpbench.harness.probes.libraries import decode_version


@pytest.mark.parametrize(
    ("number", "version"), [(5110, "5.1.10"), (91002, "9.10.2"), (2804, "2.8.4"), (22707, "2.27.7")]
)
def test_versions_are_decoded_in_both_encodings(number, version):
    assert decode_version(number) == version
