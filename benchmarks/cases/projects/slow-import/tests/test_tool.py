import subprocess
import sys

import pytest


@pytest.mark.parametrize("word", ["maps", "tides"])
def test_the_address_is_printed(word):
    done = subprocess.run([sys.executable, "tool.py", word], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == f"https://example.org/search?q={word}"
